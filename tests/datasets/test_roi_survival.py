import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sksurv.metrics import concordance_index_censored

from skradiomics.datasets import make_roi_survival
from skradiomics.triangulation import BernsteinTransformer


def test_outcomes_follow_the_papers_weibull_model():
    X, y, truth = make_roi_survival(4000, return_truth=True, random_state=0)
    assert_allclose(np.tensordot(X, truth.coef_image), truth.risk)
    assert truth.risk.std() == pytest.approx(2)
    assert y["event"].mean() == pytest.approx(0.7, abs=0.02)
    assert y["time"].max() == 15
    expected_events = np.sum((0.16 * y["time"]) ** 2 * np.exp(truth.risk))
    assert y["event"].sum() == pytest.approx(expected_events, rel=0.05)
    concordance = concordance_index_censored(y["event"], y["time"], truth.risk)[0]
    assert concordance == pytest.approx(0.83, abs=0.015)


@pytest.mark.parametrize(
    ("n_triangles", "active", "count"), [(80, 0.025, 2), (144, 0.025, 3), (144, 0.1, 14)]
)
def test_the_patch_is_in_one_piece_at_the_edge(n_triangles, active, count):
    X, _, truth = make_roi_survival(
        5, n_triangles=n_triangles, active=active, return_truth=True, random_state=1
    )
    assert (len(truth.mesh.triangles), len(truth.triangles)) == (n_triangles, count)
    assert truth.mask.sum() == 921
    assert_array_equal(X.any(axis=0), truth.mask)
    assert_array_equal(truth.coef_image != 0, truth.roi)
    assert ndimage.label(truth.roi, np.ones((3, 3)))[1] == 1
    assert (ndimage.binary_dilation(truth.roi) & ~truth.mask).any()


def test_images_have_the_correlations_and_the_noise_asked_for():
    options = {"n_triangles": 4, "rho_within": 0.8, "rho_between": 0.1, "random_state": 0}
    X, _, truth = make_roi_survival(3000, return_truth=True, **options)
    splines = BernsteinTransformer(truth.mask, mesh=truth.mesh).fit(X)
    basis = np.array([splines.spline_image(row)[truth.mask] for row in np.eye(24)])
    coef = np.linalg.lstsq(basis.T, X[:, truth.mask].T)[0]
    expected = 0.1 + 0.7 * np.kron(np.eye(4), np.ones((6, 6))) + 0.2 * np.eye(24)
    assert_allclose(np.cov(coef), expected, atol=0.08)

    error = make_roi_survival(3000, noise=0.2, **options)[0] - X
    assert error[:, truth.mask].std() == pytest.approx(0.2, rel=0.01)
    assert not error[:, ~truth.mask].any()


def test_impossible_correlations_are_refused():
    with pytest.raises(ValueError, match="rho_between"):
        make_roi_survival(rho_within=0.1, rho_between=0.5)
