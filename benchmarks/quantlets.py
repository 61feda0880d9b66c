"""Speed and held-out accuracy of quantlets on the 51 sarcoma PET scans."""

import time
import warnings

import numpy as np
from _common import DATA, best_time, record_race, run_parts
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, lasso_path
from sklearn.metrics import roc_auc_score

from skradiomics import read_cohort
from skradiomics.datasets import make_lesions
from skradiomics.quantlets import QuantileFeatures, QuantletClassifier, QuantletTransformer
from skradiomics.quantlets._basis import ALPHA, Choice, learn_basis
from skradiomics.quantlets._dictionary import (
    beta_dictionary,
    empirical_quantiles,
    non_gaussian_part,
    probability_grid,
)
from skradiomics.region import clear_cache


def fit_on_lasso_path(samples):
    """The steps of QuantletTransformer.fit, with scikit-learn's lasso on a short path."""
    dictionary, choices = beta_dictionary(256, 0), []
    for sample in samples:
        quantiles = empirical_quantiles(sample, probability_grid(256))
        part = non_gaussian_part(quantiles, dictionary)
        path = lasso_path(dictionary.elements.T, part, alphas=ALPHA * np.array([10, 3, 1]))
        coef = path[1][:, -1]
        choices.append(Choice(quantiles, np.flatnonzero(coef), np.abs(coef[coef != 0])))
    return learn_basis(choices, dictionary, 40, 0.999)


def speed():
    _, lesions = load()
    rng = np.random.default_rng(0)
    samples = [rng.choice(lesion, len(lesion)) for lesion in (4 * lesions)[:200]]

    def cold():
        clear_cache()
        beta_dictionary.cache_clear()
        QuantletTransformer().fit(samples)

    fast = best_time(cold)
    beta_dictionary.cache_clear()
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit_on_lasso_path(samples)
    slow = time.process_time() - start
    record_race("`QuantletTransformer.fit`, 200 lesions", fast, "the same on `lasso_path`", slow)


def held_out():
    regions, lesions = load()
    truth = np.array([np.quantile(s, probability_grid(256), method="weibull") for s in lesions])
    rng, sizes, worst = np.random.default_rng(0), [], []
    for _ in range(500):
        train, test = np.split(rng.permutation(len(regions)), [35])
        model = QuantletTransformer().fit(regions.iloc[train])
        a, b = truth[test], model.inverse_transform(model.transform(regions.iloc[test]))
        spread = a.var(axis=1) + b.var(axis=1) + (a - b).mean(axis=1) ** 2
        sizes.append(model.n_components_)
        worst.append((1 - ((a - b) ** 2).mean(axis=1) / spread).min())
    print("500 splits of 35 and 16, min, median, max")
    print("  elements:", np.percentile(sizes, [0, 50, 100]))
    print("  worst held-out concordance:", np.percentile(worst, [0, 50, 100]).round(4))
    for target in (0.99, 0.999, 0.9999):
        model = QuantletTransformer(concordance=target).fit(regions)
        print(f"all 51, target {target}: {model.n_components_} reach {model.concordance_:.5f}")


def classification():
    rows = []
    for seed in range(10):
        X, y = make_lesions(160, signal="distribution", random_state=seed)
        model = QuantletClassifier().fit(X[:80], y[:80])
        scores, summaries = [model.decision_function(X[80:])], QuantileFeatures().fit_transform(X)
        for column in (summaries[["mean"]], summaries[["median"]]):
            scores.append(
                LogisticRegression().fit(column[:80], y[:80]).decision_function(column[80:])
            )
        rows.append(
            [*(roc_auc_score(y[80:], s) for s in scores), model.beta_["region"].abs().idxmax()]
        )
    print("held-out AUC of quantlets, mean, median:", np.mean(rows, axis=0)[:3].round(3))
    print("p of the largest |beta|:", np.array(rows)[:, 3].round(2))


def load():
    regions = read_cohort(DATA / "sts/cohort.csv")[["region"]]
    return regions, [region.intensities() for region in regions["region"]]


if __name__ == "__main__":
    run_parts(speed, held_out, classification)
