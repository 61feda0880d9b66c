"""Images that are read one box at a time, and continued beyond their edges."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.box import bounding_box
from .._utils.gaps import fill_gaps
from ..region import Margin, Patch, Region

PADDINGS = ("mirror", "nearest", "periodic", "zero")
MAX_FILTERED_VOXELS = 2**28


class LazyImage(NamedTuple):
    """A 3D image, of which ``read(start, stop)`` gives any box that lies inside it."""

    read: Callable[[np.ndarray, np.ndarray], np.ndarray]
    shape: tuple[int, ...]
    spacing: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray, spacing: np.ndarray) -> "LazyImage":
        """Wrap an array."""
        return cls(lambda start, stop: array[tuple(map(slice, start, stop))], array.shape, spacing)

    def axes(self, dimensions: int) -> list[int]:
        """Return the axes that a 2D or 3D filter works along; a 2D image has only its own."""
        flat = [axis for axis in range(3) if self.shape[axis] == 1]
        unused = flat[-1] if flat else 2 if dimensions == 2 else None
        return [axis for axis in range(3) if axis != unused]

    def padded(self, start: np.ndarray, stop: np.ndarray, padding: str) -> np.ndarray:
        """Return a box that may reach beyond the image."""
        if (n_voxels := math.prod(map(int, stop - start))) > MAX_FILTERED_VOXELS:
            raise ValueError(
                f"The filter needs {n_voxels:,} voxels, past the limit of "
                f"{MAX_FILTERED_VOXELS:,}. Use a smaller filter, or Resample to larger voxels."
            )
        if (start >= 0).all() and (stop <= self.shape).all():
            return self.read(start, stop)
        wanted = list(map(np.arange, start, stop))
        taken = [_fold(index, n, padding) for index, n in zip(wanted, self.shape, strict=True)]
        first, last = np.array([(index.min(), index.max()) for index in taken]).T
        block = self.read(first, last + 1)
        for axis in np.flatnonzero((start < 0) | (stop > self.shape)):
            block = block.take(taken[axis] - first[axis], axis)
            if padding == "zero":
                block.swapaxes(0, axis)[taken[axis] != wanted[axis]] = 0
        return block

    def around(
        self, start: np.ndarray, stop: np.ndarray, reach: np.ndarray, padding: str
    ) -> np.ndarray:
        """Return a box and `reach` voxels round it, where a gap takes its nearest finite value."""
        block = self.padded(start - reach, stop + reach, padding)
        if np.isfinite(block).all():
            return block
        # A gap only matters within reach of a finite voxel, so its nearest is no further off.
        extra = reach.max() * (reach > 0)
        wider = self.padded(start - reach - extra, stop + reach + extra, padding)
        return fill_gaps(wider, along=reach > 0)[tuple(map(slice, extra, extra + block.shape))]


def _fold(index: np.ndarray, size: int, padding: str) -> np.ndarray:
    if padding == "periodic":
        return index % size
    if padding == "mirror":
        return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    return index.clip(0, size - 1)


class RegionImage:
    """A Region's image. `margin` is loaded at once, and more only if a filter asks for it."""

    def __init__(self, region: Region, margin: Margin) -> None:
        self._region = region
        self._loaded = patch = region.load(margin)
        box = bounding_box(patch.mask) or ()
        self._start, self._stop = patch.offset + np.array([(b.start, b.stop) for b in box]).T
        self._first = patch

    @property
    def image(self) -> LazyImage:
        """The whole image."""
        return LazyImage(self._read, self._first.grid_shape, self._first.spacing)

    def patch(self, margin: float) -> Patch:
        """Return the mask's box and `margin` mm, which must be within the margin first loaded."""
        patch = self._first
        start, stop = self._start - patch.offset, self._stop - patch.offset
        return patch.crop(Margin(margin).around(start, stop, patch.spacing, patch.mask.shape))

    def _read(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        offset = self._loaded.offset
        if (start < offset).any() or (stop > offset + self._loaded.mask.shape).any():
            low = np.minimum(start, offset)
            high = np.maximum(stop, offset + self._loaded.mask.shape)
            by_axis = np.maximum(self._start - low, high - self._stop)
            self._loaded = self._region.load(Margin(voxels=by_axis))
            offset = self._loaded.offset
        return self._loaded.image[tuple(map(slice, start - offset, stop - offset))]
