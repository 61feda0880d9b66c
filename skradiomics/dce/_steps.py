"""Steps from a raw dynamic scan to normalised curves or to a kinetic map."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._utils.validation import check_number, check_option
from ..region import (
    BaseRegionPreprocessor,
    Cases,
    ColumnChoice,
    Margin,
    Patch,
    Region,
    region_columns,
    remember,
)
from ._artery import contour_curve, frame_times, scan_curve
from ._checks import check_aif
from ._concentration import check_sequence, signal_to_concentration
from ._curves import check_window, find_arrival, find_onset, find_peak, normalize_curves
from ._tofts import fit_tofts


class _ArterialStep(BaseRegionPreprocessor):
    """A step that needs each scan's arterial curve, and has settings that may be columns of X."""

    artery: str | Mapping[str, str] | None
    aif: Any
    _by_patient: ClassVar[tuple[str, ...]]

    def check_parameters(self) -> None:
        if self.artery is not None and self.aif is not None:
            raise ValueError("Give the artery's contour (artery=) or its curve (aif=), not both.")
        if not isinstance(self.artery, str | Mapping | None):
            raise ValueError(f"artery must name a column of Regions in X; got {self.artery!r}.")
        for name in self._by_patient[1:]:
            if not isinstance(getattr(self, name), str | Mapping):
                self._check_setting(name, getattr(self, name))

    def _check_setting(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def helper_columns(self) -> Mapping[str, ColumnChoice]:
        return {"artery": self.artery}

    def setting_columns(self) -> Mapping[str, ColumnChoice]:
        values = {name: getattr(self, name) for name in self._by_patient}
        return {name: value for name, value in values.items() if isinstance(value, str | Mapping)}

    def contexts(self, X: pd.DataFrame, column: str) -> list[dict[str, Any] | None]:
        """Give the Region in which to look for the artery, and the row's own settings."""
        found = super().contexts(X, column)
        return [{"artery": scan} | (own or {}) for scan, own in zip(X[column], found, strict=True)]

    def _settings(self, patch: Patch) -> dict[str, Any]:
        """Return the settings for one case, from its row or else from the parameters."""
        patch.require_dynamic()
        settings = {name: patch.context.get(name, getattr(self, name)) for name in self._by_patient}
        for name in self._by_patient[1:]:
            self._check_setting(name, settings[name])
        return settings

    def _arterial_curve(self, patch: Patch, settings: dict[str, Any], times: np.ndarray) -> Any:
        if settings["aif"] is not None:
            return check_aif(settings["aif"], times)
        find = contour_curve if self.artery else scan_curve
        return check_aif(remember(find, patch.context["artery"]), times)


class NormalizeDCE(_ArterialStep):
    """Put each voxel's curve on the artery's scale and clock, as :func:`normalize_curves` does.

    The result is a 4D Region with `n_points` frames, whose time 0 is the onset. Voxels with no
    baseline signal above the noise are left out; :meth:`describe` counts them.

    `artery`, `aif`, `onset` and `peak` can each name a column of X that holds every patient's
    own, or be a dict of such names by scan column. Those columns are dropped from the output.
    An empty cell in any but `artery` is found automatically.

    Parameters
    ----------
    artery : str or dict, default=None
        A column of Regions: the scan, with a rough contour round a large artery. With neither
        this nor `aif`, the artery is found in the scan by :func:`find_artery`.
    aif : array-like of shape (n_frames,), str or dict, default=None
        The raw signal in an artery.
    onset : float, str or dict, default=None
        When the bolus arrives, in seconds on the scan's clock.
    peak : float, str or dict, default=None
        The artery's highest relative enhancement. If it is given without `artery` or `aif`, no
        artery is needed, and the onset is that of the contour's mean curve.
    n_points, interval, interpolation
        As in :func:`normalize_curves`.

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import NormalizeDCE
    >>> X, _, _ = make_dce(1, interval=7.7, random_state=0)
    >>> NormalizeDCE().fit_transform(X)["region"].iloc[0].intensities().shape[1]
    32
    """

    _by_patient = ("aif", "onset", "peak")

    def __init__(
        self,
        artery: str | Mapping[str, str] | None = None,
        *,
        aif: Any = None,
        onset: Any = None,
        peak: Any = None,
        n_points: int = 32,
        interval: float = 3.0,
        interpolation: str = "bolus",
    ) -> None:
        self.artery = artery
        self.aif = aif
        self.onset = onset
        self.peak = peak
        self.n_points = n_points
        self.interval = interval
        self.interpolation = interpolation

    def describe(self, X: Any) -> pd.DataFrame:
        """Report what the step finds in each scan, to check before a study.

        Parameters
        ----------
        X : list, Series, object array or DataFrame with Regions
            With the columns seen in `fit`.

        Returns
        -------
        DataFrame
            A row for each scan: its ``column``, the ``onset`` in seconds, the ``peak``, the
            contour's ``n_voxels``, and the ``n_left_out`` of them.
        """
        frame = self.check_input(X)
        ids, rows = [], []
        for column, regions in region_columns(frame.drop(columns=self.used_columns())).items():
            contexts = self.contexts(frame, column)
            for case, region, context in zip(frame.index, regions, contexts, strict=True):
                if region is not None:
                    cases = Cases([region], [repr(case)])
                    [found] = cases.measure(partial(self._describe, context))
                    ids.append(case)
                    rows.append({"column": column, **found})
        return pd.DataFrame(rows, pd.Index(ids, name=frame.index.name))

    def check_parameters(self) -> None:
        super().check_parameters()
        check_window(self.n_points, self.interval, self.interpolation)

    def _check_setting(self, name: str, value: Any) -> None:
        check_number(value, name, above=0 if name == "peak" else None, optional=True)

    def _describe(self, context: Any, region: Region) -> dict[str, float]:
        if context["artery"] is None:
            raise ValueError("Its artery cell is empty. Fill it in, or leave the case out.")
        patch, onset, peak = self._run(region.load(dynamic=True).replace(context=context))
        total, kept = patch.mask.sum(), patch.intensity_mask.sum()
        return {"onset": onset, "peak": peak, "n_voxels": total, "n_left_out": total - kept}

    def input_margin(self, margin: Margin) -> Margin:
        return margin

    def process(self, patch: Patch) -> Patch:
        return self._run(patch)[0]

    def _run(self, patch: Patch) -> tuple[Patch, float, float]:
        settings = self._settings(patch)
        times, onset, peak = frame_times(patch), settings["onset"], settings["peak"]
        aif: Any = None
        if peak is None or self.artery or settings["aif"] is not None:
            aif = self._arterial_curve(patch, settings, times)
        elif onset is None:
            onset = find_onset(patch.intensities().mean(axis=0), times)
        arrival = find_arrival(aif, times, onset, self.interpolation)
        peak = find_peak(aif, arrival) if peak is None else peak
        window = {name: getattr(self, name) for name in ("n_points", "interval", "interpolation")}
        image = normalize_curves(patch.image, times, aif, onset=onset, peak=peak, **window)
        image[np.isnan(_baseline(patch, arrival.before))] = np.nan
        return _derived(patch, image, self.interval * np.arange(self.n_points)), arrival.onset, peak


class ToftsMap(_ArterialStep):
    """Map a parameter of the extended Tofts model, from a raw spoiled gradient echo scan.

    Signal becomes concentration by :func:`signal_to_concentration` and is fitted by
    :func:`fit_tofts`. Voxels that cannot be converted are NaN, and are left out. `artery`, `aif`,
    `t10` and `hematocrit` can name columns of X, as in :class:`NormalizeDCE`.

    Parameters
    ----------
    parameter : {"blood_volume", "vp", "ktrans", "ve"}, default="blood_volume"
        Blood volume is the fraction ``vp / (1 - hematocrit)``, and ``ktrans`` is in 1/min.
    tr, flip_angle : float
        The sequence's repetition time in seconds and flip angle in degrees. Both must be given.
    t10 : float, str or dict, default=1.2
        The tissue's T1 without contrast agent, in seconds. A column may hold T1 maps, as Regions
        on the scan's grid.
    t10_blood : float, default=1.65
        That of blood; the default is for 3 T.
    relaxivity : float, default=4.5
        The agent's r1, in 1/(mM s).
    hematocrit : float, str or dict, default=0.45
    artery, aif
        As in :class:`NormalizeDCE`.
    delays : sequence of float, default=None
        As in :func:`fit_tofts`.

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import ToftsMap
    >>> X, _, _ = make_dce(1, random_state=0)
    >>> fitted = ToftsMap(tr=0.003, flip_angle=15).fit_transform(X)["region"].iloc[0]
    >>> print(fitted.intensities().mean().round(1))
    0.1
    """

    _by_patient = ("aif", "t10", "hematocrit")

    def __init__(
        self,
        parameter: str = "blood_volume",
        *,
        tr: float | None = None,
        flip_angle: float | None = None,
        t10: Any = 1.2,
        t10_blood: float = 1.65,
        relaxivity: float = 4.5,
        hematocrit: Any = 0.45,
        artery: str | Mapping[str, str] | None = None,
        aif: Any = None,
        delays: Any = None,
    ) -> None:
        self.parameter = parameter
        self.tr = tr
        self.flip_angle = flip_angle
        self.t10 = t10
        self.t10_blood = t10_blood
        self.relaxivity = relaxivity
        self.hematocrit = hematocrit
        self.artery = artery
        self.aif = aif
        self.delays = delays

    def check_parameters(self) -> None:
        super().check_parameters()
        check_option(self.parameter, "parameter", ("blood_volume", "vp", "ktrans", "ve"))
        self._check_setting("t10_blood", self.t10_blood)
        check_sequence(self.t10_blood, **self._sequence())

    def _check_setting(self, name: str, value: Any) -> None:
        if name == "hematocrit":
            check_number(value, name, at_least=0, below=1)
        elif not isinstance(value, Region):
            check_number(value, f"{name}, in seconds,", above=0, at_most=20)

    def _sequence(self) -> dict[str, Any]:
        return {"tr": self.tr, "flip_angle": self.flip_angle, "relaxivity": self.relaxivity}

    def input_margin(self, margin: Margin) -> Margin:
        return margin

    def process(self, patch: Patch) -> Patch:
        settings = self._settings(patch)
        times, t10, liquid = frame_times(patch), settings["t10"], 1 - settings["hematocrit"]
        aif = self._arterial_curve(patch, settings, times)
        before = find_arrival(aif, times).before
        sequence = self._sequence()
        blood = signal_to_concentration(aif, aif[before].mean(), t10=self.t10_blood, **sequence)
        if np.isnan(blood).any():
            raise ValueError(
                "The artery's signal has no baseline, or rises further than this sequence allows. "
                "Check tr, flip_angle and t10_blood."
            )
        if isinstance(t10, Region):
            t10 = t10.load(np.inf).values_on(patch)
        curves = signal_to_concentration(patch.image, _baseline(patch, before), t10=t10, **sequence)
        fits = fit_tofts(curves.reshape(-1, len(times)), times, blood / liquid, delays=self.delays)
        values = fits.assign(blood_volume=fits["vp"] / liquid)[self.parameter]
        return _derived(patch, values.to_numpy(copy=True).reshape(patch.mask.shape), None)


def _baseline(patch: Patch, before: slice) -> np.ndarray:
    """Return each voxel's baseline signal, or NaN where it is no more than noise, as in air."""
    frames = np.nan_to_num(patch.image[..., before], posinf=0, neginf=0)
    baseline = frames.mean(axis=3)
    lit = patch.intensity_mask & (baseline > 0)
    if not lit.any():
        raise ValueError("No voxel in the mask has a baseline signal. Give the raw scan.")
    noise = np.median(frames[lit].std(axis=1))
    return np.where(baseline > 2 * noise, baseline, np.nan)


def _derived(patch: Patch, image: np.ndarray, times: np.ndarray | None) -> Patch:
    known = np.isfinite(image).reshape(*patch.mask.shape, -1).all(axis=3)
    counted = patch.intensity_mask & known
    return patch.replace(image=image, intensity_mask=counted, times=times, lower=None, upper=None)
