"""A mask's outlines, at the level of detail that a mesh can follow."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._utils.types import Floats
from ._ties import first_largest, snapped

Mask = NDArray[np.bool_]

SPECK = 0.25  # a part or a hole below this many triangles in area is not outlined
SPUR = 0.35  # nor is a spur narrower than this many edge lengths
CORNER = np.radians(35)  # the least turn that gets a vertex of its own


def edge_length(area: float, n_triangles: int) -> float:
    """Return the side of the equilateral triangles of which `n_triangles` have this area."""
    return float(np.sqrt(4 * area / (np.sqrt(3) * n_triangles)))


def trace_outlines(mask: Mask, n_triangles: int) -> tuple[list[Floats], float]:
    """Return closed contours in pixel coordinates, and the area that they enclose.

    Specks, pinholes and spurs are ignored. A mask too thin or too scattered for `n_triangles` is
    thickened until it is not.
    """
    from skimage.measure import block_reduce, find_contours

    [box] = ndimage.find_objects(mask.view(np.uint8))
    edge = edge_length(int(mask.sum()), n_triangles)
    step = max(1, int(edge / 24))  # pixels to a block: a mesh cannot follow finer detail
    margin = int(2 * edge / step) + 2
    coarse = np.pad(block_reduce(mask[box], step, np.any), margin)
    distance = ndimage.distance_transform_edt(~coarse)
    for growth in (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2):
        grown = distance <= growth * edge / step
        speck = SPECK * np.count_nonzero(grown) / n_triangles
        filled = ~_large_parts(~grown, speck)
        radius = SPUR / 2 * edge / step
        core = ndimage.distance_transform_edt(filled) > radius + 0.5
        if not core.any():
            continue
        # An opening that reaches a little further back, so that right angles stay sharp
        opened = filled & (ndimage.distance_transform_edt(~core) <= 1.5 * (radius + 0.5))
        shape = _large_parts(opened, speck)
        area = int(shape.sum())
        contours = find_contours(shape, 0.5)
        longest = (1.5 * n_triangles + 4) * edge_length(area, n_triangles)  # that a mesh can follow
        perimeter = sum(_arc(contour)[-1] for contour in contours)
        if shape[coarse].mean() > 0.9 and perimeter < longest:
            break
    origin = np.array([part.start for part in box]) + (step - 1) / 2
    return [origin + (contour - margin) * step for contour in contours], area * step**2


def polygons_on(outlines: list[Floats], spacing: float, parity: int) -> list[Floats]:
    """Put a vertex on each corner of the outlines, and others about `spacing` apart between them.

    The number of vertices is made odd or even, as `parity` is.
    """
    arcs = [_smooth_arc(outline, spacing) for outline in outlines]
    corners = [_corners(outline, arc, spacing) for outline, arc in zip(outlines, arcs, strict=True)]
    # For each outline, the length of each stretch between two corners, and its number of sides.
    lengths = [np.diff(at, append=at[0] + arc[-1]) for at, arc in zip(corners, arcs, strict=True)]
    counts = [np.maximum(np.rint(length / spacing), 1).astype(int) for length in lengths]
    for length, count in zip(lengths, counts, strict=True):
        while count.sum() < 3:
            count[first_largest(length / count)] += 1
    if sum(count.sum() for count in counts) % 2 != parity:
        gaps = [length / count for length, count in zip(lengths, counts, strict=True)]
        widest = first_largest([gap.max() for gap in gaps])
        counts[widest][first_largest(gaps[widest])] += 1
    polygons = []
    for outline, arc, at, length, count in zip(
        outlines, arcs, corners, lengths, counts, strict=True
    ):
        positions = at[0] + np.cumsum(np.repeat(length / count, count))
        polygons.append(snapped(_point_at(outline, arc, positions)))
    return polygons


def inside_polygons(points: Floats, polygons: list[Floats]) -> Mask:
    """Say which points the polygons enclose, by the even-odd rule."""
    from skimage.measure import points_in_poly

    return np.logical_xor.reduce([points_in_poly(points, polygon) for polygon in polygons])


def _large_parts(mask: Mask, least: float) -> Mask:
    """Keep the connected parts of at least `least` pixels, or else the largest."""
    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels.ravel())
    return mask & (sizes >= min(least, sizes[1:].max()))[labels]


def _arc(points: Floats) -> Floats:
    """Return the distance along a line of points, from the first to each."""
    return np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))


def _smooth_arc(outline: Floats, spacing: float) -> Floats:
    """Measure the distance along an outline, without the detours of a ragged edge."""
    length = _arc(outline)[-1]
    sigma = min(spacing / 8, length / 32) * len(outline) / length
    smooth = ndimage.gaussian_filter1d(outline[:-1], sigma, axis=0, mode="wrap")
    return _arc(np.vstack([smooth, smooth[0]]))


def _point_at(outline: Floats, arc: Floats, positions: Floats) -> Floats:
    return np.column_stack([np.interp(positions % arc[-1], arc, axis) for axis in outline.T])


def _corners(outline: Floats, arc: Floats, spacing: float) -> Floats:
    """Return the positions of the sharpest turns, well apart; at least one."""
    reach = min(spacing / 2, arc[-1] / 6)
    here = outline[:-1]
    # The chords that arrive at and leave each point, as complex numbers.
    before = (here - _point_at(outline, arc, arc[:-1] - reach)) @ [1, 1j]
    after = (_point_at(outline, arc, arc[:-1] + reach) - here) @ [1, 1j]
    turn = np.abs(np.angle(after * before.conj()))
    corners = [arc[first_largest(turn)]]
    while True:
        apart = np.abs(arc[:-1] - corners[-1])
        turn[np.minimum(apart, arc[-1] - apart) < 1.3 * reach] = 0
        if turn.max() < CORNER:
            return np.sort(corners)
        corners.append(arc[first_largest(turn)])
