"""Nyúl's standard scale for MR intensities."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._utils.names import sequences_in
from .._utils.scan_kinds import kinds_of_scan
from .._utils.types import TargetLike
from ..io import ALL
from ..region import (
    BaseRegionPreprocessor,
    CacheLike,
    Cases,
    Margin,
    Patch,
    Region,
    RegionGroup,
    TrainingCases,
)
from ._foreground import foreground_values
from ._view import with_all_labels
from ._whole_scan import once_for_scan

_TOP = 100.0  # of the standard scale


class _Histogram(NamedTuple):
    landmarks: tuple[float, ...]
    n_values: int
    mean: float


class MatchHistogram(BaseRegionPreprocessor):
    """Map each MR scan's intensities to a standard scale that is learned from the training scans.

    A scan's landmarks are percentiles of its foreground, whatever its mask. The standard landmarks
    are their mean over the training scans, once each scan's first is put at 0 and its last at 100.
    A scan is mapped to them by straight lines, which go on beyond the ends, so nothing is clipped.

    Parameters
    ----------
    percentiles : sequence of float, default=(1, 10, 20, ..., 90, 99)
        The landmarks, in increasing order.
    sequences : list of str, default=None
        The parts of the columns' names that are sequences, each of which gets its own standard;
        ``[]`` gives one to all. None reads names such as "t1", "flair" and "pre__t2". The visits
        of a sequence share its standard.
    n_jobs : int, default=None
        The number of workers that read the training scans in `fit`.
    memory : path or DiskCache, default=None
        A folder that keeps the training scans' landmarks between runs.

    Attributes
    ----------
    landmarks_ : ndarray of shape (n_percentiles,)
        The standard landmarks. With several sequences, each of `estimators_` has its own.
    n_scans_ : int
        How many scans they were learned from. A scan with several rows or columns counts once, and
        one that cannot be read is left to the transformer that measures it.

    See Also
    --------
    skradiomics.preprocessing.CorrectBias : Belongs before this step.
    skradiomics.preprocessing.Normalize : Shifts and scales each scan, and learns nothing.

    References
    ----------
    .. [1] Nyúl LG, Udupa JK, Zhang X (2000). New variants of a method of MRI scale standardization.
       IEEE Transactions on Medical Imaging 19(2), 143-150. https://doi.org/10.1109/42.836373

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import MatchHistogram
    >>> scan = np.linspace(100, 200, 121).reshape(11, 11)
    >>> match = MatchHistogram((0, 50, 100)).fit([Region(scan)])
    >>> match.landmarks_
    array([  0.,  50., 100.])
    >>> print(np.median(match.transform([Region(scan**2)])["region"][0].intensities()))
    50.0
    """

    ignores_mask = ignores_scale = True

    def __init__(
        self,
        percentiles: Sequence[float] = (1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99),
        *,
        sequences: Sequence[str] | None = None,
        n_jobs: int | None = None,
        memory: CacheLike = None,
    ) -> None:
        self.percentiles = percentiles
        self.sequences = sequences
        self.n_jobs = n_jobs
        self.memory = memory

    def check_parameters(self) -> None:
        levels = np.asarray(self.percentiles)
        is_list = levels.dtype.kind in "iuf" and levels.ndim == 1 and len(levels) > 1
        if not (is_list and levels[0] >= 0 and levels[-1] <= 100 and all(levels[1:] > levels[:-1])):
            raise ValueError(
                "percentiles must be two or more increasing numbers from 0 to 100; got "
                f"{self.percentiles!r}."
            )

    def find_sequences(self, columns: list[str]) -> dict[str, str]:
        if self.sequences is None and len(set((sequences_in(columns) or {}).values())) < 2:
            # Other steps must allow that "t1" and "t2" are times, but this one is for MR alone.
            return kinds_of_scan(columns, all_mr=True) or super().find_sequences(columns)
        return super().find_sequences(columns)

    def learn(self, cases: TrainingCases, y: TargetLike | None) -> None:
        # A patient's collected lesions may lie on several scans.
        regions, names = [], []
        for cell, name in zip(cases.regions, cases.names, strict=True):
            lesions = list(filter(None, cell.lesions if isinstance(cell, RegionGroup) else [cell]))
            regions += lesions
            names += [name] * len(lesions)
        # A bad case fails again when it is measured, under that transformer's on_error.
        scans = Cases(regions, names, n_jobs=self.n_jobs, memory=self.memory, on_error="nan")
        measured = scans.measure(partial(_histogram_of_region, self._levels()))
        # Equal histograms are one scan, under however many labels or file names.
        distinct = sorted({histogram for histogram in measured if histogram is not None})
        if not distinct:
            raise scans.all_failed()
        landmarks = np.array([histogram.landmarks for histogram in distinct])
        first, last = landmarks[:, :1], landmarks[:, -1:]
        self.landmarks_ = _TOP * np.mean((landmarks - first) / (last - first), axis=0)
        self.n_scans_ = len(distinct)

    def input_margin(self, margin: Margin) -> Margin:
        return margin

    def process(self, patch: Patch) -> Patch:
        own = once_for_scan(patch, _histogram, self._levels()).landmarks
        standard = partial(_piecewise_linear, np.array(own), self.landmarks_)
        return patch.replace(
            image=standard(patch.image),
            lower=None if patch.lower is None else float(standard(patch.lower)),
            upper=None if patch.upper is None else float(standard(patch.upper)),
        )

    def _levels(self) -> tuple[float, ...]:
        return tuple(map(float, self.percentiles))


def _histogram_of_region(percentiles: tuple[float, ...], region: Region) -> _Histogram:
    return once_for_scan(_any_patch(region), _histogram, percentiles)


def _any_patch(region: Region) -> Patch:
    """Load some part of a scan, from which the whole is read, whatever labels its mask has."""
    whole = with_all_labels(region)
    if whole is not region:
        # A structure that a later step passes over, such as a couch, may not fit the scan.
        for label in [ALL, *(item.label for item in region.labels)]:
            with contextlib.suppress(ValueError):
                return region.with_label(label).load(dynamic=None)
    return whole.load(dynamic=None)


def _histogram(
    image: np.ndarray, spacing: np.ndarray, percentiles: tuple[float, ...]
) -> _Histogram:
    values = foreground_values(image, spacing)
    landmarks = np.percentile(values, percentiles)
    if not landmarks[-1] > landmarks[0]:
        raise ValueError(
            f"The scan's foreground has the one value {landmarks[0]:g} from percentile "
            f"{percentiles[0]:g} to {percentiles[-1]:g}, so it has no histogram to match. Check "
            "that the file is the scan and not its mask, or leave the case out."
        )
    return _Histogram(tuple(landmarks.tolist()), len(values), float(values.mean()))


def _piecewise_linear(
    source: np.ndarray, target: np.ndarray, values: np.ndarray | float
) -> np.ndarray:
    """Map `source` to `target`, and go on with the slopes at the ends."""
    # A value that many voxels share can be several landmarks. It gets the mean of their targets.
    source, tie = np.unique(source, return_inverse=True)
    target = np.bincount(tie, target) / np.bincount(tie)
    slopes = np.diff(target) / np.diff(source)
    values = np.where(np.isfinite(values), values, np.nan)
    below, above = np.minimum(values - source[0], 0), np.maximum(values - source[-1], 0)
    return np.interp(values, source, target) + slopes[0] * below + slopes[-1] * above
