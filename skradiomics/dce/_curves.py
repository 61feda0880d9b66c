"""Signal curves on a common scale and clock."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.validation import check_number, check_option
from ._bolus import Bolus, rebuild_bolus, tissue_responses
from ._checks import check_aif, check_curves

_COARSE = 4.5  # seconds between frames, above which they miss the shape of the first pass
_RIDGE = 0.01


class Arrival(NamedTuple):
    """When the bolus arrives, which frames precede it, and its course between coarse frames."""

    onset: float
    before: slice
    bolus: Bolus | None


def normalize_curves(
    curves: Any,
    times: Any,
    aif: Any = None,
    *,
    onset: float | None = None,
    peak: float | None = None,
    n_points: int = 32,
    interval: float = 3.0,
    interpolation: str = "bolus",
) -> np.ndarray:
    """Turn raw signal curves into enhancement relative to the artery's, from the bolus's arrival.

    Each curve becomes ``(S - S0) / S0 / peak``, where ``S0`` is its mean before the onset and
    `peak` is the artery's highest ``(S - S0) / S0``, and is interpolated to a fixed window.

    Parameters
    ----------
    curves : array-like of shape (n_curves, n_frames) or (n_frames,)
        Signal in any unit.
    times : array-like of shape (n_frames,)
        Frame times in seconds, evenly spaced or not.
    aif : array-like of shape (n_frames,), default=None
        The signal in a large artery. It is not needed if `onset` and `peak` are given.
    onset : float, default=None
        When the bolus arrives, in seconds. By default, when the artery's first pass has
        reached a tenth of its height.
    peak : float, default=None
        The artery's highest relative enhancement.
    n_points : int, default=32
        The length of the window.
    interval : float, default=3.0
        The seconds between its points.
    interpolation : {"bolus", "linear"}, default="bolus"
        Frames more than 4.5 s apart miss much of the bolus's first pass. "bolus" then rebuilds
        it from `aif`, for the onset, the peak and the curves between their frames. It is linear
        for closer frames, and without an `aif` that looks like a bolus.

    Returns
    -------
    ndarray of shape (n_curves, n_points) or (n_points,)
        A curve with no baseline signal, or with a value that is not finite, is a row of NaN, so
        that rows still match their voxels.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.dce import normalize_curves
    >>> times = np.arange(0, 180, 3)
    >>> artery = np.where(times > 30, 500, 100)
    >>> tissue = np.where(times > 30, 80, 40)
    >>> normalize_curves(tissue, times, artery)[1:4]
    array([0.25, 0.25, 0.25])
    """
    check_window(n_points, interval, interpolation)
    check_number(onset, "onset", optional=True)
    check_number(peak, "peak", above=0, optional=True)
    curves, times = check_curves(curves, times)
    if aif is None and (onset is None or peak is None):
        raise ValueError("Give the arterial curve as aif=, or give both onset= and peak=.")
    aif = None if aif is None else check_aif(aif, times)
    arrival = find_arrival(aif, times, onset, interpolation)
    weights = _window_weights(times, arrival, interval * np.arange(n_points))
    peak = find_peak(aif, arrival) if peak is None else peak
    valid = np.isfinite(curves).all(axis=-1, keepdims=True)
    curves = np.where(valid, curves, 0.0)
    baseline = curves[..., arrival.before].mean(axis=-1, keepdims=True)
    baseline = np.where(baseline > 0, baseline, np.nan)
    return (curves @ weights.T / baseline - 1) / peak


def check_window(n_points: int, interval: float, interpolation: str) -> None:
    """Refuse invalid settings of the window."""
    check_number(n_points, "n_points", at_least=2, integer=True)
    check_number(interval, "interval", above=0)
    check_option(interpolation, "interpolation", ("bolus", "linear"))


def find_arrival(
    aif: Any, times: np.ndarray, onset: float | None = None, interpolation: str = "bolus"
) -> Arrival:
    """Time the bolus. If `onset` is given, `aif` may be None."""
    bolus = None
    if onset is None or (aif is not None and _first_rise(aif)):
        found = find_onset(aif, times)
        last = np.searchsorted(times, found, side="right") - 1
        if interpolation == "bolus" and times[last + 1] - times[last] > _COARSE:
            bolus = rebuild_bolus(aif - aif[_baseline_frames(times, found)].mean(), times, found)
        if onset is None:
            onset = found if bolus is None else find_onset(bolus.signal, bolus.times)
    if not times[0] <= onset <= times[-1]:
        raise ValueError(
            f"The onset at {onset:g} s is not within the scan ({times[0]:g} to {times[-1]:g} s). "
            "Give both in seconds."
        )
    return Arrival(float(onset), _baseline_frames(times, onset), bolus)


def find_peak(aif: np.ndarray, arrival: Arrival) -> float:
    """Return an artery's highest relative enhancement."""
    level = aif[arrival.before].mean()
    if not 1e-3 * abs(aif.max()) < level < aif.max():
        raise ValueError(
            "The arterial curve must rise from a positive baseline. Give raw signal, not "
            "concentration, or pass peak=."
        )
    rise = aif.max() - level if arrival.bolus is None else arrival.bolus.signal.max()
    return float(rise / level)


def find_onset(aif: np.ndarray, times: np.ndarray) -> float:
    """Return when a curve, drawn straight between its frames, reaches a tenth of its height."""
    rising = _first_rise(aif)
    if rising == 0:
        raise ValueError(
            "The arterial curve has no baseline followed by a rise. Give the curve of an artery "
            "with frames from before the injection, or pass onset= and peak=."
        )
    level = np.quantile(aif[:rising], 0.5, method="lower")
    threshold = level + 0.1 * (aif.max() - level)
    last = np.flatnonzero(aif[:rising] <= threshold)[-1]
    return float(np.interp(threshold, aif[last : last + 2], times[last : last + 2]))


def interpolation_matrix(times: np.ndarray, new_times: np.ndarray) -> np.ndarray:
    """Return the weights, one row for each new time, that interpolate a curve linearly."""
    return np.stack([np.interp(new_times, times, frame) for frame in np.eye(len(times))], axis=1)


def _first_rise(aif: np.ndarray) -> int:
    """Return the first frame at half of the curve's height; 0 if there is no baseline."""
    top = int(aif.argmax())
    return int((aif >= (aif[: top + 1].min() + aif[top]) / 2).argmax())


def _baseline_frames(times: np.ndarray, onset: float) -> slice:
    """Take the frames up to the onset, less the last of several: it may hold some contrast."""
    count = int(np.searchsorted(times, onset, side="right"))
    return slice(count - (count > 2))


def _window_weights(times: np.ndarray, arrival: Arrival, since: np.ndarray) -> np.ndarray:
    """Return the weights, one row for each time since the onset, that interpolate a curve."""
    window = arrival.onset + since
    if window[-1] > times[-1] + 1e-6:
        raise ValueError(
            f"The window from {window[0]:g} to {window[-1]:g} s is not within the scan "
            f"({times[0]:g} to {times[-1]:g} s). Give times in seconds, or lower n_points."
        )
    weights = interpolation_matrix(times, window)
    if arrival.bolus is None:
        return weights
    # Regress a curve on the responses, and add the part of them that straight lines cut off.
    responses = tissue_responses(arrival.bolus)
    at_frames, at_window = (
        np.column_stack([np.interp(when, arrival.bolus.times, curve) for curve in responses])
        for when in (times, window)
    )
    used = times <= arrival.onset + 100
    design = at_frames[used] - at_frames[used].mean(axis=0)
    regress = np.linalg.solve(design.T @ design + _RIDGE * np.eye(len(responses)), design.T)
    weights[:, used] += (at_window - weights @ at_frames) @ regress
    return weights
