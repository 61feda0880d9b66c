"""The grid of probabilities, empirical quantile functions and the Beta dictionary.

Functions on the grid are rows, and the inner product of two is the mean of their product.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

N_ELEMENTS = 2000
SHAPE_RANGE = (0.1, 1000.0)


class Dictionary(NamedTuple):
    """The candidates for a basis."""

    gaussian: np.ndarray  # (2, n_quantiles): the constant and the normal quantile function
    elements: np.ndarray  # (n_elements, n_quantiles): unit norm, orthogonal to `gaussian`
    gram: np.ndarray  # (n_elements, n_elements)


def probability_grid(n_quantiles: int) -> np.ndarray:
    """Return equally spaced probabilities from δ to 1 - δ, where δ = 1 / (n_quantiles + 1)."""
    return np.arange(1, n_quantiles + 1) / (n_quantiles + 1)


def empirical_quantiles(values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return NumPy's "weibull" quantiles, by one sort in place of a selection for each."""
    n = len(values)
    return np.interp(probabilities * (n + 1), np.arange(1.0, n + 1), np.sort(values))


@lru_cache(maxsize=2)
def beta_dictionary(n_quantiles: int, seed: int) -> Dictionary:
    """Draw Beta distribution functions, project them off the Gaussian pair and normalise them."""
    p = probability_grid(n_quantiles)
    normal = ndtri(p) - ndtri(p).mean()
    normal /= normal.std()
    low, high = np.log(SHAPE_RANGE)
    a, b = np.exp(np.random.default_rng(seed).uniform(low, high, (2, 2 * N_ELEMENTS, 1)))
    # A distribution that lies beyond the grid's ends is flat on it.
    seen = np.flatnonzero(betainc(a, b, p[-1]) - betainc(a, b, p[0]) > 0.05)[:N_ELEMENTS]
    elements = betainc(a[seen], b[seen], p)
    elements -= elements.mean(axis=1, keepdims=True)
    elements -= (elements * normal).mean(axis=1, keepdims=True) * normal
    elements /= elements.std(axis=1, keepdims=True)
    gram = elements @ elements.T
    gram /= n_quantiles
    return Dictionary(np.array([np.ones(n_quantiles), normal]), elements, gram)


def non_gaussian_part(quantiles: np.ndarray, dictionary: Dictionary) -> np.ndarray:
    """Standardise quantile functions and project them off the Gaussian pair; constants give 0."""
    size = np.abs(quantiles).max(axis=-1, keepdims=True)
    part = quantiles / np.where(size > 0, size, 1)
    part -= part.mean(axis=-1, keepdims=True)
    spread = part.std(axis=-1, keepdims=True)
    part /= np.where(spread > 1e-13, spread, np.inf)
    normal = dictionary.gaussian[1]
    return part - (part * normal).mean(axis=-1, keepdims=True) * normal
