import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.metrics import as_integrated_brier_score_scorer, concordance_index_censored
from sksurv.util import Surv

from skradiomics.survival import GroupLassoCox, survival_folds


def outcome(rng, risk):
    """Draw censored times with many ties."""
    onset, censoring = rng.exponential(np.exp(-risk)), rng.exponential(3, len(risk))
    return Surv.from_arrays(onset < censoring, np.ceil(20 * np.minimum(onset, censoring)))


def problem(n=120, p=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, outcome(rng, X[:, 0] - X[:, 1])


def risk_sets(risk, y):
    return np.where(y["time"] >= y["time"][y["event"], None], risk, -np.inf)


def deviance(risk, y):
    return 2 * np.sum(logsumexp(risk_sets(risk, y), axis=1) - risk[y["event"]])


def violation(X, y, groups, alpha, coef, standardize=True, weights=None):
    scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1) if standardize else 1
    residual = softmax(risk_sets(X @ coef, y), axis=1).sum(axis=0) - y["event"]
    gradient, coef = residual @ (X - X.mean(axis=0)) / scale / len(X), coef * scale
    distances = []
    for group in np.unique(groups):
        part = groups == group
        limit = alpha * np.sqrt(part.sum()) * (group >= 0) * (weights[group] if weights else 1)
        if norm := np.linalg.norm(coef[part]):
            distances.append(np.linalg.norm(gradient[part] + limit * coef[part] / norm))
        else:
            distances.append(np.linalg.norm(gradient[part]) - limit)
    return max(distances)


def test_matches_the_reference_solutions(data):
    table = pd.read_csv(data / "group_lasso_cox" / "problem.csv")
    solutions = pd.read_csv(data / "group_lasso_cox" / "solutions.csv")
    X, y = table.drop(columns=["time", "event"]), Surv.from_dataframe("event", "time", table)
    model = GroupLassoCox([-1, -1, *np.repeat(range(20), 6)], standardize=False)
    for _, row in solutions.iterrows():
        model.set_params(alpha=row["lambda"]).fit(X, y)
        assert_allclose(model.coef_, row[X.columns], atol=1e-5)
        assert len(model.selected_groups_) == row["active_groups"]
        assert model.criterion_path_[-1] / 600 == pytest.approx(row["loss"], abs=1e-6)
    assert model.alphas_[0] == pytest.approx(0.341130478728, abs=1e-6)
    assert_allclose(model.coef_path_[0], [0.3915967849, -0.5415800589, *[0] * 120], atol=1e-5)
    assert set(model.entry_order_[:4]) == {2, 3, 11, 17}

    model.set_params(alpha="cv", alphas=solutions["lambda"][::-1]).fit(X, y)
    assert_allclose(model.coef_path_, solutions[X.columns], atol=1e-5)


@given(
    st.integers(0, 10**6),
    st.sampled_from([(25, 90), (60, 20), (40, 150)]),
    st.sampled_from([0, 1, 100]),
    st.sampled_from([2, 12, 200]),
    st.booleans(),
)
def test_every_solution_is_optimal(seed, shape, shared, n_groups, standardize):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + shared * rng.normal(size=(shape[0], 1))
    X = X / X.std(axis=0)
    y = outcome(rng, X[:, 0] + X[:, 5])
    X = X * rng.lognormal(size=shape[1]) + 10
    X[:, 1], X[:, 2], X[:, 3], X[:, 6] = X[:, 0], 0.1, X[:, 5], X[:, 5]
    groups = 3 * rng.integers(n_groups, size=shape[1])
    groups[:3] = -1
    model = GroupLassoCox(groups, alpha=0.002, standardize=standardize).fit(X, y)
    assert model.coef_[2] == 0
    for alpha, coef in zip(model.alphas_[::-9], model.coef_path_[::-9], strict=True):
        assert violation(X, y, groups, alpha, coef, standardize) < 2e-6


@pytest.mark.parametrize("seed", range(3))
def test_a_large_table_with_covariates_starts_where_the_first_group_enters(seed):
    X, y = problem(500, 603, seed)  # large enough for gradients to be bounded, not computed
    groups = np.append([-1] * 3, np.arange(600) // 3)
    model = GroupLassoCox(groups, alpha=0.04).fit(X, y)
    largest, start = model.alphas_[0], model.coef_path_[0]
    assert violation(X, y, groups, largest, start) < 2e-6
    assert violation(X, y, groups, 0.999 * largest, start) > 2e-6


def test_real_radiomics_features(data):
    table = pd.read_csv(data / "lung1_survival" / "features.csv.gz")
    X = table.loc[:, "original_shape_Elongation":].to_numpy()
    y, groups = Surv.from_arrays(table["event"], table["time_days"]), np.arange(X.shape[1]) // 4
    model = GroupLassoCox(groups, alpha=0.002).fit(X, y)
    assert violation(X, y, groups, 0.002, model.coef_) < 2e-6


def test_without_groups_it_is_the_lasso():
    X, y = problem()
    peer = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=[0.05], tol=1e-14).fit(X, y)
    model = GroupLassoCox(alpha=0.05, standardize=False).fit(X, y)
    assert_allclose(model.coef_, peer.coef_[:, 0], atol=1e-4)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"groups": [-1] * 4}])
def test_without_a_penalty_it_predicts_as_scikit_survival(options):
    X, y = problem(p=4)
    model, peer = GroupLassoCox(tol=1e-10, **options).fit(X, y), CoxPHSurvivalAnalysis().fit(X, y)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-7)
    assert model.score(X, y) == pytest.approx(peer.score(X, y))
    assert_array_equal(model.unique_times_, peer.unique_times_)
    for method, start in {
        "predict_survival_function": 1,
        "predict_cumulative_hazard_function": 0,
    }.items():
        ours, theirs = getattr(model, method), getattr(peer, method)
        assert_allclose(ours(X, return_array=True), theirs(X, return_array=True), rtol=1e-5)
        assert_allclose(ours(X)[3]([1, 7.5]), theirs(X)[3]([1, 7.5]), rtol=1e-6)
        assert ours(X)[3](0.5) == start


def test_units_and_offsets_of_columns_do_not_matter():
    X, y = problem()
    moved = (X + 1e4) * np.geomspace(1e-9, 1e9, 12)
    model = GroupLassoCox(np.arange(12) // 3 - 1, alpha=0.03)
    curves = model.fit(X, y).predict_survival_function(X, return_array=True)
    assert_allclose(model.fit(moved, y).predict_survival_function(moved, True), curves, atol=1e-6)


def test_tiny_unstandardised_columns_are_still_solved():
    X, y = problem()
    tiny = GroupLassoCox(alpha=0.05e-8, standardize=False).fit(1e-8 * X, y)
    plain = GroupLassoCox(alpha=0.05, standardize=False).fit(X, y)
    assert_allclose(1e-8 * tiny.coef_, plain.coef_, atol=1e-5)


def test_cross_validation_is_the_partial_likelihood_of_left_out_rows():
    X, y = problem()
    alphas, groups = [0.2, 0.05, 0.002], np.arange(12) // 2
    options = {"groups": groups, "standardize": False}
    model = GroupLassoCox(alphas=alphas, cv=KFold(3), **options).fit(X, y)
    expected = np.zeros(3)
    for train, _ in KFold(3).split(X):
        for k, alpha in enumerate(alphas):
            risk = GroupLassoCox(alpha=alpha, **options).fit(X[train], y[train]).predict(X)
            expected[k] += deviance(risk, y) - deviance(risk[train], y[train])
    assert_allclose(model.criterion_path_, expected, rtol=1e-5)
    assert model.alpha_ == alphas[expected.argmin()]
    assert_array_equal(model.coef_, model.coef_path_[expected.argmin()])


@pytest.mark.parametrize("rule", ["aic", "bic"])
def test_information_criteria(rule):
    X, y = problem()
    model = GroupLassoCox(np.arange(12) // 2, alpha=rule).fit(X, y)
    cost = 2 if rule == "aic" else np.log(y["event"].sum())
    expected = [deviance(X @ coef, y) + cost * np.count_nonzero(coef) for coef in model.coef_path_]
    assert_allclose(model.criterion_path_, expected)
    assert model.alpha_ == model.alphas_[np.argmin(expected)]
    assert 0 in model.selected_groups_


@pytest.mark.parametrize("rule", ["cv", "aic", "bic"])
def test_more_columns_than_patients_ends_the_path_before_it_saturates(rule):
    X, y = problem(80, 300)
    model = GroupLassoCox(np.arange(300) // 2, alpha=rule).fit(X, y)
    assert len(model.alphas_) < 50
    assert model.entry_order_[0] == 0
    assert 1 <= len(model.selected_groups_) < 20


def test_the_adaptive_stage_solves_the_reweighted_problem():
    X, y = problem()
    groups = np.arange(12) // 2
    first = GroupLassoCox(groups, alpha=0.03).fit(X, y)
    norms = np.linalg.norm((first.coef_ * X.std(axis=0)).reshape(6, 2), axis=1)
    weights = [norms[norms > 0].mean() / norm if norm else np.inf for norm in norms]
    second = GroupLassoCox(groups, alpha=0.03, adaptive=True).fit(X, y)
    assert violation(X, y, groups, 0.03, second.coef_, weights=weights) < 1e-5
    assert set(second.selected_groups_) < set(first.selected_groups_)
    assert_array_equal(second.entry_order_, first.entry_order_)


def test_the_adaptive_stage_does_not_validate_its_own_noise():
    gains = []
    for seed in range(4):
        X, y = problem(100, 60, seed)
        model = GroupLassoCox(adaptive=True, cv=5, alphas=[10, 0.08]).fit(X[:, 2:], y)
        gains.append(model.criterion_path_[0] - model.criterion_path_[1])
        model = GroupLassoCox(adaptive=True, cv=5).fit(X, y)
        assert {0, 1} <= set(model.selected_groups_)
        assert len(model.selected_groups_) <= 6
    assert np.mean(gains) <= 1


def test_copies_of_a_patient_stay_in_one_fold():
    X, y = problem(40, 60)
    patient = np.repeat(range(40), 3)
    X, y = X[patient, 2:], y[patient]
    alphas = [1, 0.02]
    assert GroupLassoCox(alphas=alphas).fit(X, y, groups=range(120)).alpha_ == 0.02
    assert GroupLassoCox(alphas=alphas).fit(X, y).alpha_ == 1
    assert GroupLassoCox(alphas=alphas).fit(X, y, groups=patient).alpha_ == 1
    assert GroupLassoCox(alphas=alphas).fit(pd.DataFrame(X, patient), y).alpha_ == 1
    assert GroupLassoCox(alphas=alphas, cv=GroupKFold()).fit(X, y, groups=patient).alpha_ == 1


def test_few_events():
    X, y = problem(40)
    y["event"] = np.arange(40) < 2
    assert np.isfinite(GroupLassoCox(adaptive=True).fit(X, y).predict(X)).all()
    with pytest.raises(ValueError, match="events among the training rows"):
        GroupLassoCox(cv=KFold(2)).fit(X, y)
    with pytest.raises(ValueError, match="12 unpenalised columns cannot be estimated from 2"):
        GroupLassoCox([-1] * 12).fit(X, y)
    y["event"][0] = False
    with pytest.raises(ValueError, match="Give alpha as a number"):
        GroupLassoCox().fit(X, y)


def test_constant_columns_give_the_null_model():
    _, y = problem()
    model = GroupLassoCox([-1, 0, 0], adaptive=True).fit(np.full((120, 3), 0.1), y)
    assert not model.coef_.any()
    assert model.entry_order_.size == 0


def test_a_separating_covariate_gives_finite_curves():
    X, y = problem(40, 3)
    y["time"] = X[:, 0].argsort().argsort()
    model = GroupLassoCox([-1, 0, 1], alpha=0.1).fit(X, y)
    assert model.score(X, y) == 1
    assert np.isfinite(model.predict_cumulative_hazard_function(X, return_array=True)).all()


def test_score_weighs_pairs():
    X, y = problem()
    model = GroupLassoCox(alpha=0.1).fit(X, y)
    X, weight = X.round(), np.arange(120) % 3
    rows = np.repeat(range(120), weight)
    expected = concordance_index_censored(y["event"][rows], y["time"][rows], model.predict(X[rows]))
    assert model.score(X, y, sample_weight=weight) == pytest.approx(expected[0])
    with pytest.warns(UndefinedMetricWarning, match="undefined"):
        assert model.score(X[~y["event"]], y[~y["event"]]) == 0.5


def test_searches():
    X, y = problem()
    folds, patient = survival_folds(y["event"], 3, random_state=0), np.arange(120) // 2
    brier = as_integrated_brier_score_scorer(GroupLassoCox(), times=[2, 5, 10])
    assert GridSearchCV(brier, {"estimator__alpha": [9, 0.05]}, cv=folds).fit(X, y).best_index_ == 1
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), GroupLassoCox(cv=3).set_fit_request(groups=True))
        search = GridSearchCV(model, {"grouplassocox__alpha": [9, "cv"]}, cv=GroupKFold(3))
        assert search.fit(X, y, groups=patient).best_index_ == 1


def test_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GroupLassoCox(alpha=0.01, max_iter=1).fit(*problem())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "one id for each column"),
        ({"groups": [-2] * 12}, "whole numbers"),
        ({"groups": ["a"] * 12}, "whole numbers"),
        ({"alpha": "auto"}, "alpha must be one of"),
        ({"alpha": -1}, "alpha must be"),
        ({"alphas": 100}, "list of penalties"),
        ({"alphas": [1, np.nan]}, "Each of alphas"),
        ({"cv": 1}, "cv must be"),
        ({"adaptive": "yes"}, "adaptive must be"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        GroupLassoCox(**options).fit(*problem())
