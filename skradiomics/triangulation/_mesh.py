"""Triangle meshes: made for a mask, or checked when a user gives one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import Delaunay, KDTree

from .._utils.types import Floats, Indices
from .._utils.validation import listing
from ._outline import Mask, edge_length, inside_polygons, polygons_on, trace_outlines
from ._ties import first_largest, snapped

SPACINGS = (0.8, 0.9, 1.0, 1.1, 1.25)  # of the outline's vertices, in ideal edge lengths
COARSE_SPACINGS = (1.5, 2.0, 3.0, 5.0)  # for outlines that would take too many triangles otherwise
_RELAXATIONS = 15  # rounds of Lloyd's algorithm, which spaces the inner vertices evenly
_PULLS = 12  # rounds that then even out the triangles' areas


class Mesh(NamedTuple):
    """Vertices as (row, column) in pixels, and the three vertex numbers of each triangle."""

    vertices: Floats
    triangles: Indices


def triangulate(mask: Mask, n_triangles: int) -> Mesh:
    """Cover a mask with about `n_triangles` well-shaped triangles of like area.

    Several spacings of vertices along the outline are tried. Euler's formula then gives the number
    of inner vertices, and the best of the meshes is kept. Nothing is random.
    """
    outlines, area = trace_outlines(mask, n_triangles)
    edge = edge_length(area, n_triangles)
    grid = _sample_grid(np.vstack(outlines), edge)
    wanted = inside_polygons(grid, outlines)
    candidates: list[tuple[float, Mesh]] = []
    for spacing in SPACINGS + COARSE_SPACINGS:
        # A mesh has 2 × inner + boundary - 2 triangles, so their parity is the boundary's.
        polygons = polygons_on(outlines, spacing * edge, n_triangles % 2)
        covered = inside_polygons(grid, polygons)
        mesh = _fill(polygons, grid[covered], n_triangles)
        if len(mesh.triangles):
            misfit = np.sum(covered != wanted) / max(int(wanted.sum()), 1)
            candidates.append((_badness(mesh, n_triangles) + 3 * misfit, mesh))
        if spacing >= SPACINGS[-1] and 0 < len(mesh.triangles) <= n_triangles:
            break
    _, best = candidates[first_largest([-badness for badness, _ in candidates])]
    return _renumbered(best)


def _sample_grid(corners: Floats, edge: float) -> Floats:
    """Return points that cover the box round `corners`, seven to an edge's length."""
    starts = corners.min(axis=0) + edge / 13  # off the outline's own lines
    stops = corners.max(axis=0)
    axes = [np.arange(start, stop, edge / 7) for start, stop in zip(starts, stops, strict=True)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)


def _renumbered(mesh: Mesh) -> Mesh:
    """Order the triangles by the row and then the column of their centres; drop unused vertices."""
    rows, columns = mesh.vertices[mesh.triangles].mean(axis=1).T
    triangles = mesh.triangles[np.lexsort((columns, rows))]
    used, numbers = np.unique(triangles, return_inverse=True)
    return Mesh(mesh.vertices[used], numbers.reshape(-1, 3))


def check_mesh(mesh: Iterable[ArrayLike]) -> Mesh:
    """Return a copy of a user's ``(vertices, triangles)``, or refuse it."""
    form = (
        "mesh must be (vertices, triangles): finite (row, column) coordinates of shape "
        "(n_vertices, 2), and vertex numbers from 0 of shape (n_triangles, 3)."
    )
    try:
        vertices, triangles = (np.array(part, dtype=np.float64) for part in mesh)
    except (TypeError, ValueError) as error:
        raise ValueError(form) from error
    if not (
        vertices.shape[1:] == (2,)
        and triangles.shape[1:] == (3,)
        and triangles.size
        and np.isfinite(vertices).all()
        and np.isin(triangles, np.arange(len(vertices))).all()
    ):
        raise ValueError(form)
    checked = Mesh(vertices, triangles.astype(np.intp))
    flat = np.flatnonzero(~(_quality(checked) > 1e-6))
    if flat.size:
        raise ValueError(f"Triangles {listing(flat)} of the mesh have no area. Remove them.")
    return checked


def _fill(polygons: list[Floats], samples: Floats, n_triangles: int) -> Mesh:
    """Mesh the polygons, whose inside `samples` covers evenly."""
    boundary = np.vstack(polygons)
    n_without_inner = len(_delaunay(polygons, samples[:0]).triangles)
    n_inner = (n_triangles - n_without_inner) // 2  # each inner vertex adds two triangles
    inner = _spread(boundary, samples, min(max(n_inner, 0), len(samples)))
    # Pulling each vertex towards its larger triangles evens out the areas. A full step oscillates.
    for _ in range(_PULLS if len(inner) else 0):
        mesh = _delaunay(polygons, inner)
        centroids = mesh.vertices[mesh.triangles].mean(axis=1)
        weights = np.repeat(_areas(mesh) ** 2, 3)
        pull = _means(inner, mesh.triangles.ravel(), np.repeat(centroids, 3, axis=0), weights)
        inner = snapped((inner + pull) / 2)
    return _delaunay(polygons, inner)


def _spread(boundary: Floats, samples: Floats, count: int) -> Floats:
    """Place `count` points, each as far as it can be from the rest, and relax them (Lloyd)."""
    inner = np.empty((count, 2))
    distance = KDTree(boundary).query(samples)[0]
    points = samples @ [1, 1j]  # as complex numbers, whose absolute value is a distance
    for k in range(count):
        farthest = first_largest(distance)
        inner[k] = samples[farthest]
        distance = np.minimum(distance, np.abs(points - points[farthest]))
    for _ in range(_RELAXATIONS if count else 0):
        nearest = KDTree(np.vstack([inner, boundary])).query(samples)[1]
        inner = _means(inner, nearest, samples, np.ones(len(samples)))
    return inner


def _means(old: Floats, owner: Indices, points: Floats, weights: Floats) -> Floats:
    """Move each of `old` to the weighted mean of the points that it owns, if it owns any."""

    def sum_by_owner(values: Floats) -> np.ndarray:
        # Higher owners are vertices of the boundary, which stay.
        return np.bincount(owner, weights=values, minlength=len(old))[: len(old)]

    total = sum_by_owner(weights)[:, None]
    sums = np.transpose([sum_by_owner(weights * coordinate) for coordinate in points.T])
    return np.divide(sums, total, out=old.copy(), where=total > 0)


def _delaunay(polygons: list[Floats], inner: Floats) -> Mesh:
    """Triangulate the polygons' inside, halving sides that are no edges. `inner` comes first."""
    boundary = np.vstack(polygons)
    # A distant frame keeps collinear vertices off the convex hull, where they give flat triangles.
    reach = 4 * np.ptp(boundary, axis=0).max()
    frame = boundary.mean(axis=0) + reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    for _ in range(3):
        vertices = np.vstack([inner, *polygons, frame])
        triangles = Delaunay(vertices).simplices.astype(np.intp)
        # The edge from vertex a to vertex b is the one number a × n_vertices + b.
        edges = triangles * len(vertices) + np.roll(triangles, 1, axis=1)
        first = len(inner)  # the number of the next polygon's first vertex, and at last the frame's
        refined = []
        for polygon in polygons:
            ends = first + np.arange(len(polygon))
            lost = np.flatnonzero(~np.isin(ends * len(vertices) + np.roll(ends, 1), edges))
            midpoints = (polygon[lost] + polygon[lost - 1]) / 2
            refined.append(np.insert(polygon, lost, midpoints, axis=0))
            first += len(polygon)
        if sum(map(len, refined)) == first - len(inner):  # no side was lost
            break
        polygons = refined
    kept = inside_polygons(vertices[triangles].mean(axis=1), polygons)
    kept &= (_quality(Mesh(vertices, triangles)) > 1e-3) & (triangles < first).all(axis=1)
    return Mesh(vertices, triangles[kept])


def _sides(mesh: Mesh) -> np.ndarray:
    """Return each triangle's three sides, as complex numbers."""
    corners = (mesh.vertices @ [1, 1j])[mesh.triangles]
    return corners - np.roll(corners, 1, axis=1)


def _areas(mesh: Mesh) -> Floats:
    sides = _sides(mesh)
    return np.abs((sides[:, 0].conj() * sides[:, 1]).imag) / 2


def _quality(mesh: Mesh) -> Floats:
    """Return 4√3 area / Σ side²: 1 for an equilateral triangle, falling to 0 for a flat one."""
    squares = np.sum(np.abs(_sides(mesh)) ** 2, axis=1)
    return 4 * np.sqrt(3) * _areas(mesh) / np.maximum(squares, np.finfo(np.float64).tiny)


def _badness(mesh: Mesh, n_triangles: int) -> float:
    """Score a mesh, first by its number of triangles, then by their evenness and their shapes."""
    areas, quality = _areas(mesh), _quality(mesh)
    miscount = abs(np.log(len(areas) / n_triangles))
    return float(10 * miscount + areas.std() / areas.mean() - quality.mean() - quality.min() / 2)
