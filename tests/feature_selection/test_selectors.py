"""What holds for every selector that looks at the target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skradiomics.feature_selection import (
    BorutaSelector,
    CFSSelector,
    CorrelationFilter,
    ImportanceSelector,
    StepwiseSelector,
    UnivariateCoxSelector,
)
from skradiomics.model_selection import StratifiedSurvivalKFold
from skradiomics.survival import HorizonClassifier
from tests.survival.cohorts import simulate

FOR_BOTH = [
    BorutaSelector(n_estimators=15, max_iter=10),
    CFSSelector(),
    CFSSelector("greedy"),
    CFSSelector("genetic"),
    ImportanceSelector(n_estimators=30),
    ImportanceSelector("ablation", n_estimators=1),
    ImportanceSelector("l1"),
    StepwiseSelector(criterion="bic"),
    StepwiseSelector("both", criterion="bic"),
]
FOR_SURVIVAL = [*FOR_BOTH, UnivariateCoxSelector(0.01, correction="fdr")]
CASES = [(s, "labels") for s in FOR_BOTH] + [(s, "survival") for s in FOR_SURVIVAL]


def as_kind(y, kind):
    return y if kind == "survival" else np.where(y["time"] < np.median(y["time"]), "early", "late")


@pytest.mark.parametrize(
    ("selector", "kind"),
    CASES + [(StepwiseSelector("backward", criterion="bic"), k) for k in ("labels", "survival")],
    ids=repr,
)
def test_planted_columns_are_recovered_among_constants_and_copies(selector, kind):
    X, y = simulate(400, 12, coef=[0, 1.2, 0, 0, -1.2, 0, 0, 1.2])
    X = X * 10.0 ** np.arange(-6, 6)
    X.insert(0, "constant", 0.1)
    X["copy"] = X["x1"]
    kept = clone(selector).fit_transform(X, as_kind(y, kind))
    copies = ["copy"] * isinstance(selector, UnivariateCoxSelector)
    pd.testing.assert_frame_equal(kept, X[["x1", "x4", "x7", *copies]])


@pytest.mark.parametrize("selector", FOR_BOTH, ids=repr)
def test_three_classes(selector):
    X, _ = simulate(300, 8)
    y = np.argmax(X[["x2", "x3", "x6"]], axis=1)
    assert clone(selector).fit(X, y).get_support(indices=True).tolist() == [2, 3, 6]


@pytest.mark.parametrize(
    ("selector", "kind"), [*CASES, (CorrelationFilter(0.3, prefer="target"), "labels")], ids=repr
)
def test_noise_with_more_columns_than_patients_scores_at_chance(selector, kind):
    scores = []
    for seed in range(3):
        X, y = simulate(60, 70, coef=[0], seed=seed)
        last = HorizonClassifier(GaussianNB(), horizon=250) if kind == "survival" else GaussianNB()
        scores += list(
            cross_val_score(
                make_pipeline(selector, last),
                X,
                as_kind(y, kind),
                cv=list(StratifiedSurvivalKFold(2).split(X, y)),
                scoring="roc_auc" if kind == "labels" else None,
                error_score="raise",
            )
        )
    assert np.mean(scores) == pytest.approx(0.5, abs=0.13)  # three standard errors


@pytest.mark.parametrize(("selector", "kind"), [*CASES, (CorrelationFilter(), "labels")], ids=repr)
def test_a_table_of_constants_still_gives_a_column(selector, kind):
    _, y = simulate(20)
    assert clone(selector).fit_transform(np.full((20, 3), 0.1), as_kind(y, kind)).shape == (20, 1)


def test_gaps_text_and_bad_targets_are_named():
    X, y = simulate()
    gappy, selector = X.assign(x3=X["x3"].where(X.index > 1)), CFSSelector()
    with pytest.raises(ValueError, match=r"x3 \(2 of 120 rows\).*SimpleImputer"):
        selector.fit(gappy, y)
    with pytest.raises(ValueError, match=r"x3 \(2 of 120 rows\)"):
        selector.fit(X, y).transform(gappy)
    with pytest.raises(ValueError, match=r"something else: site.*ColumnTransformer"):
        selector.fit(X.assign(site="a"), y)
    with pytest.raises(ValueError, match="class labels, or a survival target"):
        selector.fit(X, y["time"])
    with pytest.raises(ValueError, match="one class"):
        selector.fit(X, np.ones(len(X)))
