"""Small random changes to a scan and its contour, as a repeated examination would bring."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, special
from scipy.spatial.transform import Rotation
from sklearn.utils import check_random_state

from .._utils.gaps import fill_gaps
from .._utils.validation import check_number
from ..region import BaseRegionPreprocessor, Margin, Patch, Reader, Region, fingerprint
from ._interpolate import SUPPORT
from ._ring import signed_distance


class Perturb(BaseRegionPreprocessor):
    """Move each scan on its grid, add noise, and grow or shrink its contour, at random.

    Each case draws its own changes from `random_state` and its content, so they do not depend on
    the other rows. The ideas are those of "Assessing robustness of radiomic features by image
    perturbation".

    Parameters
    ----------
    shift : float, default=2.0
        The largest shift along each axis, in mm.
    rotation : float, default=5.0
        The largest rotation about the contour's centre, in degrees.
    noise : float, default=1.0
        The standard deviation of added Gaussian noise, as a multiple of the noise that is
        estimated inside the mask.
    growth : float, default=0.1
        The largest change of the contour's volume, up or down, as a fraction.
    random_state : int, RandomState or None, default=0
        Different values give different perturbations of the same cases.

    Examples
    --------
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.preprocessing import Perturb
    >>> X, _ = make_lesions(1, random_state=0)
    >>> ratio = Perturb().fit_transform(X).iloc[0, 0].volume / X.iloc[0, 0].volume
    >>> 0.9 <= ratio <= 1.1
    True
    """

    def __init__(
        self,
        shift: float = 2.0,
        *,
        rotation: float = 5.0,
        noise: float = 1.0,
        growth: float = 0.1,
        random_state: Any = 0,
    ) -> None:
        self.shift = shift
        self.rotation = rotation
        self.noise = noise
        self.growth = growth
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_number(self.shift, "shift", at_least=0)
        check_number(self.rotation, "rotation", at_least=0, at_most=180)
        check_number(self.noise, "noise", at_least=0)
        check_number(self.growth, "growth", at_least=0, below=1)

    def _learn(self, frame: pd.DataFrame, targets: dict[str, list[Region | None]]) -> None:
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        lesion = read(Margin(voxels=1))
        rng = np.random.default_rng([self.seed_, int(fingerprint(lesion.intensities()), 16)])
        free = np.array(lesion.grid_shape) > 1
        shift = rng.uniform(-1, 1, 3) * self.shift * free
        axis = rng.normal(size=3) if free.all() else (~free).astype(float)
        angle = np.radians(rng.uniform(-1, 1) * self.rotation) * (free.sum() > 1)
        volume = np.count_nonzero(lesion.mask) * (1 + rng.uniform(-1, 1) * self.growth)

        radius = np.linalg.norm(lesion.mask.shape * lesion.spacing * free)
        travel = np.linalg.norm(shift) + (abs(angle) + self.growth) * radius
        wide = margin.mm + margin.voxels * lesion.spacing.max()
        patch = read(Margin(travel + wide * (1 + 2 * abs(angle)), SUPPORT["cubic"]))
        centre = ndimage.center_of_mass(lesion.mask) + lesion.offset - patch.offset
        turn = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis)).as_matrix()
        matrix = turn * patch.spacing / patch.spacing[:, None]
        offset = centre - matrix @ centre + shift / patch.spacing

        def move(values: np.ndarray, order: int) -> np.ndarray:
            if values.ndim == 4:
                return np.stack([move(frame, order) for frame in np.moveaxis(values, 3, 0)], 3)
            if not (angle or shift.any()):
                return values
            return ndimage.affine_transform(values, matrix, offset, order=order, mode="nearest")

        known, level = np.isfinite(patch.image), lesion.intensities().min()
        image = fill_gaps(patch.image, "mean", layers=6, level=level)
        image = np.where(move(known, 0), move(image - level, 3) + level, np.nan)
        if self.noise:
            image += self.noise * _noise_level(lesion) * _white_noise(patch, rng)
        depth = move(signed_distance(patch.mask, patch.spacing, patch.grid_shape), 1)
        mask = _deepest(depth, max(round(volume), 1), patch, rng)
        excluded = move(patch.mask & ~patch.intensity_mask, 0)
        return patch.replace(image=image, mask=mask, intensity_mask=~excluded).with_mask(mask)


def _noise_level(patch: Patch) -> float:
    """Estimate the noise from second differences in the slices, which remove smooth trends."""
    axes = [axis for axis in np.argsort(patch.spacing, kind="stable") if patch.mask.shape[axis] > 2]
    detail, inside = patch.image, patch.intensity_mask
    for axis in axes[:2]:
        detail = np.diff(detail, 2, axis=axis) / 6**0.5
        inside = inside.take(range(1, inside.shape[axis] - 1), axis)
    values = detail[inside][np.isfinite(detail[inside])]
    return float(np.median(np.abs(values)) / special.ndtri(0.75)) if axes and values.size else 0.0


def _white_noise(patch: Patch, rng: np.random.Generator, frames: bool = True) -> np.ndarray:
    """Draw standard normal values that depend on each voxel's index, not on the patch's margin."""
    shape = patch.image.shape if frames else patch.mask.shape
    starts = [*patch.offset, 0][: len(shape)]
    index = np.ix_(*[np.arange(n) + start for n, start in zip(shape, starts, strict=True)])
    state = np.ravel_multi_index(index, patch.grid_shape + shape[3:]).astype(np.uint64)
    state = (state + rng.integers(2**63, dtype=np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    for bits, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):  # SplitMix64
        state = (state ^ (state >> np.uint64(bits))) * np.uint64(factor)
    return special.ndtri(((state >> np.uint64(12)) + 0.5) / 2**52)


def _deepest(depth: np.ndarray, count: int, patch: Patch, rng: np.random.Generator) -> np.ndarray:
    """Mark the `count` voxels that lie deepest in the contour, choosing among equals at random."""
    depth = depth + 1e-4 * _white_noise(patch, rng, frames=False)
    rank = min(count, depth.size) - 1
    return depth <= np.partition(depth, rank, axis=None)[rank]
