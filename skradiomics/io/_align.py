"""Putting a mask on its image's grid."""

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._utils.box import Box, bounding_box, mask_in
from ._volume import ImageInfo, moved_to, spacing_of

_SAME_PLACE = 0.01  # voxels


class Selection(NamedTuple):
    """Some voxels of an image's grid.

    Attributes
    ----------
    inside : ndarray of bool
        The voxels of `box` that are chosen.
    box : Box
        Their bounding box.
    affine : ndarray of shape (4, 4)
        The image's, or the mask's if the image has no geometry of its own.
    """

    inside: np.ndarray
    box: Box
    affine: np.ndarray

    @property
    def nbytes(self) -> int:
        """How much memory it takes."""
        return self.inside.nbytes

    def on(self, box: Box) -> np.ndarray:
        """Mark the chosen voxels in any box of the grid."""
        return mask_in(box, self.inside, self.box)


def check_pairing(mask: ImageInfo, image: ImageInfo) -> None:
    """Refuse a mask that has neither coordinates nor a shape in common with its image."""
    if _by_index(mask, image) and mask.shape != image.shape and not _is_turned(mask, image):
        raise ValueError(
            f"The image has shape {image.shape} and the mask {mask.shape}, and they have no common "
            "coordinates to align them by. Give both the same shape and axis order (x, y, z)."
        )


def place(inside: np.ndarray, box: Box, mask: ImageInfo, image: ImageInfo) -> Selection:
    """Put the voxels `inside` a box of a mask's grid on the image's grid."""
    if not _by_index(mask, image):
        return _align(inside, moved_to(mask.affine, box.start), image)
    affine = mask.affine
    if _is_turned(mask, image):
        inside, box = inside.swapaxes(0, 1), Box([box[1], box[0], box[2]])
        affine = affine[:, [1, 0, 2, 3]]
    borrows = mask.frame == "world" and np.array_equal(image.affine, np.eye(4))
    return Selection(inside, box, affine if borrows else image.affine)


def union(selections: Sequence[Selection]) -> Selection:
    """Join selections on one grid."""
    if len(selections) == 1:
        return selections[0]
    box = reduce(Box.hull, (selection.box for selection in selections))
    joined = np.zeros(box.shape, dtype=bool)
    for selection in selections:
        joined[selection.box.within(box)] |= selection.inside
    return Selection(joined, box, selections[0].affine)


def _by_index(mask: ImageInfo, image: ImageInfo) -> bool:
    return image.frame != "world" or mask.frame != "world"


def _is_turned(mask: ImageInfo, image: ImageInfo) -> bool:
    # A picture is (row, column), and scanners and contouring tools write (column, row).
    x, y, z = mask.shape
    return {image.frame, mask.frame} == {"picture", "world"} and (y, x, z) == image.shape


def _align(inside: np.ndarray, affine: np.ndarray, image: ImageInfo) -> Selection:
    """Bring a mask, whose own grid is `affine`, to the same place in the world on the image's."""
    to_image = np.linalg.solve(image.affine, affine)
    box = Box.at(np.rint(to_image[:3, 3]), inside.shape)
    drift = np.abs(to_image[:3, :3] - np.eye(3)) @ box.shape + np.abs(to_image[:3, 3] - box.start)
    if drift.max() < _SAME_PLACE and Box.whole(image.shape).holds(box):
        return Selection(inside, box, image.affine)

    low, high = _extent(to_image, inside.shape)
    start = np.clip(np.ceil(low - _SAME_PLACE), 0, image.shape).astype(int)
    stop = np.clip(np.floor(high + _SAME_PLACE) + 1, 0, image.shape).astype(int)
    if _share_within(inside, to_image, image.shape) < 0.5:
        raise ValueError(
            "The mask lies wholly or mostly outside the image: it spans "
            f"{_span(affine, inside.shape)} and the image {_span(image.affine, image.shape)}. "
            "Check that the contour was drawn on this scan."
        )
    to_image[:3, 3] -= start
    moved = move_mask(inside, to_image, tuple(stop - start))
    found = bounding_box(moved)
    if found is None:
        raise ValueError(
            "The mask is empty once it is resampled to the image's grid of "
            f"{spacing_of(image.affine).round(2).tolist()} mm: the contour is smaller than a "
            "voxel. Check the contour, or leave the case out."
        )
    return Selection(moved[found], found.shifted(start), image.affine)


def move_mask(inside: np.ndarray, to_grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Put a mask on a grid of `shape`, to whose indices `to_grid` maps its own.

    Each voxel takes the value of the mask voxel that holds its centre, which neither grows nor
    shrinks a contour.
    """
    to_mask = np.linalg.inv(to_grid)
    # The nudge settles centres that fall on a boundary in the same way for every orientation.
    offset = to_mask[:3] @ [1e-3, 1e-3, 1e-3, 1]
    return ndimage.affine_transform(
        inside, to_mask[:3, :3], offset, shape, order=0, mode="grid-constant"
    )


def _share_within(inside: np.ndarray, to_image: np.ndarray, shape: tuple[int, ...]) -> float:
    step = max(1, round((np.count_nonzero(inside) / 1e5) ** (1 / 3)))
    points = np.argwhere(inside[::step, ::step, ::step]) * step
    points = points if len(points) else np.argwhere(inside)
    points = points @ to_image[:3, :3].T + to_image[:3, 3]
    return float(((points >= -0.5) & (points <= np.array(shape) - 0.5)).all(axis=1).mean())


def _extent(affine: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    corners = np.array(list(itertools.product(*[(-0.5, n - 0.5) for n in shape])))
    corners = corners @ affine[:3, :3].T + affine[:3, 3]
    return corners.min(axis=0), corners.max(axis=0)


def _span(affine: np.ndarray, shape: tuple[int, ...]) -> str:
    bounds = zip("RAS", *_extent(affine, shape), strict=True)
    return ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in bounds) + " mm"
