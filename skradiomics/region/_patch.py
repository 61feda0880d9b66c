"""The voxels of a Region, once loaded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..io import Volume, move_mask, spacing_of


class Margin(NamedTuple):
    """How much image is needed around a mask's box: `mm`, and then `voxels` more."""

    mm: float = 0.0
    voxels: Any = 0  # one number, or an array with one for each axis

    def grow(self, mm: float = 0.0, voxels: int = 0) -> "Margin":
        """Return a wider margin."""
        return Margin(self.mm + mm, self.voxels + voxels)

    def around(
        self, start: Any, stop: Any, spacing: np.ndarray, shape: tuple[int, ...]
    ) -> tuple[slice, ...]:
        """Widen the box from `start` to `stop`, within a grid of `shape`."""
        reach = np.ceil(self.mm / spacing - 1e-6) + self.voxels
        bounds = zip(np.maximum(start - reach, 0), np.minimum(stop + reach, shape), strict=True)
        return tuple(slice(int(low), int(high)) for low, high in bounds)


@dataclass(frozen=True, eq=False)
class Patch:
    """A box cut from an image, with its masks. :meth:`Region.load` returns one.

    Attributes
    ----------
    image : ndarray of shape (x, y, z) or (x, y, z, t)
        Real values as C-ordered float64. A 2D image has one slice.
    mask : ndarray of bool, of shape (x, y, z)
        The contour, which defines shape.
    intensity_mask : ndarray of bool, of shape (x, y, z)
        The voxels of `mask` whose values count: finite, and kept by any re-segmentation.
    offset : ndarray of shape (3,)
        The index, in the whole image, of the patch's first voxel.
    grid_shape : tuple of int
        The shape of the whole image.
    grid_affine : ndarray of shape (4, 4)
        Maps indices of the whole image to RAS coordinates in mm.
    times : ndarray of shape (t,) or None
        Frame times in seconds.
    lower, upper : float or None
        The re-segmentation range.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> mask = np.zeros((20, 20, 20))
    >>> mask[5:9, 5:9, 5:7] = 1
    >>> patch = Region(np.ones((20, 20, 20)), mask, spacing=(1, 1, 3)).load(margin=3)
    >>> patch.image.shape, patch.offset
    ((10, 10, 4), array([2, 2, 4]))
    """

    image: np.ndarray
    mask: np.ndarray
    intensity_mask: np.ndarray
    offset: np.ndarray
    grid_shape: tuple[int, ...]
    grid_affine: np.ndarray
    times: np.ndarray | None = None
    lower: float | None = None
    upper: float | None = None

    @cached_property
    def spacing(self) -> np.ndarray:
        """The voxel size in mm along x, y and z."""
        return spacing_of(self.grid_affine)

    @property
    def affine(self) -> np.ndarray:
        """The matrix that maps indices of the patch to RAS coordinates in mm."""
        affine = self.grid_affine.copy()
        affine[:3, 3] += affine[:3, :3] @ self.offset
        return affine

    def intensities(self) -> np.ndarray:
        """Return the values in the intensity mask: (n_voxels,) or (n_voxels, n_frames)."""
        return self.image[self.intensity_mask]

    def mask_on(self, other: "Patch") -> np.ndarray:
        """Return this patch's contour on the voxels of another, at the same place in the world."""
        return move_mask(self.mask, np.linalg.solve(other.affine, self.affine), other.mask.shape)

    def require_static(self) -> None:
        """Refuse a 4D image."""
        if self.image.ndim == 4:
            raise ValueError(
                f"The image is 4D ({self.image.shape[3]} frames), and this needs a 2D or 3D one. "
                "Give one frame, or use the transformers in skradiomics.dce."
            )

    def replace(self, **fields: Any) -> "Patch":
        """Return a patch with some attributes changed."""
        return replace(self, **fields)

    def with_mask(self, mask: np.ndarray) -> "Patch":
        """Return a patch with another contour, in which the re-segmentation still holds."""
        counted = mask & finite(self.image) & (self.intensity_mask | ~self.mask)
        if self.lower is not None:
            counted &= self.image >= self.lower
        if self.upper is not None:
            counted &= self.image <= self.upper
        return replace(self, mask=mask, intensity_mask=counted)

    def crop(self, box: tuple[slice, ...]) -> "Patch":
        """Return a box of the patch."""
        return replace(
            self,
            image=np.ascontiguousarray(self.image[box], dtype=np.float64),
            mask=np.ascontiguousarray(self.mask[box]),
            intensity_mask=np.ascontiguousarray(self.intensity_mask[box]),
            offset=self.offset + [part.start for part in box],
        )


def finite(image: np.ndarray) -> np.ndarray:
    """Mark the voxels that are finite in every frame."""
    return np.isfinite(image) if image.ndim == 3 else np.isfinite(image).all(axis=3)


def cut_patch(volume: Volume, inside: np.ndarray, start: np.ndarray, margin: Margin) -> Patch:
    """Copy the box of a mask that begins at index `start`, and its margin, out of an image."""
    box = margin.around(start, start + inside.shape, spacing_of(volume.affine), volume.shape)
    offset = np.array([part.start for part in box])
    image = volume.values(box)
    mask = np.zeros(image.shape[:3], dtype=bool)
    mask[tuple(map(slice, start - offset, start - offset + inside.shape))] = inside
    counted = mask if volume.data.dtype.kind != "f" else mask & finite(image)
    if not counted.any():
        raise ValueError(
            "Every voxel in the mask is NaN or infinite. Check the image, or leave the case out."
        )
    times = volume.times if image.ndim == 4 else None
    return Patch(image, mask, counted, offset, volume.shape, volume.affine, times)
