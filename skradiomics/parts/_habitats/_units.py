"""Telling scans in arbitrary units from scans whose lesions really differ.

Lesions differ in level under both. But a scanner's gain also changes the tissue round the lesion,
and the noise, in the same proportion.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ...preprocessing import CorrectBias, CorrectMotion, Perturb, Register, Resample, SelectFrame
from ...region import Patch, Region, stated_modality
from ._channels import Layer, Lesion, channels_of, images_of
from ._columns import Visits

SURROUND_MM = 8.0
_LEAST_BETWEEN = 0.2  # of the variance; below it, the differences hardly move a habitat
_LEAST_GAIN, _LARGE_GAIN = 0.1, 0.5  # standard deviations of the logarithm of the lesions' levels
_MOST_LEFT = 0.5  # of the variance of the lesions' levels, once a witness is taken out
_LEAST_SLOPE = 0.7
_MEAN, _AROUND, _NOISE = 0, 2, 3  # columns of `levels_of`
_KEEP_UNITS = CorrectBias, CorrectMotion, Perturb, Register, Resample, SelectFrame
# Maps in physical units, whose headers say MR too.
_MAP_NAME = re.compile(r"(?<![a-z])(adc|fa|ktrans|r?cb[fv]|pdff|[a-z]*[\d_]*map)(?![a-z])", re.I)
_REMEDY = (
    "Habitats would tell scans apart, and not tissues. Put MatchHistogram() or "
    "Normalize(reference='foreground') before Habitats, or set scale='lesion'. If the values are "
    "comparable as they are, set scale='cohort'."
)


def levels_of(lesion: Lesion, patches: Sequence[Patch]) -> np.ndarray:
    """Return, for each layer, the lesion's mean and variance and two witnesses of the gain.

    These are the level of the surrounding tissue and that of the noise, or 0 if there is none.
    """
    rows, start = [], 0
    for patch in patches:
        for image in images_of(patch):
            image = image.reshape(*patch.mask.shape, -1)
            inside = lesion.values[:, start : start + image.shape[3]]
            start += image.shape[3]
            image = image.mean(axis=3)
            around = image[~patch.mask & np.isfinite(image)]
            around = around[(around != 0) & (around > around.min(initial=np.inf))]  # no padding
            steps = np.concatenate([_steps_along(image, patch.intensity_mask, k) for k in range(3)])
            witnesses = [np.median(x) if len(x) else 0.0 for x in (around, steps)]
            rows.append([inside.mean(), inside.mean(axis=1).var(), *witnesses])
    return np.array(rows)


def columns_of_raw_mr(case: Region | None, in_headers: Sequence[str]) -> set[int]:
    """Return which channels are said to be MR, and have had no step that may change their units."""
    channels = zip(channels_of(case), in_headers, strict=True) if case else ()
    return {
        column
        for column, (region, in_header) in enumerate(channels)
        if stated_modality(region, in_header) == "MR"
        and all(step.keeps_image or type(step) in _KEEP_UNITS for step in region.steps)
    }


def refuse_raw_mr(raw_mr: Iterable[int], visits: Visits) -> None:
    """Refuse the `columns_of_raw_mr`, whose gains may be too small to show and yet matter."""
    for number in sorted(raw_mr):
        columns = [list(channels.values())[number] for channels in visits.values()]
        if not all(map(_MAP_NAME.search, columns)):
            raise ValueError(
                f"The scans in {columns} are MR, which is in arbitrary units, and no step has "
                f"normalised them. {_REMEDY}"
            )


def check_units(
    levels: np.ndarray, layers: Sequence[Layer], frame: pd.DataFrame, visits: Visits
) -> None:
    """Refuse a layer in arbitrary units; `levels` has the `levels_of` each case in `frame`."""
    for layer, own in zip(layers, np.moveaxis(levels, 1, 0), strict=True):
        columns = [list(channels.values())[layer.column] for channels in visits.values()]
        if looks_arbitrary(own) and not _is_normalized(frame[columns].to_numpy().flat):
            raise ValueError(
                f"The scans in {columns} seem to be in arbitrary units, as MR is: the lesions' "
                f"means run from {own[:, _MEAN].min():.3g} to {own[:, _MEAN].max():.3g}, in step "
                f"with the rest of each scan. {_REMEDY}"
            )


def _is_normalized(regions: Iterable[object]) -> bool:
    """Say whether a step has put some scans on one scale, as Normalize does, or learned one."""
    steps = (step for region in regions if isinstance(region, Region) for step in region.steps)
    return any(step.ignores_scale or step.learns() for step in steps)


def looks_arbitrary(levels: np.ndarray) -> bool:
    """Say whether one layer's `levels_of`, a row for each scan, differ by a gain or a shift."""
    has_surround = np.mean(levels[:, _AROUND] != 0) > 0.5
    witness = levels[:, _AROUND if has_surround else _NOISE]
    means, variances, around, noise = levels[witness != 0].T
    sizes = np.sqrt(means**2 + variances)  # each lesion's root mean square
    if len(means) < 2 or not sizes.all():
        return False
    logs, within = np.log(sizes), variances.mean()
    if means.var() < _LEAST_BETWEEN * (means.var() + within) and logs.std() < _LARGE_GAIN:
        return False

    # In a few scans a witness can agree by chance, so it must then agree more closely.
    closely = _MOST_LEFT * (len(means) - 2) / (len(means) + 8)
    by_noise = logs.std() > _LEAST_GAIN and noise.all() and _left(logs, np.log(noise)) < closely
    if not has_surround:
        return bool(by_noise)

    log_around = np.log(np.abs(around))
    left = min(_left(logs, log_around), _left(means, around))
    # Healthy tissue that differs between scans as much as a lesion does within itself is no chance.
    if around.var() > within:
        if left < _MOST_LEFT:
            return True
    elif left < closely and logs.std() > _LEAST_GAIN:
        return True
    # The surroundings may vary for reasons of their own. Then noise shows a large gain, if they
    # rise with the lesion: a hotter lesion on PET is noisier too, but the muscle round it is not.
    rises = np.cov(log_around, logs, ddof=0)[0, 1] > _LEAST_SLOPE * logs.var()
    return bool(by_noise and rises and logs.std() > _LARGE_GAIN)


def _left(levels: np.ndarray, witness: np.ndarray) -> float:
    """Return the share of the levels' variance that is left once the witness is subtracted."""
    return float((levels - witness).var() / levels.var()) if levels.var() else np.inf


def _steps_along(image: np.ndarray, inside: np.ndarray, axis: int) -> np.ndarray:
    """Return the differences between neighbouring voxels of the lesion."""
    image, inside = np.moveaxis(image, axis, 0), np.moveaxis(inside, axis, 0)
    pairs = inside[1:] & inside[:-1]
    return np.abs(image[1:][pairs] - image[:-1][pairs])
