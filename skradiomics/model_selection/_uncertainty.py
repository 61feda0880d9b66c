"""Intervals and tests from the scores of folds that overlap."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats

# Each patient affects the score twice: as a test case, and by training the models of the other
# folds. Nadeau and Bengio's correction allows for the first. When the fit is unstable, as after
# selecting among many features, the second adds as much again.
_BOTH_ROLES = 2.0
_IN_THE_RUNNING = 5  # standard errors behind the best


def variance_factor(n_folds: int, overlap: float, roles: float = _BOTH_ROLES) -> float:
    """Return what turns the variance between folds into that of their mean.

    `overlap` is the number of test patients over that of training patients.
    """
    return 1 / n_folds + roles * overlap


def intervals(folds: pd.DataFrame, overlap: float, most: float, level: float) -> pd.DataFrame:
    """Return the mean and the confidence interval of each column of fold scores.

    Scores that lie from 0 to 1 get Wilson's interval, at the number of independent trials that
    their variance implies but at no more than `most`: a perfect score in a small cohort then
    still has a wide interval.
    """
    scores = folds.to_numpy()
    mean = scores.mean(axis=0)
    if len(scores) < 2:
        return pd.DataFrame({"mean": mean, "ci_low": np.nan, "ci_high": np.nan}, folds.columns)
    variance = scores.var(axis=0, ddof=1) * variance_factor(len(scores), overlap)
    t = stats.t.ppf((1 + level) / 2, len(scores) - 1)
    middle, half = mean, t * np.sqrt(variance)
    if scores.min() >= 0 and scores.max() <= 1:
        spread = mean * (1 - mean)
        per_trial = np.maximum(variance / np.where(spread > 0, spread, 1), 1 / most)
        k = t**2 * per_trial
        middle, half = (mean + k / 2) / (1 + k), np.sqrt(k * spread + k**2 / 4) / (1 + k)
    low, high = np.minimum(middle - half, mean), np.maximum(middle + half, mean)
    return pd.DataFrame({"mean": mean, "ci_low": low, "ci_high": high}, folds.columns)


def differences(folds: pd.DataFrame, overlap: float, level: float) -> pd.DataFrame:
    """Test each pair of columns with the corrected t-test, and adjust for their number (Holm)."""
    pairs = np.array(list(itertools.combinations(range(folds.shape[1]), 2)), int).reshape(-1, 2)
    gaps = pd.DataFrame(folds.to_numpy()[:, pairs[:, 0]] - folds.to_numpy()[:, pairs[:, 1]])
    mean = gaps.mean().to_numpy()
    error = gaps.std().to_numpy() * np.sqrt(variance_factor(len(gaps), overlap))
    with np.errstate(divide="ignore", invalid="ignore"):
        p = np.where(mean == 0, 1.0, 2 * stats.t.sf(np.abs(mean) / error, len(gaps) - 1))
    order = np.argsort(p)
    holm = np.empty(len(p))
    holm[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    half = stats.t.ppf((1 + level) / 2, len(gaps) - 1) * error
    index = pd.MultiIndex.from_arrays(
        [folds.columns[side] for side in pairs.T], names=["model", "other"]
    )
    columns = {"mean": mean, "ci_low": mean - half, "ci_high": mean + half}
    return pd.DataFrame(columns | {"p_value": p, "p_holm": holm}, index)


def score_of_the_winner(folds: np.ndarray, overlap: float) -> float:
    """Estimate the true score of whichever column has the highest mean.

    Its lead over the average is cut by the share of the spread between the columns that luck
    explains, as in empirical Bayes. Columns that could never have won are left out first.
    """
    means = folds.mean(axis=0)
    if len(folds) < 2:
        return float(means.mean())
    folds = folds[:, means >= means.max() - _IN_THE_RUNNING * _luck(folds, overlap) ** 0.5]
    means = folds.mean(axis=0)
    if np.ptp(means) == 0:
        return float(means[0])
    real = max(0.0, 1 - _luck(folds, overlap) / means.var(ddof=1))
    return float(means.mean() + real * (means.max() - means.mean()))


def _luck(folds: np.ndarray, overlap: float) -> float:
    """Return the variance that chance puts between the columns' means."""
    own = folds - folds.mean(axis=1, keepdims=True)
    variance = own.var(axis=0, ddof=1).sum() / max(folds.shape[1] - 1, 1)
    # Much of what sets like models apart on a fold averages out, so one role is enough.
    return float(variance * variance_factor(len(folds), overlap, roles=1))
