"""The smallest box and the smallest ellipsoid round a convex hull."""

import numpy as np

from .._utils.jit import kernel
from ._hull import Hull

_BEAM = (200, 100, 50, 25, *[12] * 8, *[4] * 18)  # arcs halved in each round of the box search
_FAR = 1e300  # fast arithmetic has no infinity


def smallest_ellipsoid(points: np.ndarray) -> np.ndarray:
    """Return the semi-axes, longest first, of the ellipsoid of least volume that holds 3D points.

    With q = (point, 1), the problem is to maximise log det M subject to q' M q <= 1. A primal-dual
    interior-point method solves it in about 15 steps, however many points touch the ellipsoid.
    """
    n = len(points)
    white, scale = np.linalg.qr(points - points.mean(axis=0))
    lifted = np.column_stack([white, np.full(n, n**-0.5)])
    outer = (lifted[:, :, None] * lifted[:, None, :]).reshape(n, 16)

    form = np.eye(4) * 0.9 / (lifted**2).sum(axis=1).max()
    slack, weights = 1 - outer @ form.ravel(), np.full(n, 4 / n)
    shrink = 0.3
    for _ in range(100):
        inverse, gap = np.linalg.inv(form), weights @ slack
        if gap < 1e-10:
            break
        target, ratio = shrink * gap / n / slack, weights / slack
        curvature = (inverse[:, None, :, None] * inverse[:, None]).reshape(16, 16)
        hessian = curvature + (outer.T * ratio) @ outer
        change = np.linalg.solve(hessian, inverse.ravel() - target @ outer)
        used = outer @ change
        added = target - weights + ratio * used
        # The last term bounds the change in the norm within which `form` stays positive definite.
        limit = max(
            (used / slack).max(), -(added / weights).min(), (change @ curvature @ change) ** 0.5
        )
        step = 0.99 / max(limit, 0.99)
        form += step * change.reshape(4, 4)
        slack -= step * used
        weights += step * added
        shrink = max((1 - step) ** 2, 0.05)

    # The ellipsoid is the section of the lifted one by the plane of the points.
    quadratic, linear = form[:3, :3], form[:3, 3]
    level = 1 - (form[3, 3] - linear @ np.linalg.solve(quadratic, linear)) / n
    return np.sqrt(level * np.linalg.eigvalsh(scale.T @ np.linalg.solve(quadratic, scale)))[::-1]


def smallest_box(hull: Hull) -> tuple[float, float]:
    """Return the volume and the area of the box of least volume, in any orientation, round a hull.

    A side of that box is flush with an edge of the hull (O'Rourke, "Finding minimal enclosing
    boxes"), so its normal lies on the arc between the normals of the edge's two faces. The best
    box for a given normal is found exactly. It is tried for every face; then ever fewer of the
    most promising arcs are halved, until the normal is known to 1e-9.
    """
    normals = hull.normals / np.linalg.norm(hull.normals, axis=1, keepdims=True)
    starts, ends = hull.faces.ravel(), np.roll(hull.faces, -1, axis=1).ravel()
    twins = np.lexsort((np.minimum(starts, ends), np.maximum(starts, ends))).reshape(-1, 2)
    twins = twins[np.ptp(normals[twins // 3], axis=1).max(axis=1) > 1e-12]
    edges = np.column_stack([starts[twins[:, 0]], ends[twins[:, 0]], twins // 3])
    by_coordinate = hull.vertices.T.copy(), normals.T.copy()

    def with_boxes(directions: np.ndarray) -> np.ndarray:
        """Return rows of a direction, and the cost, volume and area of its best box."""
        rows = np.empty((len(directions), 6))
        rows[:, :3] = directions / np.sqrt((directions**2).sum(axis=1, keepdims=True))
        _fit_boxes(*by_coordinate, edges, rows)
        return rows

    # Parallel faces share a box; a projection on a skew direction tells the others apart.
    keys = np.abs(normals @ np.sqrt([1, 2, 3]) ** np.pi).round(12)
    _, distinct, owners = np.unique(keys, return_index=True, return_inverse=True)
    rows = with_boxes(normals[distinct])[owners]
    rows[:, :3] = normals
    best = rows[rows[:, 3].argmin()]

    left, right = rows[edges[:, 2]], rows[edges[:, 3]]
    for n_kept in _BEAM:
        length = np.sqrt(((left - right)[:, :3] ** 2).sum(axis=1))
        kept = np.argsort((left[:, 3] + right[:, 3]) * (1 - length / 8))[:n_kept]
        left, right = left[kept], right[kept]
        middle = with_boxes(left[:, :3] + right[:, :3])
        best = min(best, middle[middle[:, 3].argmin()], key=lambda row: row[3])
        left, right = np.concatenate([left, middle]), np.concatenate([middle, right])
    return best[4], best[5]


@kernel(fastmath=True)
def _fit_boxes(
    vertices: np.ndarray, normals: np.ndarray, edges: np.ndarray, rows: np.ndarray
) -> None:
    """Complete each row with the smallest box that has the row's direction as an axis.

    Seen along that axis, the best rectangle has a side on an edge of the hull's silhouette.
    """
    facing = np.empty(normals.shape[1], np.bool_)
    outline = np.empty((4, len(edges)))
    for row in range(len(rows)):
        x, y, z = rows[row, 0], rows[row, 1], rows[row, 2]
        ux, uy, uz = (-y, x, 0.0) if abs(z) < 0.7 else (0.0, -z, y)
        norm = np.sqrt(ux * ux + uy * uy + uz * uz)
        ux, uy, uz = ux / norm, uy / norm, uz / norm
        vx, vy, vz = y * uz - z * uy, z * ux - x * uz, x * uy - y * ux

        bottom, top = _FAR, -_FAR
        for i in range(vertices.shape[1]):
            along = vertices[0, i] * x + vertices[1, i] * y + vertices[2, i] * z
            bottom, top = min(bottom, along), max(top, along)
        height = top - bottom

        for f in range(len(facing)):
            facing[f] = normals[0, f] * x + normals[1, f] * y + normals[2, f] * z > 1e-12
        n = 0
        for e in range(len(edges)):
            first = facing[np.uint64(edges[e, 2])]
            if first != facing[np.uint64(edges[e, 3])]:
                for end in range(2):
                    i = edges[e, end if first else 1 - end]
                    px, py, pz = vertices[0, i], vertices[1, i], vertices[2, i]
                    outline[2 * end, n] = px * ux + py * uy + pz * uz
                    outline[2 * end + 1, n] = px * vx + py * vy + pz * vz
                n += 1

        rows[row, 3] = _FAR
        for e in range(n):
            du, dv = outline[2, e] - outline[0, e], outline[3, e] - outline[1, e]
            norm = np.sqrt(du * du + dv * dv)
            if norm < 1e-9 * height:
                continue
            low, high, near, far = _FAR, -_FAR, _FAR, -_FAR
            for i in range(n):
                along = outline[0, i] * du + outline[1, i] * dv
                across = outline[1, i] * du - outline[0, i] * dv
                low, high = min(low, along), max(high, along)
                near, far = min(near, across), max(far, across)
            length, width = (high - low) / norm, (far - near) / norm
            volume = length * width * height
            area = 2 * (length * width + (length + width) * height)
            cost = volume + 1e-9 * area * np.sqrt(area)  # of equal volumes, the least area wins
            if cost < rows[row, 3]:
                rows[row, 3], rows[row, 4], rows[row, 5] = cost, volume, area
