"""Scoring several models on the same honest splits."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.utils import check_random_state

from .._utils.steps import every_step
from .._utils.target import Target
from .._utils.types import ClassLabel, ColumnLike, Folds, Seed, Split, TableLike, TargetLike
from .._utils.validation import check_number, check_option, listing
from ._baseline import SITE, VOLUME, site_baseline, volume_baselines
from ._cohort import (
    check_models,
    check_rows,
    describe_cohort,
    number_sites,
    read_patients,
    read_target,
)
from ._comparison import Comparison
from ._decisions import YOUDEN, Threshold, read_thresholds
from ._fold import Study, fit_model
from ._gathered import check_gathered
from ._metrics import read_metrics
from ._nested import inner_folds
from ._outer import (
    check_splits,
    describe_splits,
    is_number,
    needs_groups,
    outer_splits,
    shares_sites,
    sites_of_combat,
)
from ._permutations import describe_shuffle, shuffle
from ._run import Run, Running, run_jobs
from ._splits import make_splits
from ._types import Scoring, Settings, Volume


def compare(
    estimators: Mapping[str, BaseEstimator],
    X: TableLike,
    y: TargetLike,
    groups: ColumnLike | None = None,
    cv: Folds = None,
    scoring: Scoring = None,
    *,
    site: ColumnLike | None = None,
    horizon: float | None = None,
    pos_label: ClassLabel = None,
    volume: Volume = None,
    threshold: Threshold = None,
    refit: bool = False,
    interval: str = "influence",
    n_repeats: int | None = None,
    n_permutations: int = 0,
    confidence: float = 0.95,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    memory: str | Path | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate models on the same splits, with intervals that allow for overlapping folds.

    No patient is on both sides of a split, including the inner splits of a search. Models of
    the volume alone and of the site alone are added where those are known.

    Parameters
    ----------
    estimators : dict of str to estimator
        Pipelines or searches that hold every step that learns: scaling, selection, oversampling.
    X : array-like or DataFrame
        Anything that they take. Rows that share an index value, a scan or an id column's value
        are one patient's.
    y : array-like of shape (n_samples,)
        Class labels, a survival target from ``sksurv.util.Surv.from_arrays(event, time)``, or
        numbers for regressors.
    groups : array-like of shape (n_samples,), default=None
        Further rows to keep together.
    cv : int, splitter or list of (train, test), default=None
        A number of stratified folds: by default 5, or as many as the rarest outcome has patients.
        Any splitter, such as ``StratifiedShuffleSplit``, ``LeaveOneOut`` or :class:`LeavePairOut`,
        splits patients and not rows.
    scoring : str, scorer, or a list or dict of them, default=None
        By default the AUC; for survival, the concordance, or the AUC at `horizon`; for numbers, R².
        Of several, the first is the one that picks the best model.
    site : array-like of shape (n_samples,), default=None
        Each row's site. Without `cv`, one site is left out at a time. With it, the site alone is a
        baseline, and the models are also scored within the sites.
    horizon : float, default=None
        For survival, the time whose status the folds share out. By default that of the models,
        if all end in a ``HorizonClassifier`` with the same one.
    pos_label : label, default=None
        The positive one of two classes. By default an ordered Categorical's last, or one that the
        labels leave no doubt of, such as 1, True or "yes".
    volume : str, list of str, array-like or False, default=None
        The baseline's columns of X, or each row's volume, or False for no such baseline. By default
        the volume of each model's own contours or, in a table, columns such as ``morph_volume``.
    threshold : float, dict of them by model or "youden", default=None
        The probability from which `at_threshold` counts a row as positive; by default each
        classifier's own rule. "youden" chooses it for each split, on its training patients.
    refit : bool, default=False
        Whether to tune and fit each model on all rows too, by the rules that scored it.
    interval : {"influence", "nested"}, default="influence"
        Whether the intervals come from each patient's influence on the score, with no further fits,
        or from nested cross-validation, which takes 12 times as many.
    n_repeats : int, default=None
        How often folds given by a number are drawn: by default 5, or 20 for nested intervals.
    n_permutations : int, default=0
        Repeat everything this often on shuffled outcomes, for p-values.
    confidence : float, default=0.95
        The level of the intervals.
    random_state : int, RandomState or None, default=0
        Seeds the splits, the permutations, and each step whose own `random_state` is None.
    n_jobs : int, default=None
        The number of folds to fit at once. Give the transformers a `memory` folder to share.
    memory : path, default=None
        A folder that keeps each fold's results, so that a run that was stopped resumes. As with
        ``Pipeline(memory=)``, empty it after you change a step's code.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Comparison

    See Also
    --------
    validate : Score finished models on new patients.
    default_model : A model to start with.
    skradiomics.report.comparison_report : The result as a page.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL (1988). Comparing the areas under two or more
       correlated receiver operating characteristic curves: a nonparametric approach. Biometrics
       44(3), 837-845. https://doi.org/10.2307/2531595
    .. [2] Obuchowski NA (1997). Nonparametric analysis of clustered ROC curve data. Biometrics
       53(2), 567-578.
    .. [3] Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning
       52(3), 239-281. https://doi.org/10.1023/A:1024068626366
    .. [4] Bates S, Hastie T, Tibshirani R (2024). Cross-validation: what does it estimate and how
       well does it do it? Journal of the American Statistical Association 119(546), 1434-1445.
       https://doi.org/10.1080/01621459.2023.2197686
    .. [5] Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian
       Journal of Statistics 6(2), 65-70.
    .. [6] Leiner J, Duan B, Wasserman L, Ramdas A (2025). Data fission: splitting a single data
       point. Journal of the American Statistical Association 120(549), 135-146.
    .. [7] Austin GI, Pe'er I, Korem T (2024). Distributional bias compromises leave-one-out
       cross-validation. arXiv.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skradiomics import QuantletTransformer
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.model_selection import compare
    >>> X, y = make_lesions(40, signal="distribution", random_state=0)
    >>> model = make_pipeline(QuantletTransformer(), StandardScaler(), LogisticRegression())
    >>> (compare({"quantlets": model}, X, y).scores["ci_low"] > 0.5).to_dict()
    {'quantlets': True, 'volume': False}
    """
    check_models(estimators)
    check_option(interval, "interval", ("influence", "nested"))
    check_number(n_repeats, "n_repeats", at_least=1, integer=True, optional=True)
    check_number(n_permutations, "n_permutations", at_least=0, integer=True)
    check_number(confidence, "confidence", above=0, below=1)
    check_rows(X, y=y, groups=groups, site=site, volume=volume if _is_values(volume) else None)
    outcome = read_target(y, estimators, horizon, pos_label)
    check_gathered(estimators, X, outcome)
    cohort = read_patients(X, groups, outcome)
    rows = np.arange(len(outcome.y))
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(len(rows))
    sites = None if site is None else number_sites(site, fewest=2)
    thresholds = _read_threshold(threshold, [*estimators, VOLUME, SITE], outcome)

    seed = int(check_random_state(random_state).randint(2**31))
    study = Study(outcome, cohort.group, read_metrics(scoring, outcome), seed)
    n_repeats = n_repeats or (20 if interval == "nested" else 5)
    leaves_sites_out = sites is not None and cv is None
    if interval == "nested" and (leaves_sites_out or not is_number(cv) or cv == 2):
        raise ValueError("interval='nested' needs cv to be a number of folds, of at least 3.")
    if sites is not None and groups is None and needs_groups(cv):
        raise ValueError(
            f"{type(cv).__name__} may be meant to split the sites or the patients. Pass "
            "groups=site or groups=X.index, or leave out cv= to hold out one site at a time."
        )
    to_spread = sites_of_combat(estimators, X) if sites is None else sites

    def split(study: Study) -> list[Split]:
        if leaves_sites_out:
            splits = make_splits(LeaveOneGroupOut(), study.outcome, study.groups, sites)
        else:
            splits = outer_splits(cv, study, groups, to_spread, n_repeats)
        check_splits(splits, cohort.group, index)
        return splits

    # The baselines run beside the models, each on its own input.
    splits = split(study)
    baselines = volume_baselines(estimators, X, volume, outcome, n_jobs)
    # On a site that it has not seen, a model of the site can only say the same of everyone.
    if sites is not None and SITE not in estimators and shares_sites(splits, sites):
        baselines[SITE] = site_baseline(estimators, sites, outcome)
    models = {name: (estimator, X) for name, estimator in estimators.items()}
    models |= {name: (baseline.estimator, baseline.X) for name, baseline in baselines.items()}

    running = Running(n_jobs, memory, verbose)

    def run(study: Study, splits: list[Split]) -> Run:
        records = run_jobs(models, study, running, [(train, [test]) for train, test in splits])
        return Run(splits, records, study, cohort.patient, sites, leaves_sites_out)

    result = run(study, splits)
    if interval == "nested":
        fit = partial(run_jobs, models, study, running)
        result.inner = inner_folds(result.splits, len(result.splits) // n_repeats, study, fit)

    # Stratified splits depend on the outcome, so each permutation is split anew.
    rng = np.random.default_rng(seed)
    permuted = []
    for _ in range(n_permutations):
        shuffled = study._replace(outcome=shuffle(outcome, cohort, sites, rng))
        permuted.append(run(shuffled, split(shuffled)).means())

    fitted = {}
    if refit:
        fitted = {name: fit_model(model, X, rows, study) for name, model in estimators.items()}

    steps = [step for estimator in estimators.values() for step in every_step(estimator)]
    rivals = {
        model: [name for name, baseline in baselines.items() if model in baseline.rival_of]
        for model in estimators
    }
    settings: Settings = {
        "models": dict(estimators),
        "baselines": {name: one.knows for name, one in baselines.items()},
        "rivals": rivals,
        "cv": describe_splits(cv, result, n_repeats),
        **describe_cohort(outcome, cohort, site),
        "threshold": thresholds,
        "n_permutations": n_permutations,
        "permuted": describe_shuffle(outcome, cohort, sites is not None),
        "confidence": confidence,
        "seed": seed,
        "seeded": any(getattr(step, "random_state", 0) is None for step in steps),
    }
    comparison = Comparison(result, study.metrics[0], index, permuted, settings, fitted, X)
    _warn_of_unscored(comparison)
    return comparison


def _read_threshold(
    threshold: Threshold, names: list[str], outcome: Target
) -> dict[str, float] | str:
    """Return the threshold of each model that is given one, or the rule that chooses them."""
    if threshold is not None and outcome.timed:
        raise ValueError("For survival, a threshold is on the risk by some time. Pass horizon=.")
    if isinstance(threshold, str) and threshold == YOUDEN and outcome.binary:
        return YOUDEN
    return read_thresholds(threshold, names, outcome)


def _is_values(volume: Volume) -> bool:
    """Say whether `volume` holds a number for each row, and not the names of columns."""
    values = np.asarray(volume)
    return values.ndim == 1 and values.dtype.kind in "fiu"


def _warn_of_unscored(result: Comparison) -> None:
    unscored = sorted(set(range(len(result.splits))) - set(result.fold_scores.index))
    if unscored and not result.settings["pooled"]:
        warnings.warn(
            f"Splits {listing(unscored)} are left out of the scores, since the outcomes of their "
            "test patients leave the score undefined. Their predictions are kept.",
            stacklevel=3,
        )
