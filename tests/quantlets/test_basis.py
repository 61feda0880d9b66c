import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Lasso, LassoLars

from skradiomics.quantlets._basis import (
    ALPHA,
    _concordance,
    _denoise,
    build_basis,
    choose_elements,
    rank_elements,
)
from skradiomics.quantlets._dictionary import (
    beta_dictionary,
    empirical_quantiles,
    non_gaussian_part,
    probability_grid,
)
from skradiomics.quantlets._lasso import lasso

P = probability_grid(256)
seeds = st.integers(0, 10**6)


def mixture(seed, size=None):
    rng = np.random.default_rng(seed)
    size = size or rng.integers(2, 2000)
    values = rng.gamma(rng.uniform(0.5, 5), size=size) + 5 * (rng.random(size) < rng.random())
    return empirical_quantiles(values, P)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=600))
def test_quantiles_are_numpys_weibull(values):
    expected = np.quantile(values, P, method="weibull")
    assert_allclose(empirical_quantiles(np.array(values), P), expected, atol=1e-6)


@pytest.mark.parametrize("n_quantiles", [16, 256])
def test_the_dictionary_is_normalised_and_off_the_gaussian_pair(n_quantiles):
    gaussian, elements, gram = beta_dictionary(n_quantiles, 0)
    assert elements.shape == (2000, n_quantiles)
    assert_allclose(elements @ gaussian.T, 0, atol=1e-9)
    assert_allclose(gram.diagonal(), 1)


@pytest.mark.parametrize("shape", [(80, 30), (30, 80)])
def test_lasso_matches_coordinate_descent(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    expected = Lasso(0.02, fit_intercept=False, tol=1e-13, max_iter=10**6).fit(X, y).coef_
    assert_allclose(lasso(X.T @ X / len(y), X.T @ y / len(y), 0.02), expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_lasso_matches_least_angle_regression_on_the_dictionary(seed):
    dictionary, quantiles = beta_dictionary(256, 0), mixture(seed)
    part = non_gaussian_part(quantiles, dictionary)
    expected = LassoLars(ALPHA, fit_intercept=False).fit(dictionary.elements.T, part).coef_
    choice = choose_elements(quantiles, dictionary)
    assert_array_equal(choice.elements, np.flatnonzero(np.abs(expected) > 1e-12))
    assert_allclose(choice.weights, np.abs(expected[choice.elements]), atol=1e-5)


@given(seeds, st.sampled_from([2, 5, 30, None]), st.sampled_from([ALPHA, 1e-3]))
def test_lasso_is_optimal(seed, size, alpha):
    dictionary = beta_dictionary(256, 0)
    correlation = dictionary.elements @ non_gaussian_part(mixture(seed, size), dictionary) / 256
    coef = lasso(dictionary.gram, correlation, alpha)
    slope = correlation - dictionary.gram @ coef
    assert np.abs(slope).max() <= alpha * (1 + 1e-6)
    assert_allclose(slope[coef != 0], alpha * np.sign(coef[coef != 0]), rtol=1e-6)


def test_leave_one_out_concordance_equals_ranking_again_without_each_sample():
    dictionary = beta_dictionary(256, 0)
    quantiles = np.array([mixture(seed) for seed in range(12)])
    choices = [choose_elements(row, dictionary) for row in quantiles]
    parts = non_gaussian_part(quantiles, dictionary)
    expected = np.ones(21)
    for i, row in enumerate(quantiles):
        others = choices[:i] + choices[i + 1 :]
        ranked, _ = rank_elements(others, np.delete(parts, i, axis=0), dictionary, 20)
        counts = np.bincount(np.concatenate([choice.elements for choice in others]))
        assert counts[ranked[0]] == counts.max()
        assert (np.diff(counts[ranked]) <= 0).all()
        for k in range(21):
            design = np.vstack([dictionary.gaussian, dictionary.elements[ranked[:k]]]).T
            fitted = design @ np.linalg.lstsq(design, row)[0]
            spread = row.var() + fitted.var() + (row.mean() - fitted.mean()) ** 2
            expected[k] = min(expected[k], 2 * np.cov(row, fitted, ddof=0)[0, 1] / spread)
    _, missed = rank_elements(choices, parts, dictionary, 20)
    assert_allclose(_concordance(missed), expected, atol=1e-7)


def test_denoising_removes_noise_and_keeps_a_smooth_curve():
    curve = np.sin(5 * P)[None]
    noise = np.random.default_rng(0).normal(0, 0.1, curve.shape)
    assert np.std(_denoise(curve + noise) - curve) < 0.5 * noise.std()
    assert_allclose(_denoise(curve), curve, atol=1e-5)


def test_the_basis_is_orthonormalised_denoised_and_orthonormalised_again():
    def orthonormal(rows):
        return np.linalg.solve(np.linalg.cholesky(rows @ rows.T / 256), rows)

    dictionary, ranked = beta_dictionary(256, 0), np.arange(10)
    raw = orthonormal(np.vstack([dictionary.gaussian, dictionary.elements[ranked]]))
    denoised = raw.copy()
    for row in denoised[2:]:
        smooth, *details = pywt.wavedec(row, "sym4", mode="antireflect")
        universal = np.median(np.abs(details[-1])) / 0.6745 * np.sqrt(2 * np.log(256))
        kept = [np.sign(d) * np.maximum(np.abs(d) - universal, 0) for d in details]
        row[:] = pywt.waverec([smooth, *kept], "sym4", mode="antireflect")
    expected = orthonormal(denoised)
    np.testing.assert_allclose(build_basis(dictionary, ranked), expected, rtol=0, atol=1e-9)
    assert np.abs(expected - raw).max() > 1e-7
