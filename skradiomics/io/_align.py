"""Putting a mask on its image's grid."""

import itertools
from dataclasses import replace

import numpy as np
from scipy import ndimage

from .._utils.box import bounding_box
from ._volume import Volume, spacing_of

_SAME_PLACE = 0.01  # voxels


def cut(volume: Volume, box: tuple[slice, ...], data: np.ndarray | None = None) -> Volume:
    """Return `box` of a volume, or `data` in the place of that box."""
    affine = volume.affine.copy()
    affine[:3, 3] += affine[:3, :3] @ [part.start for part in box]
    return Volume(volume.data[box] if data is None else data, affine, volume.frame)


def pair_by_index(image: Volume, mask: Volume) -> tuple[Volume, Volume]:
    """Give both the same geometry, where one has no position and voxels pair by index."""
    # A picture is (row, column), and scanners and contouring tools write (column, row).
    if {image.frame, mask.frame} == {"picture", "world"}:
        turned = mask.data.swapaxes(0, 1)
        if turned.shape[:3] == image.shape:
            turned_affine = mask.affine[:, [1, 0, 2, 3]]
            mask = replace(mask, data=turned, affine=turned_affine)
    if image.shape != mask.shape:
        raise ValueError(
            f"The image has shape {image.shape} and the mask {mask.shape}, and they have no common "
            "coordinates to align them by. Give both the same shape and axis order (x, y, z)."
        )
    if mask.frame == "world" and np.array_equal(image.affine, np.eye(4)):
        return replace(image, affine=mask.affine), mask
    return image, replace(mask, affine=image.affine)


def align(mask: Volume, image: Volume) -> tuple[np.ndarray, np.ndarray]:
    """Return a boolean mask on the image's grid, and the index of its first voxel there."""
    to_image = np.linalg.solve(image.affine, mask.affine)
    start = np.rint(to_image[:3, 3]).astype(int)
    drift = np.abs(to_image[:3, :3] - np.eye(3)) @ mask.shape + np.abs(to_image[:3, 3] - start)
    if drift.max() < _SAME_PLACE and start.min() >= 0 and (start + mask.shape <= image.shape).all():
        return mask.data, start

    low, high = _extent(to_image, mask.shape)
    start = np.clip(np.ceil(low - _SAME_PLACE), 0, image.shape).astype(int)
    stop = np.clip(np.floor(high + _SAME_PLACE) + 1, 0, image.shape).astype(int)
    if _share_within(mask.data, to_image, image.shape) < 0.5:
        raise ValueError(
            f"The mask lies wholly or mostly outside the image: it spans {_span(mask)} and the "
            f"image {_span(image)}. Check that the contour was drawn on this scan."
        )
    to_image[:3, 3] -= start
    inside = move_mask(mask.data, to_image, tuple(stop - start))
    box = bounding_box(inside)
    if box is None:
        raise ValueError(
            "The mask is empty once it is resampled to the image's grid of "
            f"{spacing_of(image.affine).round(2).tolist()} mm: the contour is smaller than a "
            "voxel. Check the contour, or leave the case out."
        )
    return inside[box], start + [part.start for part in box]


def union(masks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Join masks that are each given, as the result is, with the index of their first voxel."""
    start = np.min([first for _, first in masks], axis=0)
    stop = np.max([first + inside.shape for inside, first in masks], axis=0)
    joined = np.zeros(stop - start, dtype=bool)
    for inside, first in masks:
        joined[tuple(map(slice, first - start, first - start + inside.shape))] |= inside
    return joined, start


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


def _span(volume: Volume) -> str:
    bounds = zip("RAS", *_extent(volume.affine, volume.shape), strict=True)
    return ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in bounds) + " mm"
