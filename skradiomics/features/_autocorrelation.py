"""Moran's I and Geary's C over all pairs of voxels, weighted by inverse distance."""

import numpy as np
from scipy import fft

from .._jit import kernel

# What one voxel of the bounding box costs the FFT, in pairs of the direct sum.
_PAIRS_PER_VOXEL = 60


def moran_and_geary(
    values: np.ndarray, mask: np.ndarray, spacing: np.ndarray
) -> tuple[float, float]:
    """Return both measures, exactly, for the `values` of the voxels of a 3D mask in C order."""
    n = len(values)
    if values.min() == values.max():
        return np.nan, np.nan
    scores = (values - values.mean()) / values.std()
    if n * n / 2 < _PAIRS_PER_VOXEL * mask.size:
        x, y, z = (index * step for index, step in zip(mask.nonzero(), spacing, strict=True))
        weight, products, squares = _sum_pairs(x, y, z, scores)
    else:
        weight, products, squares = _sum_spectra(scores, mask, spacing)
    return products / weight, (n - 1) / n * (squares - products) / weight


@kernel(fastmath=True)
def _sum_pairs(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, scores: np.ndarray
) -> tuple[float, float, float]:
    """Return the sums over ordered pairs (i, j) of w, w s_i s_j and w s_i²."""
    weight = products = squares = 0.0
    for i in range(len(scores)):
        for j in range(i):
            w = 1 / np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
            weight += w
            products += w * scores[i] * scores[j]
            squares += w * (scores[i] ** 2 + scores[j] ** 2)
    return 2 * weight, 2 * products, squares


def _sum_spectra(scores: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Return the same three sums by Parseval's theorem, on a grid doubled so that nothing wraps."""
    fields = np.zeros((3, *mask.shape))
    for field, values in zip(fields, (1.0, scores, scores**2), strict=True):
        field[mask] = values
    # The longest axis goes first, which makes the planes below small enough for the CPU's cache.
    order = np.argsort(mask.shape)[::-1]
    fields, spacing = fields.transpose(0, *(order + 1)), spacing[order]

    # The weights are even along every axis: their spectrum is the cosine transform of one octant.
    halves = [fft.next_fast_len(n - 1, real=True) if n > 1 else 0 for n in fields.shape[1:]]
    x, y, z = np.ix_(*(np.arange(n + 1) * step for n, step in zip(halves, spacing, strict=True)))
    distances = np.sqrt(x**2 + y**2 + z**2)
    distances[0, 0, 0] = np.inf
    weights = fft.dctn(1 / distances, type=1, axes=np.flatnonzero(halves).tolist())
    weights[1:-1] *= 2  # for the half of the spectrum that a real transform leaves out

    nx, ny, nz = (max(2 * n, 1) for n in halves)
    fields = fft.rfft(fields, nx, axis=1)
    sums = np.zeros(3)
    n_planes = max(1, 2**14 // (ny * nz))
    for start in range(0, len(weights), n_planes):
        planes = slice(start, start + n_planes)
        spectra = fft.fft(fft.fft(fields[:, planes], ny, axis=2), nz, axis=3, overwrite_x=True)
        sums += _weigh_spectra(spectra, weights[planes])
    return sums / (nx * ny * nz)


@kernel(fastmath=True)
def _weigh_spectra(spectra: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    _, nx, ny, nz = spectra.shape
    weight = products = squares = 0.0
    for x in range(nx):
        for y in range(ny):
            for z in range(nz):
                w = weights[x, min(y, ny - y), min(z, nz - z)]
                mask, score, square = spectra[0, x, y, z], spectra[1, x, y, z], spectra[2, x, y, z]
                weight += w * (mask.real * mask.real + mask.imag * mask.imag)
                products += w * (score.real * score.real + score.imag * score.imag)
                squares += w * (square.real * mask.real + square.imag * mask.imag)
    return weight, products, squares
