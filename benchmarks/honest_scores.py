"""How well compare's intervals and corrections hold, and what ComBat and Perturb do to real data.

python benchmarks/honest_scores.py coverage|winner|overhead|combat|robustness [--cohorts N]
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from _common import DATA, best_time, record
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skradiomics import EllipsoidGradientTransformer, QuantletTransformer, read_cohort
from skradiomics.feature_selection import RobustnessFilter
from skradiomics.harmonization import ComBat
from skradiomics.model_selection import compare

MODEL = make_pipeline(SelectKBest(k=10), SMOTE(random_state=0), LogisticRegression())
AUC = get_scorer("roc_auc")


def draw(rng, n, n_features, effect, share):
    """Normal features, of which five are `effect` higher in the positive class."""
    y = (np.arange(n) < share * n).astype(int)
    X = rng.normal(size=(n, n_features))
    X[:, :5] += effect * y[:, None]
    return X, y


def covers(seed, effect):
    rng = np.random.default_rng(seed)
    X, y = draw(rng, 50, 500, effect, 0.35)
    mean, low, high = compare({"m": MODEL}, X, y, random_state=seed).scores.iloc[0]
    truth = AUC(clone(MODEL).fit(X, y), *draw(rng, 4000, 500, effect, 0.35)) if effect else 0.5
    return {
        "AUC": mean,
        "true AUC": truth,
        "covered": low <= truth <= high,
        "width": high - low,
        "above 0.5": low > 0.5,
    }


def coverage(cohorts=500):
    for effect, count in (0, cohorts), (0.9, cohorts // 2), (1.5, cohorts // 5):
        trials = Parallel(-1)(delayed(covers)(seed, effect) for seed in range(count))
        print(f"effect {effect}, {count} cohorts:", pd.DataFrame(trials).mean().round(3).to_dict())


def picks(seed, n, n_features, effect):
    classifiers = [
        *(LogisticRegression(), RidgeClassifier(100), LinearDiscriminantAnalysis(), SVC()),
        *(
            GaussianNB(),
            KNeighborsClassifier(3),
            DecisionTreeClassifier(max_depth=3, random_state=0),
        ),
    ]
    models = {
        f"{k} {classifier}": make_pipeline(SelectKBest(k=k), classifier)
        for k, classifier in itertools.product((1, 3, 6), classifiers)
    }
    rng = np.random.default_rng(seed)
    X, y = draw(rng, n, n_features, effect, 0.5)
    best = compare(models, X, y, n_repeats=2, random_state=seed).best
    fresh = AUC(models[best["model"]].fit(X, y), *draw(rng, 4000, n_features, effect, 0.5))
    return {"apparent": best["apparent"], "corrected": best["mean"], "fresh sample": fresh}


def winner(cohorts=100):
    for setting, count in ((12, 122, 0), cohorts), ((200, 50, 0.6), cohorts // 2):
        trials = Parallel(-1)(delayed(picks)(seed, *setting) for seed in range(count))
        print(
            f"{setting[0]} patients, {count} cohorts:",
            pd.DataFrame(trials).mean().round(3).to_dict(),
        )


def overhead():
    X, y = draw(np.random.default_rng(0), 50, 500, 0, 0.35)
    splits = compare({"m": MODEL}, X, y).splits
    ours = best_time(lambda: compare({"m": MODEL}, X, y).scores, 9)
    plain = best_time(lambda: cross_validate(MODEL, X, y, cv=splits, scoring="roc_auc"), 9)
    what = "`compare` over `cross_validate`, with selection, SMOTE and a logistic model"
    record("Also", What=what, Measured=f"{ours / plain:.2f} times the time")


def combat():
    table = pd.read_csv(DATA / "nsclc_multicentre/features.csv.gz").copy()
    features, site = table.filter(regex="^(original|squareroot|log)"), table["cohort"]
    options = {"cv": StratifiedKFold(shuffle=True, random_state=0), "scoring": "balanced_accuracy"}
    for C in 0.01, 1:
        steps = StandardScaler(), LogisticRegression(C=C, max_iter=5000)
        before = cross_val_score(make_pipeline(*steps), features, site, **options)
        after = cross_val_score(
            make_pipeline(ComBat(), *steps), features.assign(site=site), site, **options
        )
        print(f"C = {C}: balanced accuracy {before.mean():.3f}, after ComBat {after.mean():.3f}")


def robustness():
    X = read_cohort(DATA / "sts/cohort.csv")[["region"]]
    both = make_union(
        QuantletTransformer(), EllipsoidGradientTransformer(), verbose_feature_names_out=False
    )
    print(RobustnessFilter(both).fit(X).icc_.round(2).to_dict())


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, winner, overhead, combat, robustness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--cohorts", type=int)
    options = parser.parse_args()
    studies[options.study](*filter(None, [options.cohorts]))
