import numpy as np
import pytest
import sklearn
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sksurv.util import Surv

from skradiomics.survival import HorizonClassifier, status_at
from tests.survival.cohorts import simulate

X, y = simulate()
KNOWN = y["event"] | (y["time"] >= 365)
DIED = y["time"][KNOWN] <= 365


def test_status_at_the_horizon_itself():
    target = Surv.from_arrays([True, False, False, True], [5, 5, 4.9, 5.1])
    had_event, known = status_at(target, 5)
    assert had_event.tolist() == [True, False, False, False]
    assert known.tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), make_sampling_pipeline(SMOTE(random_state=0), LogisticRegression())],
)
def test_the_censored_are_left_out_of_fitting_and_scoring(classifier):
    model = HorizonClassifier(classifier, horizon=365).fit(X, y)
    expected = clone(classifier).fit(X[KNOWN], DIED).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    np.testing.assert_allclose(model.predict(X), expected[:, 1])
    assert model.score(X, y) == roc_auc_score(DIED, expected[KNOWN, 1])
    assert model.n_left_out_ == np.sum(~KNOWN) > 0
    assert not is_classifier(model)


def test_a_classifier_without_probabilities_gives_its_decision_values():
    model = HorizonClassifier(SVC()).fit(X, y)
    np.testing.assert_allclose(model.predict(X), SVC().fit(X[KNOWN], DIED).decision_function(X))
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_an_inner_search_without_the_censored_rows(routing):
    groups = np.arange(len(X)) // 3
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, cv=GroupKFold(3))
    expected = clone(search).fit(X[KNOWN], DIED, groups=groups[KNOWN]).best_score_
    model = make_pipeline("passthrough", HorizonClassifier(search))
    with sklearn.config_context(enable_metadata_routing=routing):
        model.fit(X, y, **{"groups" if routing else "horizonclassifier__groups": groups})
        assert model.score(X, y) > 0.7
    assert model[-1].estimator_.best_score_ == expected


def test_refusals():
    with pytest.raises(ValueError, match=r"horizon=1e\+06 leaves one class.*unit of the times"):
        HorizonClassifier(horizon=1e6).fit(X, y)
    with pytest.raises(ValueError, match="predict_proba or decision_function"):
        HorizonClassifier(make_pipeline(StandardScaler(), LinearRegression())).fit(X, y)
    with pytest.raises(ValueError, match=r"Surv\.from_arrays"):
        HorizonClassifier().fit(X, y["event"])
