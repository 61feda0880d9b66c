import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skradiomics import DeltaFeatures
from skradiomics.feature_selection import (
    ImportanceSelector,
    UnivariateCoxSelector,
    olden_importance,
)
from skradiomics.model_selection import StratifiedSurvivalKFold
from skradiomics.survival import HorizonClassifier
from tests.survival.cohorts import simulate


def test_the_delta_paper_is_one_pipeline_under_a_search():
    change, y = simulate(240, 30, coef=[1.5, -1.5, 1.5])
    pre = pd.DataFrame(np.random.default_rng(1).uniform(1, 9, change.shape), columns=change.columns)
    X = pre.add_prefix("pre__").join((pre * (1 + change / 10)).add_prefix("post__"))
    model = make_pipeline(
        DeltaFeatures(),
        StandardScaler(),
        UnivariateCoxSelector(),
        HorizonClassifier(make_pipeline(ImportanceSelector(n_estimators=20), SVC()), horizon=365),
    ).set_output(transform="pandas")
    grid = {
        "horizonclassifier__estimator__importanceselector__method": [
            "permutation",
            "ablation",
            "l1",
        ],
        "horizonclassifier__estimator__importanceselector__n_features": [1, 3],
    }
    search = GridSearchCV(model, grid, cv=StratifiedSurvivalKFold(3)).fit(X, y)
    assert search.best_score_ > 0.85
    kept = search.best_estimator_[-1].estimator_[0].get_feature_names_out()
    assert kept.tolist() == ["delta_post__x0", "delta_post__x1", "delta_post__x2"]


def test_a_patients_rows_leave_the_bag_together():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(30), 6)
    y = patients % 2
    X = pd.DataFrame({"fingerprint": rng.random(30)[patients], "real": rng.normal(1.5 * y)})
    selector = ImportanceSelector(n_features=1)
    assert selector.fit(X, y).get_feature_names_out() == ["fingerprint"]
    assert selector.fit(X, y, groups=patients).get_feature_names_out() == ["real"]
    assert selector.fit(X.set_axis(patients), y).get_feature_names_out() == ["real"]


def test_l1_importance_is_the_weight_on_standardised_columns():
    X, y = simulate(200)
    model = LogisticRegression(C=0.2, l1_ratio=1, solver="saga", tol=1e-8, random_state=0)
    weights = make_pipeline(StandardScaler(), model).fit(X, y["time"] < 300)[-1].coef_[0]
    selector = ImportanceSelector("l1", C=0.2).fit(X * 10.0 ** np.arange(6), y["time"] < 300)
    np.testing.assert_allclose(selector.importances_, np.abs(weights), atol=2e-3)


def test_when_every_weight_is_zero_the_correlation_decides():
    X, y = simulate(200, coef=[0, 0, 0, 1, 1])
    selector = ImportanceSelector("l1", C=1e-6, n_features=2).fit(X, y["time"] < 300)
    assert not selector.importances_.any()
    assert selector.get_support(True).tolist() == [3, 4]


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_olden_importance_of_a_linear_network_is_its_slope(n_outputs):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(80, 4)), rng.normal(size=(n_outputs, 4)).squeeze()
    network = MLPRegressor(
        hidden_layer_sizes=(5, 3), activation="identity", solver="lbfgs", random_state=0
    )
    np.testing.assert_allclose(olden_importance(network.fit(X, X @ slopes.T)), slopes, atol=1e-2)


def test_olden_importance_in_rfecv_with_a_pipeline():
    X, _ = simulate(150)
    y = X["x1"] > X["x4"]
    network = MLPClassifier((4,), "tanh", solver="lbfgs", alpha=1, max_iter=2000, random_state=0)
    model = make_pipeline(StandardScaler(), network)
    search = RFECV(model, cv=3, scoring="roc_auc", importance_getter=olden_importance)
    assert search.fit(X * 10.0 ** np.arange(6), y).get_feature_names_out().tolist() == ["x1", "x4"]
    with pytest.raises(ValueError, match="turns 6 columns into 2"):
        olden_importance(make_pipeline(PCA(2), network).fit(X, y))
    with pytest.raises(ValueError, match="fitted MLPClassifier"):
        olden_importance(SVC().fit(X, y))
