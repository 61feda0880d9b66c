"""Local intensity features: the `loc` family."""

import numpy as np

from .._utils.jit import kernel

PEAK_RADIUS = (3000 / (4 * np.pi)) ** (1 / 3)  # mm, of a sphere of 1 cm³


def intensity_peaks(
    image: np.ndarray, mask: np.ndarray, spacing: np.ndarray
) -> tuple[float, float]:
    """Return the local and the global intensity peak of a mask's voxels.

    A sphere takes in every finite voxel of `image`, in the mask or not, so the image must reach
    `PEAK_RADIUS` beyond the mask wherever the scan does.
    """
    # A sphere is summed as chords along the last axis; the longer they are, the fewer.
    reach = np.minimum(PEAK_RADIUS // spacing, np.subtract(image.shape, 1)).astype(np.int64)
    order = np.argsort(reach, kind="stable")
    image, mask = image.transpose(order), np.ascontiguousarray(mask.transpose(order))
    reach, spacing = reach[order], spacing[order]

    x, y = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
    room = PEAK_RADIUS**2 - (x * spacing[0]) ** 2 - (y * spacing[1]) ** 2
    inside = room >= 0
    half = np.minimum(np.sqrt(room[inside]) // spacing[2], reach[2]).astype(np.int64)
    chords = np.column_stack([x[inside], y[inside], half])

    finite = np.isfinite(image)
    means = _sum_spheres(image if finite.all() else np.where(finite, image, 0), mask, chords)
    core = tuple(slice(r, n - r) for r, n in zip(reach, mask.shape, strict=True))
    if finite.all() and np.count_nonzero(mask[core]) == len(means):
        means /= (2 * half + 1).sum()
    else:
        means /= _sum_spheres(finite, mask, chords)
    values = image[mask]
    return means[values == values.max()].max(), means.max()


def _sum_spheres(image: np.ndarray, mask: np.ndarray, chords: np.ndarray) -> np.ndarray:
    """Return the sum of the image over the sphere round each voxel of the mask."""
    pad, depth = chords[:, 2].max(), image.shape[2]
    running = np.zeros((*image.shape[:2], depth + 2 * pad + 1))
    np.cumsum(image, axis=2, out=running[..., pad + 1 : pad + 1 + depth])
    running[..., pad + 1 + depth :] = running[..., pad + depth, None]
    sums = np.empty(np.count_nonzero(mask))
    _sum_chords(running, pad, mask, chords, sums)
    return sums


@kernel
def _sum_chords(
    running: np.ndarray, pad: int, mask: np.ndarray, chords: np.ndarray, sums: np.ndarray
) -> None:
    nx, ny, nz = mask.shape
    line = np.zeros(nz)
    voxel = 0
    for x in range(nx):
        for y in range(ny):
            start, stop = 0, nz
            while start < stop and not mask[x, y, start]:
                start += 1
            while start < stop and not mask[x, y, stop - 1]:
                stop -= 1
            if start == stop:
                continue
            for chord in range(len(chords)):
                i, j, half = x + chords[chord, 0], y + chords[chord, 1], chords[chord, 2]
                if 0 <= i < nx and 0 <= j < ny:
                    before = running[i, j, pad + start - half :]
                    through = running[i, j, pad + start + half + 1 :]
                    for z in range(stop - start):
                        line[z] += through[z] - before[z]
            for z in range(stop - start):
                if mask[x, y, start + z]:
                    sums[voxel] = line[z]
                    voxel += 1
                line[z] = 0
