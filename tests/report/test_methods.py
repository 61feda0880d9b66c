"""Each sentence of the methods follows what was run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sksurv.util import Surv

from skradiomics.model_selection import compare
from skradiomics.plotting import out_of_fold
from skradiomics.report import comparison_report
from skradiomics.report._methods import methods
from skradiomics.survival import GroupLassoCox, HorizonClassifier

RNG, ROWS = np.random.default_rng(0), np.arange(60)
Y = ROWS // 2 % 2
X = pd.DataFrame(RNG.normal(size=(60, 2)) + Y[:, None], columns=["a", "b"])
SURVIVAL = Surv.from_arrays(ROWS % 4 > 0, RNG.permutation(60) + 1)
USUAL = {"estimators": {"m": GaussianNB()}, "X": X, "y": Y, "cv": 3, "n_repeats": 2}
THREE = {"estimators": dict.fromkeys("abc", GaussianNB())}
NUMBERS = {"estimators": {"m": Ridge()}, "y": X["a"] + ROWS / 60}
COX = {"estimators": {"m": GroupLassoCox(alpha=0)}, "y": SURVIVAL}
ONE_SPLIT = {"cv": [(ROWS[:40], ROWS[40:])]}
SITES = {"site": ROWS // 20}


def text(**changes):
    result = compare(**USUAL | changes)
    return " ".join(methods(result, out_of_fold(result).drop_duplicates("row")))


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        ({"groups": ROWS // 2}, "had 60 patients.", "had 30 patients with 60 rows."),
        ({"groups": ROWS // 2}, "each row counted as a patient", "linked by the given groups"),
        ({"X": X.set_axis(ROWS // 2)}, "Of these,", "linked by the index were never split"),
        ({"groups": ROWS // 20}, "each patient's influence", "60 patients in 3 groups"),
        ({"y": ROWS < 20}, "30 were of class “1”", "20 were of class “True”"),
        ({"pos_label": 0}, "positive class was “1”", "positive class was “0”"),
        (COX, "of class", "45 had an event"),
        (COX | {"estimators": {"m": HorizonClassifier(horizon=30)}}, "AUC in", "for censoring"),
        (NUMBERS, "Wilson's", "the outcome's mean was"),
        (NUMBERS, "the mean over 6 test sets", "logarithm of the unexplained share"),
        (THREE, "The model was", "Holm's method for 3 pairs"),
        (THREE, None, "data fission"),
        ({"scoring": "neg_log_loss"}, "by AUC", "logarithm of the error"),
        ({"scoring": "matthews_corrcoef"}, "influence", "Nadeau and Bengio"),
        ({"scoring": "matthews_corrcoef"} | ONE_SPLIT, "influence", "stratified parts"),
        ({"cv": KFold(4)}, "stratified 3-fold cross-validation, 2 times", "4 splits of KFold"),
        ({"cv": LeaveOneOut()}, "mean over", "rebalanced leave-one-out"),
        ({"cv": LeaveOneOut()}, None, "any value up to 0.5"),
        (ONE_SPLIT, "To allow for training", "taken as given"),
        (ONE_SPLIT, "Of these", "20 rows that were ever tested"),
        ({"n_repeats": 1}, "at most doubled", "V was doubled"),
        ({"interval": "nested"}, "heuristic", "Bates, Hastie and Tibshirani"),
        (
            {"estimators": {"m": GridSearchCV(GaussianNB(), {"priors": [None]})}},
            "below was",
            "tuning",
        ),
        (SITES, None, "“site” was a logistic model of an indicator of each site"),
        (SITES, None, "The score within sites"),
        (SITES | COX, None, "was a Cox model"),
        (SITES | NUMBERS, None, "was a linear model"),
        (SITES | {"cv": None}, "3-fold", "weighted by their numbers of patients"),
        (SITES | {"cv": None}, None, "not for other sites"),
        ({"X": X.assign(volume=ROWS + 1)}, None, "the logarithm of the column volume"),
        ({"confidence": 0.9}, "95% intervals", "90% intervals"),
        ({"n_permutations": 1}, None, "1 permutation of the outcomes between patients."),
        (SITES | {"n_permutations": 2}, None, "between patients of one site"),
        (NUMBERS, None, "Steps without a seed"),
        ({"refit": True}, None, "then fitted on all rows"),
    ],
)
def test_a_sentence_changes_with_its_fact(change, before, after):
    usual, changed = text(), text(**change)
    assert after in changed
    assert after not in usual
    assert before is None or (before in usual and before not in changed)


def test_a_model_that_beats_only_a_perverse_baseline_is_not_called_better():
    class Perverse(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    claim = "The model is better than that"
    for model, is_better in (DummyClassifier(), False), (GaussianNB(), True):
        result = compare({"m": model, "volume": Perverse()}, X, Y)
        assert result.differences["p_value"].item() < 0.05
        assert (claim in comparison_report(result).html) == is_better


def test_the_page_has_the_sites_and_the_other_metrics(browse):
    names = np.array(["<b>Oslo", "Lyon", "Graz"])[ROWS // 20]
    scoring = ["r2", "neg_mean_absolute_error"]
    result = compare(**USUAL | NUMBERS, site=names, scoring=scoring)
    seen = browse(comparison_report(result))
    assert [row[:3] for row in seen["tables"]["sites"]] == [[n, "m", "20"] for n in names[::20]]
    assert len(seen["tables"]["other-scores"]) == 2
    assert f"Within sites, its r2 is {result.within_sites['mean'].item():.3f}" in seen["text"]
