"""The log-rank test."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length

from .._utils.repeats import find_patients, has_repeats
from .._utils.target import check_survival_target
from .._utils.types import Floats, Indices
from ._risk_sets import RiskSets, robust_score_test, score_test


class LogRank(NamedTuple):
    """The chi-squared statistic of the test, its degrees of freedom and its p-value."""

    statistic: float
    df: int
    p_value: float


def log_rank_test(y: ArrayLike, by: ArrayLike, *, groups: ArrayLike | None = None) -> LogRank:
    """Test whether survival differs between labels that were chosen without looking at it.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        Events and times, as in scikit-survival.
    by : array-like of shape (n_samples,)
        A label for each row, in the order of `y`, which has no index to match it by.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient. By default the index of `by` if it repeats, or else as the rows' shared
        outcomes show. A patient's rows of one label and outcome count once. If a patient still has
        several, the variance is the robust one, and the p-value comes from Fisher's F.

    Returns
    -------
    statistic : float
    df : int
        One less than the number of labels that are at risk at an event.
    p_value : float
        NaN if that leaves nothing to compare.

    See Also
    --------
    skradiomics.plotting.plot_kaplan_meier : The curves that it compares.
    skradiomics.survival.optimal_cutpoint : A test for labels that are chosen by the outcome.

    References
    ----------
    .. [1] Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical
       Society, Series B 34(2), 187-220. https://doi.org/10.1111/j.2517-6161.1972.tb00899.x
    .. [2] Lin DY, Wei LJ (1989). The robust inference for the Cox proportional hazards model.
       Journal of the American Statistical Association 84(408), 1074-1078.
       https://doi.org/10.1080/01621459.1989.10478874

    Examples
    --------
    >>> from sksurv.util import Surv
    >>> from skradiomics.inspection import log_rank_test
    >>> y = Surv.from_arrays([True] * 8, [1, 2, 3, 5, 4, 6, 7, 8])
    >>> round(log_rank_test(y, list("aaaabbbb")).p_value, 3)
    0.027
    """
    check_survival_target(y)
    labels, event, time, patients = read_curves(y, by, groups)
    members = np.eye(len(labels.categories))[labels.codes]
    if has_repeats(patients):
        sets = RiskSets(members, np.zeros(len(time)), event, time)
        return LogRank(*robust_score_test(sets.residuals(np.ones(event.sum())), patients))
    return LogRank(*score_test(*_hypergeometric(members, event, time)))


def read_curves(
    y: ArrayLike, by: ArrayLike | None, groups: ArrayLike | None
) -> tuple[pd.Categorical, NDArray[np.bool_], Floats, Indices]:
    """Return labels, events, times and patients, without the rows that repeat all four."""
    event, time = check_survival_target(y, allow_all_censored=True)
    check_consistent_length(time, by)
    labels = pd.Categorical(["All"] * len(time) if by is None else by).remove_unused_categories()
    if labels.isna().any():
        raise ValueError(f"by is empty for {labels.isna().sum()} patients. Label or drop them.")
    patients = find_patients(by, groups, np.zeros((len(time), 0)), y)
    kept = ~pd.DataFrame(np.c_[patients, labels.codes, event, time]).duplicated().to_numpy()
    return labels[kept], event[kept], time[kept], patients[kept]


def _hypergeometric(
    members: Floats, event: NDArray[np.bool_], time: Floats
) -> tuple[Floats, Floats]:
    """Return each label's events less those expected, and their covariance.

    `members` is (rows, labels). At a time with d events among n at risk, of whom the labels have
    the shares p, the expected events are d p, with the covariance
    d (n - d) / (n - 1) (diag(p) - p p'). Both are summed over the times.
    """
    order = np.argsort(time)
    times, deaths = np.unique(time[event], return_counts=True)
    from_each_row_on = np.cumsum(members[order][::-1], axis=0)[::-1]
    at_risk = from_each_row_on[np.searchsorted(time[order], times)]  # (times, labels)
    total = at_risk.sum(axis=1)
    shares = at_risk / total[:, None]
    spread = deaths * (total - deaths) / np.maximum(total - 1, 1)
    variance = np.diag(spread @ shares) - shares.T @ (shares * spread[:, None])
    return members[event].sum(axis=0) - deaths @ shares, variance
