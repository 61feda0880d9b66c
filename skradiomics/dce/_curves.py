"""Signal curves on a common scale and clock."""

from typing import Any

import numpy as np

from .._validation import check_number


def normalize_curves(
    curves: Any,
    times: Any,
    aif: Any = None,
    *,
    onset: float | None = None,
    peak: float | None = None,
    n_points: int = 32,
    interval: float = 3.0,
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
    check_number(n_points, "n_points", at_least=2, integer=True)
    check_number(interval, "interval", above=0)
    check_number(onset, "onset", optional=True)
    check_number(peak, "peak", above=0, optional=True)
    curves, times = check_curves(curves, times)
    if onset is None or peak is None:
        if aif is None:
            raise ValueError("Give the arterial curve as aif=, or give both onset= and peak=.")
        aif = check_aif(aif, times)
        onset = find_onset(aif, times) if onset is None else onset
    window = onset + interval * np.arange(n_points)
    if onset < times[0] or window[-1] > times[-1] + 1e-6:
        raise ValueError(
            f"The window from {onset:g} to {window[-1]:g} s is not within the scan "
            f"({times[0]:g} to {times[-1]:g} s). Give times in seconds, or lower n_points."
        )
    before = _baseline_frames(times, onset)
    if peak is None:
        level = aif[before].mean()
        if not 0 < level < aif.max():
            raise ValueError(
                "The arterial curve must rise from a positive baseline. Give raw signal, not "
                "concentration, or pass peak=."
            )
        peak = aif.max() / level - 1
    valid = np.isfinite(curves).all(axis=-1, keepdims=True)
    curves = np.where(valid, curves, 0.0)
    baseline = curves[..., before].mean(axis=-1, keepdims=True)
    baseline = np.where(baseline > 0, baseline, np.nan)
    return (curves @ interpolation_matrix(times, window).T / baseline - 1) / peak


def find_onset(aif: np.ndarray, times: np.ndarray) -> float:
    """Return when the first pass of an arterial curve reaches a tenth of its height."""
    top = int(aif.argmax())
    rising = int((aif >= (aif[: top + 1].min() + aif[top]) / 2).argmax())
    if rising == 0:
        raise ValueError(
            "The arterial curve has no baseline followed by a rise. Give the curve of an artery "
            "with frames from before the injection, or pass onset= and peak=."
        )
    level = np.quantile(aif[:rising], 0.5, method="lower")
    threshold = level + 0.1 * (aif[top] - level)
    last = np.flatnonzero(aif[:rising] <= threshold)[-1]
    return float(np.interp(threshold, aif[last : last + 2], times[last : last + 2]))


def interpolation_matrix(times: np.ndarray, new_times: np.ndarray) -> np.ndarray:
    """Return the weights, one row for each new time, that interpolate a curve linearly."""
    return np.stack([np.interp(new_times, times, frame) for frame in np.eye(len(times))], axis=1)


def _baseline_frames(times: np.ndarray, onset: float) -> slice:
    """Take the frames up to the onset, less the last of several: it may hold some contrast."""
    count = int(np.searchsorted(times, onset, side="right"))
    return slice(count - (count > 2))


def check_curves(curves: Any, times: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return curves and their frame times as arrays of float."""
    curves, times = np.asarray(curves, dtype=float), np.asarray(times, dtype=float)
    if times.ndim != 1 or curves.shape[-1:] != times.shape or not (np.diff(times) > 0).all():
        raise ValueError(
            f"times must increase and give one time for each frame; got {times.shape} for curves "
            f"of shape {curves.shape}. Frames go along the last axis."
        )
    return curves, times


def check_aif(aif: Any, times: np.ndarray) -> np.ndarray:
    """Return an arterial curve as an array of float."""
    aif = np.array(aif, dtype=float)
    if aif.shape != times.shape or not np.isfinite(aif).all():
        raise ValueError(f"aif must be {len(times)} finite values, one for each frame.")
    return aif
