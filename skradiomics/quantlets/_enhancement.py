"""How far each voxel's contrast curve is from that of normal tissue."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.validation import check_option
from ..region import BaseRegionPreprocessor, Cases, Margin, Patch, Reader, Region, sequence_of


class NormalCurve(NamedTuple):
    """Two quadratics, for uptake and washout, that meet at the time of the peak."""

    start: float
    peak: float
    end: float
    coefficients: np.ndarray

    @classmethod
    def fit(cls, curves: list[np.ndarray]) -> "NormalCurve":
        """Fit, by least squares, curves that are each a row of times and a row of values."""
        times, values = np.hstack(curves)
        peak = np.quantile([t[v.argmax()] for t, v in curves], 0.5, method="lower")
        curve = cls(times.min(), float(peak), times.max(), np.zeros(5))
        return curve._replace(coefficients=np.linalg.lstsq(curve.terms(times), values)[0])

    def terms(self, times: np.ndarray) -> np.ndarray:
        """Return the pieces' terms; outside the times that were fitted the curve stays level."""
        elapsed = (np.clip(times, self.start, self.end) - self.peak) / (self.end - self.start)
        before, after = np.minimum(elapsed, 0), np.maximum(elapsed, 0)
        return np.column_stack([np.ones(len(times)), before, before**2, after, after**2])

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """Evaluate the curve."""
        return self.terms(times) @ self.coefficients


class EnhancementPatternMap(BaseRegionPreprocessor):
    """Turn the phases of a contrast scan into each voxel's distance from normal enhancement.

    The value is the root mean square, over the phases, of the voxel's signal less the normal
    tissue's curve, which is quadratic before and after its peak. The phases must be registered.

    Parameters
    ----------
    normal : str or dict, default="normal"
        The column of `X` whose Regions outline normal tissue, a dict that names one for each
        Region column, or "mask" to use each Region's own mask, such as a whole liver. The normal
        columns are not output.
    curve : {"patient", "cohort"}, default="patient"
        Whether each patient has their own curve, or one is learned from the training patients.
        Then only they need normal tissue, and scans in arbitrary units need `Normalize` first.
    n_jobs, memory, verbose
        As in :class:`~skradiomics.region.BaseRegionExtractor`, for the cohort's curve.

    Attributes
    ----------
    curves_ : dict of str to callable
        With ``curve="cohort"``, the curve for each column, as a function of the seconds since the
        first phase, or of the phase's number from 0 if the images have no times.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skradiomics import Region
    >>> from skradiomics.quantlets import EnhancementPatternMap
    >>> phases = np.array([[[[50, 90, 80, 70]], [[53, 93, 77, 67]]]])
    >>> labels = np.array([[1, 2]])
    >>> normal, lesion = Region(phases, labels, label=1), Region(phases, labels, label=2)
    >>> X = pd.DataFrame({"lesion": [lesion], "normal": [normal]})
    >>> EnhancementPatternMap().fit_transform(X)["lesion"][0].intensities().round(6)
    array([3.])
    """

    def __init__(
        self,
        normal: str | Mapping[str, str] = "normal",
        *,
        curve: str = "patient",
        n_jobs: int | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.normal = normal
        self.curve = curve
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_option(self.curve, "curve", ("patient", "cohort"))

    def _companion(self) -> str | Mapping[str, str] | None:
        return None if self.normal == "mask" else self.normal

    def _learn(self, frame: pd.DataFrame, targets: dict[str, list[Region | None]]) -> None:
        if self.curve == "patient":
            return
        kinds = {column: sequence_of(column, targets) for column in targets}
        sequences: dict[str, list[tuple[Region, str]]] = {kind: [] for kind in kinds.values()}
        for column, regions in targets.items():
            contexts = super()._contexts(frame, column)
            for case, own, context in zip(frame.index.tolist(), regions, contexts, strict=True):
                if normal := context[0] if context else own:
                    sequences[kinds[column]].append((normal, repr(case)))
        curves = {}
        for sequence, found in sequences.items():
            if not found:
                raise ValueError(
                    "No training patient has normal tissue to learn from. Outline some."
                )
            normals, names = zip(*found, strict=True)
            cases = Cases(
                normals, names, n_jobs=self.n_jobs, memory=self.memory, verbose=self.verbose
            )
            timed, means = zip(*cases.measure(_measure_normal), strict=True)
            if len(set(timed)) > 1:
                raise ValueError(
                    f"Case {names[timed.index(False)]} has no frame times, and others have. Give "
                    "them with Region(..., times=)."
                )
            curves[sequence] = NormalCurve.fit(list(means)), timed[0]
        self.curves_ = {column: curves[kinds[column]][0] for column in targets}
        self._timed = {column: curves[kinds[column]][1] for column in targets}

    def _contexts(self, frame: pd.DataFrame, column: str) -> list[tuple[Any, ...] | None]:
        return (
            [(column,)] * len(frame) if self.curve == "cohort" else super()._contexts(frame, column)
        )

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        patch = read(margin)
        times = _times(patch)
        if self.curve == "cohort":
            curve = self.curves_[context[0]]
            if self._timed[context[0]] != (patch.times is not None):
                raise ValueError(
                    "Either this case or the training cases have no frame times. Give them for "
                    "all, with Region(..., times=)."
                )
        else:
            normal = _mean_curve(context[0].load(dynamic=True) if context else patch)
            if not np.array_equal(normal[0], times):
                raise ValueError(
                    "The normal tissue's Region has other phases than this one. Outline it on the "
                    "same scan."
                )
            curve = NormalCurve.fit([normal])
        distance = np.sqrt(np.mean(np.square(patch.image - curve(times)), axis=3))
        return patch.replace(image=distance, times=None)


def _times(patch: Patch) -> np.ndarray:
    if patch.image.ndim != 4:
        raise ValueError("The image has one phase. Give a 4D image with axes (x, y, z, phase).")
    times = np.arange(patch.image.shape[3]) if patch.times is None else patch.times
    return times - times[0]


def _mean_curve(patch: Patch) -> np.ndarray:
    return np.array([_times(patch), patch.intensities().mean(axis=0)])


def _measure_normal(region: Region) -> tuple[bool, np.ndarray]:
    patch = region.load(dynamic=True)
    return patch.times is not None, _mean_curve(patch)
