"""Scoring finished models on new patients."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._utils.target import Target
from .._utils.types import ClassLabel, ColumnLike, TableLike, TargetLike
from .._utils.validation import check_number, listing
from ._cohort import (
    Patients,
    check_rows,
    describe_cohort,
    number_sites,
    read_patients,
    read_target,
)
from ._decisions import Decisions, Threshold, decide, read_thresholds
from ._estimate import HeldOut
from ._finished import ask_model, check_finished, read_array
from ._formulas import Responses
from ._gathered import check_gathered
from ._tables import score_of
from ._validation import Validation


def validate(
    estimators: Mapping[str, BaseEstimator | TargetLike],
    X: TableLike | None,
    y: TargetLike,
    groups: ColumnLike | None = None,
    site: ColumnLike | None = None,
    horizon: float | None = None,
    pos_label: ClassLabel = None,
    *,
    threshold: Threshold = None,
    markers: Sequence[str] | str = (),
    confidence: float = 0.95,
) -> Validation:
    """Score fitted models, or arrays of risks or markers, on new patients. Nothing is fitted.

    Parameters
    ----------
    estimators : dict of str to estimator or array-like
        Fitted models, or a number for each row, where higher means the positive class or an
        earlier event. Numbers that all lie from 0 to 1 are probabilities. For survival, others are
        log hazard ratios, unless they span 50 or more. Several classes need a column of
        probabilities for each.
    X : array-like, DataFrame or None
        What the models take; arrays need none. Rows that share an index value, a scan or an id
        column's value are one patient's.
    y : array-like of shape (n_samples,)
        Class labels, a survival target from ``sksurv.util.Surv.from_arrays(event, time)``, or
        numbers for regressors.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, if `X` does not show it.
    site : array-like of shape (n_samples,), default=None
        Each row's site, for the statistics of each.
    horizon : float, default=None
        For survival, the time at which risks are judged, in the unit of `y` and of training. By
        default that of the models, if all end in a ``HorizonClassifier`` with the same one.
    pos_label : label, default=None
        The positive one of two classes. By default an ordered Categorical's last, or one that the
        labels leave no doubt of, such as 1, True or "yes".
    threshold : float, or dict or Series of them by model, default=None
        The probability, or else the score, from which a row counts as positive. Choose it on the
        training patients, as `Comparison.thresholds` are. By default a classifier's own rule,
        such as that of ``TunedThresholdClassifierCV``. For survival it is on the risk by the
        horizon or, without one, on the score, where it divides the report's survival curves.
    markers : str or list of str, default=()
        The arrays that only rank patients, whatever their range, and so get no calibration.
    confidence : float, default=0.95
        The level of the intervals.

    Returns
    -------
    Validation

    See Also
    --------
    compare : Cross-validate models on the patients that they are trained on.
    skradiomics.persistence.load_model : Open a model that was trained elsewhere.
    skradiomics.report.validation_report : The result as a page.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL (1988). Comparing the areas under two or more
       correlated receiver operating characteristic curves: a nonparametric approach. Biometrics
       44(3), 837-845. https://doi.org/10.2307/2531595
    .. [2] Obuchowski NA (1997). Nonparametric analysis of clustered ROC curve data. Biometrics
       53(2), 567-578.
    .. [3] Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). Evaluating the yield of
       medical tests. JAMA 247(18), 2543-2546. https://doi.org/10.1001/jama.1982.03320430047030
    .. [4] Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ (2011). On the C-statistics for
       evaluating overall adequacy of risk prediction procedures with censored survival data.
       Statistics in Medicine 30(10), 1105-1117. https://doi.org/10.1002/sim.4154
    .. [5] Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW (2019). Calibration:
       the Achilles heel of predictive analytics. BMC Medicine 17, 230.
       https://doi.org/10.1186/s12916-019-1466-7
    .. [6] Spiegelhalter DJ (1986). Probabilistic prediction in patient management and clinical
       trials. Statistics in Medicine 5(5), 421-433. https://doi.org/10.1002/sim.4780050506
    .. [7] Nagelkerke NJD (1991). A note on a general definition of the coefficient of
       determination. Biometrika 78(3), 691-692. https://doi.org/10.1093/biomet/78.3.691
    .. [8] Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating
       prediction models. Medical Decision Making 26(6), 565-574.
       https://doi.org/10.1177/0272989X06295361
    .. [9] Wilson EB (1927). Probable inference, the law of succession, and statistical inference.
       Journal of the American Statistical Association 22(158), 209-212.
       https://doi.org/10.1080/01621459.1927.10502953

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skradiomics.model_selection import validate
    >>> X, y = make_classification(400, random_state=0)
    >>> model = LogisticRegression().fit(X[:200], y[:200])
    >>> result = validate({"model": model, "marker": X[200:, 1]}, X[200:], y[200:])
    >>> (result.scores["ci_low"] > 0.5).to_dict()
    {'model': True, 'marker': False}
    """
    if not (isinstance(estimators, Mapping) and estimators):
        raise ValueError(
            "estimators must be a dict of fitted models or arrays by name, such as "
            "{'radiomics': model, 'SUV': cohort['suv']}."
        )
    check_number(confidence, "confidence", above=0, below=1)
    models = {name: one for name, one in estimators.items() if hasattr(one, "get_params")}
    arrays = {name: one for name, one in estimators.items() if name not in models}
    markers = [markers] if isinstance(markers, str) else list(markers)
    unknown = [name for name in markers if name not in arrays]
    if unknown:
        raise ValueError(
            f"markers names {listing(map(repr, unknown))}, which is not an array here."
        )
    for name, model in models.items():
        check_finished(name, model, X)

    rows = _table_of_rows([y, *arrays.values()], len(y)) if X is None else X  # type: ignore[arg-type]
    named = {f"estimators[{name!r}]": values for name, values in arrays.items()}
    check_rows(rows, y=y, groups=groups, site=site, **named)
    are_numbers = not models and _are_numbers(y, arrays)
    outcome = read_target(y, models, horizon, pos_label, are_numbers)
    if not outcome.can_rank(np.arange(len(outcome.y))):
        raise ValueError("The outcomes in y are all alike, so no model can be scored. Check y.")
    if markers and outcome.continuous:
        raise ValueError(
            "A number is predicted in its own unit, and not by a marker. Leave it out."
        )
    check_gathered(models, X, outcome)
    found = read_patients(rows, groups, outcome)
    # Nothing is split here, so the groups are simply the units that are independent.
    cohort = Patients(found.group, found.group, found.known_by)
    given = read_thresholds(threshold, list(estimators), outcome)

    responses, decisions = {}, {}
    for name, one in estimators.items():
        try:
            if name in models:
                responses[name], own_threshold = ask_model(one, X, outcome)
            else:
                responses[name], own_threshold = read_array(one, outcome, name in markers), None
            _check_threshold(given.get(name), responses[name])
        except Exception as error:
            error.add_note(f"This happened in {name!r}.")
            raise
        decided = decide(responses[name], outcome, given.get(name))
        if decided is not None and own_threshold is not None and name not in given:
            decided = _with_threshold(decided, own_threshold, responses[name], outcome)
        decisions[name] = decided

    numbers = np.arange(len(outcome.y))
    # All the rows are the test set of one split.
    held_out = HeldOut(np.zeros_like(numbers), numbers, cohort.patient, outcome, responses)
    index = (
        rows.index if isinstance(rows, pd.DataFrame | pd.Series) else pd.RangeIndex(len(numbers))
    )
    sites = None if site is None else number_sites(site, fewest=1)
    settings = describe_cohort(outcome, cohort, site) | {
        "models": models,
        "arrays": list(arrays),
        "baselines": {},
        "threshold": given,
        "confidence": confidence,
    }
    return Validation(held_out, index, sites, decisions, settings, X)


def _table_of_rows(columns: list[TargetLike], n_rows: int) -> pd.DataFrame:
    """Stand in for X, with the first index among the columns that is more than row numbers."""
    indexes = [one.index for one in columns if isinstance(one, pd.Series | pd.DataFrame)]
    numbered = pd.RangeIndex(n_rows)
    return pd.DataFrame(index=next((one for one in indexes if not one.equals(numbered)), numbered))


def _are_numbers(y: TargetLike, arrays: Mapping[str, TargetLike]) -> bool:
    """Say whether arrays predict a number: several classes would need a column each."""
    values = np.asarray(y)
    are_columns = all(np.squeeze(one).ndim == 1 for one in map(np.asarray, arrays.values()))
    return are_columns and values.dtype.kind in "fiu" and pd.Series(values.ravel()).nunique() > 2


def _check_threshold(threshold: float | None, responses: Responses) -> None:
    if threshold is not None and "predict_proba" in responses and not 0 <= threshold <= 1:
        raise ValueError(
            f"It gives probabilities, and its threshold is {threshold:g}. Give one from 0 to 1; "
            "threshold= takes a dict by model."
        )


def _with_threshold(
    decided: Decisions, threshold: float, responses: Responses, outcome: Target
) -> Decisions:
    """Note a model's own threshold, which may be on the other class's probability."""
    score = score_of(responses, outcome)
    flagged = decided.labels == outcome.scored_label
    if score is None:
        return decided
    mirrored = 1 - threshold if "predict_proba" in responses else -threshold
    for value in (threshold, mirrored):
        agrees = flagged == (score >= value)
        if agrees[~np.isclose(score, value)].all():
            return decided._replace(threshold=value)
    return decided
