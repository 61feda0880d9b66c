"""A common voxel size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.box import bounding_box
from .._utils.validation import check_number, check_option
from ..region import BaseRegionPreprocessor, Margin, Patch, Reader
from ._interpolate import SUPPORT, interpolate, interpolate_mask

MAX_RESAMPLED_VOXELS = 2**28
_LARGE = 2**24  # voxels
_MOST_PARTS = 10_000  # of one voxel, in a result that is large


class Resample(BaseRegionPreprocessor):
    """Interpolate images and masks to one voxel size, as IBSI defines it.

    The new grid has ``ceil(n * old / new)`` voxels along each axis and shares its centre with the
    image's. Masks are interpolated trilinearly and keep the voxels that are at least half
    inside. Only the mask's surroundings are computed, with the values that the whole image would
    give. A 2D image stays 2D.

    Parameters
    ----------
    spacing : float or sequence, default=1.0
        The voxel size in mm, for all axes or for each. None keeps an axis as it is, so
        ``(2, 2, None)`` works slice by slice.
    interpolation : {"linear", "cubic", "nearest"}, default="linear"
        How the image is interpolated; "cubic" is a cubic spline.
    round_values : bool, default=False
        Round to whole numbers afterwards, as IBSI recommends for CT.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import Resample
    >>> X = [Region(np.ones((8, 8, 4)), spacing=(1, 1, 3))]
    >>> Resample(2).fit_transform(X)["region"][0].load().image.shape
    (4, 4, 6)
    """

    def __init__(
        self,
        spacing: float | Sequence[float | None] = 1.0,
        *,
        interpolation: str = "linear",
        round_values: bool = False,
    ) -> None:
        self.spacing = spacing
        self.interpolation = interpolation
        self.round_values = round_values

    def _sizes(self) -> list[Any]:
        spacing: Any = self.spacing
        return [spacing] * 3 if np.ndim(spacing) == 0 else [*spacing, None][: max(len(spacing), 3)]

    def _check_parameters(self) -> None:
        check_option(self.interpolation, "interpolation", tuple(SUPPORT))
        sizes = self._sizes()
        if len(sizes) != 3 or all(size is None for size in sizes):
            raise ValueError(
                f"spacing must be a size in mm, or one for each axis; got {self.spacing!r}."
            )
        for size in sizes:
            check_number(size, "spacing", above=0, optional=True)

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        sizes = np.array(self._sizes(), dtype=float)
        reach = (margin.voxels + (margin.mm > 0)) * np.nanmax(sizes)
        patch = read(margin.grow(reach, SUPPORT[self.interpolation]))
        patch = resample(patch, sizes, self.interpolation, margin)
        if self.round_values:
            # Rounding twice settles exact halves in the same way for every orientation.
            patch = patch.replace(image=np.rint(patch.image.round(7)))
        return patch.with_mask(patch.mask)


def resample(patch: Patch, sizes: np.ndarray, interpolation: str, margin: Margin) -> Patch:
    """Return the mask's box and `margin` on the grid of voxel size `sizes` (NaN keeps an axis)."""
    shape = np.array(patch.grid_shape)
    sizes = np.where(np.isnan(sizes) | (shape == 1), patch.spacing, sizes)
    # Headers store sizes in single precision, which must not add a voxel or shift the grid.
    ratio = np.where(np.abs(sizes / patch.spacing - 1) < 1e-6, 1.0, sizes / patch.spacing)
    new_shape = np.ceil(shape / ratio * (1 - 1e-6))
    origin = (shape - 1) / 2 - (new_shape - 1) / 2 * ratio

    inside = bounding_box(patch.mask) or ()
    low, high = patch.offset + np.array([(part.start, part.stop) for part in inside]).T - 0.5
    start = np.floor((low - origin) / ratio + 0.5)
    stop = np.floor((high - origin) / ratio + 0.5) + 1
    box = margin.around(start, stop, sizes, tuple(new_shape))
    n_voxels = math.prod([part.stop - part.start for part in box] + list(patch.image.shape[3:]))
    if n_voxels > MAX_RESAMPLED_VOXELS:
        raise ValueError(
            f"Resampling to {sizes.round(4).tolist()} mm needs {n_voxels:,} voxels, past the limit "
            f"of {MAX_RESAMPLED_VOXELS:,}. Use a larger spacing; its unit is the millimetre."
        )
    if n_voxels > _LARGE and ratio.prod() < 1 / _MOST_PARTS:
        raise ValueError(
            f"Resampling to {sizes.round(4).tolist()} mm needs {n_voxels:,} voxels, and cuts each "
            f"of the image's into {1 / ratio.prod():,.0f}, past the limit of {_MOST_PARTS:,}. Use "
            "a larger spacing; its unit is the millimetre."
        )

    positions = [
        o + r * np.arange(b.start, b.stop) for o, r, b in zip(origin, ratio, box, strict=True)
    ]
    level = float(patch.intensities().min())
    near = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in inside)
    corner = patch.offset + [part.start for part in near]
    mask = counted = interpolate_mask(patch.mask[near], positions, corner)
    if not np.array_equal(patch.mask, patch.intensity_mask):
        counted = interpolate_mask(patch.intensity_mask[near], positions, corner)
    affine = patch.grid_affine.copy()
    affine[:3, 3] += affine[:3, :3] @ origin
    affine[:3, :3] *= sizes / patch.spacing
    return patch.replace(
        image=interpolate(patch.image, positions, patch.offset, interpolation, level),
        mask=mask,
        intensity_mask=counted,
        offset=np.array([part.start for part in box]),
        grid_shape=tuple(map(int, new_shape)),
        grid_affine=affine,
    )
