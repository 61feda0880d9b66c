"""Triangle meshes: made for a mask, or checked when a user gives one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree

from .._utils.types import Floats
from .._utils.validation import listing
from ._outline import Mask, edge_length, inside_polygons, polygons_on, trace_outlines

SPACINGS = (0.8, 0.9, 1.0, 1.1, 1.25)  # of the outline's vertices, in ideal edge lengths
COARSE_SPACINGS = (1.5, 2.0, 3.0, 5.0)  # for outlines that would take too many triangles otherwise


class Mesh(NamedTuple):
    """Vertices as (row, column) in pixels, and the three vertex numbers of each triangle."""

    vertices: Floats
    triangles: NDArray[np.intp]


def triangulate(mask: Mask, n_triangles: int) -> Mesh:
    """Cover a mask with about `n_triangles` well-shaped triangles of like area.

    Several spacings of vertices along the outline are tried. Euler's formula then gives the number
    of inner vertices, and the best of the meshes is kept. Nothing is random.
    """
    outlines, area = trace_outlines(mask, n_triangles)
    edge = edge_length(area, n_triangles)
    corners = np.vstack(outlines)
    axes = map(np.arange, corners.min(axis=0) + edge / 13, corners.max(axis=0), [edge / 7] * 2)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    wanted = inside_polygons(grid, outlines)
    candidates: list[tuple[float, Mesh]] = []
    for spacing in SPACINGS + COARSE_SPACINGS:
        polygons = polygons_on(outlines, spacing * edge, n_triangles % 2)
        covered = inside_polygons(grid, polygons)
        mesh = _fill(polygons, grid[covered], n_triangles)
        if len(mesh.triangles):
            misfit = np.sum(covered != wanted) / max(int(wanted.sum()), 1)
            candidates.append((_badness(mesh, n_triangles) + 3 * misfit, mesh))
        if spacing >= SPACINGS[-1] and 0 < len(mesh.triangles) <= n_triangles:
            break
    vertices, triangles = min(candidates, key=lambda candidate: candidate[0])[1]
    triangles = triangles[np.lexsort(vertices[triangles].mean(axis=1).T[::-1])]
    used, numbers = np.unique(triangles, return_inverse=True)
    return Mesh(vertices[used], numbers.reshape(-1, 3))


def check_mesh(mesh: Any) -> Mesh:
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
    n_inner = (n_triangles - len(_delaunay(polygons, samples[:0]).triangles)) // 2
    inner = _spread(boundary, samples, min(max(n_inner, 0), len(samples)))
    # Pulling each vertex towards its larger triangles evens out the areas. A full step oscillates.
    for _ in range(12 if len(inner) else 0):
        mesh = _delaunay(polygons, inner)
        centroids = mesh.vertices[mesh.triangles].mean(axis=1)
        weights = np.repeat(_areas(mesh) ** 2, 3)
        pull = _means(inner, mesh.triangles.ravel(), np.repeat(centroids, 3, axis=0), weights)
        inner = (inner + pull) / 2
    return _delaunay(polygons, inner)


def _spread(boundary: Floats, samples: Floats, count: int) -> Floats:
    """Place `count` points, each as far as it can be from the rest, and relax them (Lloyd)."""
    inner = np.empty((count, 2))
    distance = KDTree(boundary).query(samples)[0]
    points = samples @ [1, 1j]
    for k in range(count):
        farthest = distance.argmax()
        inner[k] = samples[farthest]
        distance = np.minimum(distance, np.abs(points - points[farthest]))
    for _ in range(15 if count else 0):
        nearest = KDTree(np.vstack([inner, boundary])).query(samples)[1]
        inner = _means(inner, nearest, samples, np.ones(len(samples)))
    return inner


def _means(old: Floats, owner: NDArray[np.intp], points: Floats, weights: Floats) -> Floats:
    """Move each of `old` to the weighted mean of the points that it owns, if it owns any."""
    total, *sums = (np.bincount(owner, weights * x, len(old))[: len(old)] for x in (1, *points.T))
    return np.divide(np.transpose(sums), total[:, None], out=old.copy(), where=total[:, None] > 0)


def _delaunay(polygons: list[Floats], inner: Floats) -> Mesh:
    """Triangulate the polygons' inside, halving sides that are no edges. `inner` comes first."""
    boundary = np.vstack(polygons)
    # A distant frame keeps collinear vertices off the convex hull, where they give flat triangles.
    reach = 4 * np.ptp(boundary, axis=0).max()
    frame = boundary.mean(axis=0) + reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    for _ in range(3):
        vertices = np.vstack([inner, *polygons, frame])
        triangles = Delaunay(vertices).simplices.astype(np.intp)
        edges = triangles * len(vertices) + np.roll(triangles, 1, axis=1)
        first, refined = len(inner), []
        for polygon in polygons:
            ends = first + np.arange(len(polygon))
            lost = np.flatnonzero(~np.isin(ends * len(vertices) + np.roll(ends, 1), edges))
            refined.append(np.insert(polygon, lost, (polygon[lost] + polygon[lost - 1]) / 2, 0))
            first += len(polygon)
        if sum(map(len, refined)) == first - len(inner):
            break
        polygons = refined
    kept = inside_polygons(vertices[triangles].mean(axis=1), polygons)
    kept &= (_quality(Mesh(vertices, triangles)) > 1e-3) & (triangles < first).all(axis=1)
    return Mesh(vertices, triangles[kept])


def _sides(mesh: Mesh) -> np.ndarray:
    corners = (mesh.vertices @ [1, 1j])[mesh.triangles]
    return corners - np.roll(corners, 1, axis=1)


def _areas(mesh: Mesh) -> Floats:
    sides = _sides(mesh)
    return np.abs((sides[:, 0].conj() * sides[:, 1]).imag) / 2


def _quality(mesh: Mesh) -> Floats:
    """Return 1 for an equilateral triangle, falling to 0 for a flat one."""
    squares = np.sum(np.abs(_sides(mesh)) ** 2, axis=1)
    return 4 * np.sqrt(3) * _areas(mesh) / np.maximum(squares, np.finfo(np.float64).tiny)


def _badness(mesh: Mesh, n_triangles: int) -> float:
    areas, quality = _areas(mesh), _quality(mesh)
    miscount = abs(np.log(len(areas) / n_triangles))
    return float(10 * miscount + areas.std() / areas.mean() - quality.mean() - quality.min() / 2)
