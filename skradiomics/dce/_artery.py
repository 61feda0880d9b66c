"""The arterial curve of a scan."""

import numpy as np
from scipy import ndimage

from ..region import Margin, Patch, Region
from ._curves import find_onset

_FIRST_PASS = 25.0  # seconds from the scan's first enhancement, within which an artery peaks
_FEWEST = 4  # voxels that touch, since noise and motion make scattered ones look like an artery
_NO_ARTERY = (
    "No artery was found: no voxels triple their signal in a first pass and then wash out. Give "
    "an artery's contour (artery=) or curve (aif=). NormalizeDCE also works with peak= alone."
)


def find_artery(region: Region) -> Region:
    """Find the voxels of a dynamic scan that give its arterial curve.

    The scan is searched for clusters of voxels that at least triple their signal in a first pass,
    gain more than the tissue's baseline, and then wash out in part. Taking the earliest leaves
    out the veins, and taking those that gain most leaves out partial volumes.

    Parameters
    ----------
    region : Region
        A 4D image with frame times. The contour is not searched, unless it holds most of the body.

    Returns
    -------
    Region
        The scan with those voxels as its mask, to check or save.

    Raises
    ------
    ValueError
        If there are none.

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import dice, find_artery
    >>> X, _, truth = make_dce(1, random_state=0)
    >>> dice(find_artery(X["region"].iloc[0]), truth["artery"].iloc[0]) > 0.9
    True
    """
    patch = region.load(Margin(np.inf), dynamic=True)
    mask = np.zeros(patch.mask.shape, dtype=bool)
    mask.flat[_arterial_voxels(patch)] = True
    return Region.from_patch(patch.replace(mask=mask))


def scan_curve(region: Region) -> np.ndarray:
    """Return the mean curve of the artery that a search of the whole scan finds."""
    patch = region.load(Margin(np.inf), dynamic=True)
    return _all_curves(patch)[_arterial_voxels(patch)].mean(axis=0)


def contour_curve(region: Region) -> np.ndarray:
    """Return the mean curve of the voxels that enhance most in a contour round an artery."""
    patch = region.load(dynamic=True)
    curves, times = patch.intensities(), frame_times(patch)
    rise = curves - _baselines(curves, times, find_onset(curves.mean(axis=0), times))[:, None]
    return curves[_strongest(rise.max(axis=1))].mean(axis=0)


def frame_times(patch: Patch) -> np.ndarray:
    """Return a patch's frame times, which must be known."""
    if patch.times is None:
        raise ValueError("The image has no frame times. Give them as Region(..., times=seconds).")
    return np.asarray(patch.times, dtype=float)


def _all_curves(patch: Patch) -> np.ndarray:
    return patch.image.reshape(-1, patch.image.shape[3])


def _baselines(curves: np.ndarray, times: np.ndarray, onset: float) -> np.ndarray:
    """Take a median, as the artery may lead this onset and the first frame may be too bright."""
    count = max(1, int(np.searchsorted(times, onset - 5, side="right")))
    return np.quantile(curves[:, :count], 0.5, axis=1)


def _strongest(gains: np.ndarray, share: float = 0.75) -> np.ndarray:
    """Mark the gains near the highest, of which a few may be artefacts."""
    spare = max(min(_FEWEST - 1, len(gains) // (2 * _FEWEST)), len(gains) // 50)
    return gains >= share * np.sort(gains)[-1 - spare]


def _clustered(voxels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mark the voxels, given by flat index, that belong to a cluster."""
    mask = np.zeros(shape, dtype=bool)
    mask.flat[voxels] = True
    parts = ndimage.label(mask, np.ones((3, 3, 3)))[0].flat[voxels]
    return np.bincount(parts)[parts] >= _FEWEST


def _arterial_voxels(patch: Patch) -> np.ndarray:
    curves, times, contour = _all_curves(patch), frame_times(patch), patch.mask.ravel()
    known = np.isfinite(curves.sum(axis=1))
    try:
        onset = find_onset(curves.mean(axis=0, where=known[:, None]), times)
    except ValueError:
        raise ValueError(_NO_ARTERY) from None
    stop = int(np.searchsorted(times, onset + _FIRST_PASS)) + 1
    if stop > len(times) - 2:
        raise ValueError(
            f"The scan ends {times[-1] - onset:g} s after the bolus arrives, which is too soon to "
            "recognise an artery. Give times in seconds, or give artery= or aif=."
        )
    top, first = curves[:, :stop].max(axis=1), curves[:, 0]
    body = known & (first >= first[known].mean() / 2)
    tissue = np.median(first[body])
    if contour[body].mean() < 0.5:
        known &= ~contour
    voxels = np.flatnonzero(known & (top > 1.5 * tissue) & (top > 3 * curves[:, :stop].min(axis=1)))
    curves = curves[voxels]
    baseline = _baselines(curves, times, onset)
    rise, gain = curves - baseline[:, None], top[voxels] - baseline
    late = rise[:, stop : max(stop + 2, np.searchsorted(times, onset + 120))]
    level, noise = np.median(late, axis=1), np.median(abs(np.diff(late)), axis=1)
    vessel = (baseline > 0) & (gain > 2 * baseline) & (gain > 1.5 * tissue)
    vessel &= (level > np.maximum(noise, 0.05 * gain)) & (level + noise < 0.75 * gain)
    vessel[vessel] = _clustered(voxels[vessel], patch.mask.shape)
    if not vessel.any():
        raise ValueError(_NO_ARTERY)
    # A vein can be wider and brighter than any artery, so this cut is a lenient one.
    vessel[vessel] = _strongest(gain[vessel], 0.3)
    voxels, rise, gain = voxels[vessel], rise[vessel], gain[vessel]
    # The first pass's centre in time tells vessels apart even if they rise in the same frame.
    shares = np.maximum(rise[:, :stop] / gain[:, None] - 0.1, 0) ** 2
    centre = shares @ times[:stop] / shares.sum(axis=1)
    gap = np.diff(times[: stop + 1]).mean()
    early = centre <= np.quantile(centre, 0.05) + max(1.5, gap / 4)
    voxels = voxels[early][_strongest(gain[early])]
    together = _clustered(voxels, patch.mask.shape)
    return voxels[together] if together.any() else voxels
