import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from sksurv.util import Surv

from skradiomics.survival import CoxLikelihood, check_survival_target


@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0.1, 3, 2000]))
def test_loss_and_derivatives_equal_the_sums_over_risk_sets(seed, n, spread):
    rng = np.random.default_rng(seed)
    X, risk = rng.normal(size=(n, 3)), spread * rng.normal(size=n)
    event, time = rng.random(n) < 0.7, rng.integers(6, size=n).astype(float)
    loss, gradient, hessian = 0, -1.0 * event, np.zeros((3, 3))
    for i in np.flatnonzero(event):
        at_risk = np.where(time >= time[i], risk, -np.inf)
        loss += logsumexp(at_risk) - risk[i]
        gradient += softmax(at_risk)
        hessian += np.cov(X.T, aweights=softmax(at_risk), ddof=0)

    likelihood = CoxLikelihood(event, time)
    factor = likelihood.information_factor(risk, X.T)
    assert likelihood.loss_and_gradient(risk)[0] == pytest.approx(loss, abs=1e-9)
    assert_allclose(likelihood.loss_and_gradient(risk)[1], gradient, atol=1e-10)
    assert_allclose(factor @ factor.T, hessian, atol=1e-10)


def test_rows_are_a_sample_with_replacement():
    rng = np.random.default_rng(0)
    event, time, risk = rng.random(30) < 0.7, rng.random(30), rng.normal(size=30)
    rows = rng.integers(30, size=30)
    loss, gradient = CoxLikelihood(event, time, rows).loss_and_gradient(risk)
    copied = CoxLikelihood(event[rows], time[rows]).loss_and_gradient(risk[rows])
    assert loss == pytest.approx(copied[0])
    assert_allclose(gradient, np.bincount(rows, copied[1], 30))


def test_baseline_without_risks_is_nelson_aalen():
    event, time = np.array([0, 1, 1, 0, 1], dtype=bool), np.array([1.0, 2, 2, 2, 5])
    times, log_hazard = CoxLikelihood(event, time).log_baseline_hazard(np.zeros(5))
    assert_allclose(times, [1, 2, 5])
    assert_allclose(np.exp(log_hazard), [0, 2 / 4, 2 / 4 + 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (np.ones((3, 2)), "structured array"),
        (np.array([(1.0, True)], dtype="f8,?"), "first field of y must be boolean"),
        (np.array([(True, 1), (True, np.nan), (False, -1)], dtype="?,f8"), "rows 1, 2"),
        (Surv.from_arrays([False, False], [1, 2]), "All 2 samples are censored"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        check_survival_target(y)
