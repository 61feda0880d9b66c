"""Scoring several models on the same honest splits."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import get_scorer
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.utils import check_consistent_length, check_random_state

from .._utils.tables import patients_of
from .._utils.target import Target
from .._utils.types import Split
from .._utils.validation import check_number, listing
from ._baseline import log_volumes, volume_model
from ._comparison import Comparison, Run
from ._fold import Fold, FoldRecord, Replay, Study, horizon_of
from ._scorers import concordance_scorer, horizon_auc_scorer
from ._splits import make_splits


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    cv: Any = None,
    scoring: Any = None,
    *,
    site: ArrayLike | None = None,
    horizon: float | None = None,
    n_repeats: int = 5,
    n_permutations: int = 0,
    confidence: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate models on the same splits, with intervals that allow for overlapping folds.

    No patient is on both sides of a split, including the inner splits of a search. If `X` holds
    Regions, a model on their volumes alone is added as "volume".

    Parameters
    ----------
    estimators : dict of str to estimator
        Pipelines or searches that hold every step that learns: scaling, selection, oversampling.
    X : array-like or DataFrame
        Anything that they take. Rows that share an index value are one patient's.
    y : array-like of shape (n_samples,)
        Class labels, or a survival target from ``sksurv.util.Surv.from_arrays(event, time)``.
    groups : array-like of shape (n_samples,), default=None
        Further rows to keep together.
    cv : int, splitter or list of (train, test), default=None
        A number of stratified folds: by default 5, or as many as the rarest outcome has patients.
        Any splitter, such as ``StratifiedShuffleSplit``, ``LeaveOneOut`` or :class:`LeavePairOut`,
        splits patients and not rows.
    scoring : str or scorer, default=None
        By default the AUC; for survival, the concordance, or the AUC at `horizon`.
    site : array-like of shape (n_samples,), default=None
        In place of `cv`: leave out one of these sites at a time.
    horizon : float, default=None
        For survival, the time whose status the folds share out. By default that of the models,
        if all end in a ``HorizonClassifier`` with the same one.
    n_repeats : int, default=5
        How often folds given by a number are drawn.
    n_permutations : int, default=0
        Repeat everything this often on shuffled outcomes, for p-values.
    confidence : float, default=0.95
        The level of the intervals.
    random_state : int, RandomState or None, default=0
        Seeds the splits and permutations, but not the estimators.
    n_jobs : int, default=None
        The number of folds to fit at once. Give the transformers a `memory` folder to share.

    Returns
    -------
    Comparison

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
    if not (isinstance(estimators, Mapping) and estimators):
        raise ValueError("estimators must be a dict of models by name, such as {'lasso': model}.")
    if site is not None and cv is not None:
        raise ValueError("site= sets the splits, so leave out cv=.")
    check_number(n_repeats, "n_repeats", at_least=1, integer=True)
    check_number(n_permutations, "n_permutations", at_least=0, integer=True)
    check_number(confidence, "confidence", above=0, below=1)
    _check_rows(X, y=y, groups=groups, site=site)
    index = (
        X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(len(np.asarray(y)))
    )
    if horizon is None and len(horizons := set(map(horizon_of, estimators.values()))) == 1:
        [horizon] = horizons
    outcome = Target.read(y, horizon)
    patients = _patients(X, groups, len(index))
    scoring, metric = _scoring(scoring, outcome)
    seed = int(check_random_state(random_state).randint(2**31))
    models = {name: (estimator, X) for name, estimator in estimators.items()}
    if "volume" not in models and (volumes := log_volumes(X, n_jobs)) is not None:
        models["volume"] = volume_model(outcome), volumes
    sites = None if site is None else patients_of(None, site, len(index))
    scheme = (cv, groups) if sites is None else (LeaveOneGroupOut(), sites)

    def run(outcome: Target) -> Run:
        splits = make_splits(scheme[0], outcome, patients, scheme[1], n_repeats, seed)
        _check_splits(splits, patients, index)
        return _run(models, splits, Study(outcome, patients, scoring, seed), n_jobs)

    result = run(outcome)
    unscored = [i for i, (_, test) in enumerate(result.splits) if not outcome.can_rank(test)]
    pooled = _must_pool(result.splits, outcome)
    if unscored and not pooled:
        warnings.warn(
            f"Splits {listing(unscored)} are left out of the scores, since all their test patients "
            "have the same outcome. Their predictions are kept.",
            stacklevel=2,
        )
    rng = np.random.default_rng(seed)
    shuffles = (_shuffle(outcome, patients, sites, rng) for _ in range(n_permutations))
    permuted = pd.DataFrame([run(shuffled).fold_scores.mean() for shuffled in shuffles])
    settings = {
        "models": dict(estimators),
        "scoring": metric,
        "cv": _describe_splits(cv, site, result.splits, n_repeats),
        "pooled": pooled,
        "horizon": horizon,
        "n_rows": len(index),
        "n_patients": int(patients.max() + 1),
        "n_permutations": n_permutations,
        "confidence": confidence,
        "seed": seed,
    }
    return Comparison(result, outcome, patients, index, permuted, settings)


def _check_rows(X: Any, **columns: Any) -> None:
    for name, values in columns.items():
        if isinstance(values, str):
            raise ValueError(f"{name} takes a value for each row. Pass {name}=cohort[{values!r}].")
        labelled = isinstance(values, pd.Series | pd.DataFrame)
        if labelled and _same_cases_in_another_order(values.index, X):
            raise ValueError(
                f"X and {name} list the cases in different orders. Pass {name}.loc[X.index]."
            )
    check_consistent_length(X, *columns.values())
    if columns["groups"] is None and isinstance(getattr(X, "index", None), pd.MultiIndex):
        raise ValueError(
            "The index of X has several levels, so it does not say which rows are one patient's. "
            "Name that level, as in groups=X.index.get_level_values('patient')."
        )


def _same_cases_in_another_order(index: pd.Index, X: Any) -> bool:
    if not isinstance(X, pd.DataFrame | pd.Series) or index.equals(X.index):
        return False
    numbered = pd.RangeIndex(len(index))
    return set(index) == set(X.index) and not (numbered.equals(index) or numbered.equals(X.index))


def _patients(X: Any, groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Number the sets of rows that are tied together by the index or by `groups`."""
    by_index = patients_of(X, None, n_rows)
    if groups is None:
        return by_index
    ties = np.ones(n_rows), (by_index, n_rows + patients_of(None, groups, n_rows))
    components = connected_components(coo_array(ties, shape=(2 * n_rows,) * 2), directed=False)[1]
    return pd.factorize(components[by_index])[0]


def _scoring(scoring: Any, outcome: Target) -> tuple[Any, str]:
    """Return a scorer or its name, and what to call it."""
    if scoring is None and outcome.horizon is not None:
        return horizon_auc_scorer(outcome.horizon), f"AUC at {outcome.horizon:g}"
    if scoring is None and outcome.survival:
        return concordance_scorer(), "concordance"
    if scoring is None:
        return ("roc_auc" if outcome.labels.max() < 2 else "roc_auc_ovr"), "AUC"
    if not (callable(scoring) or (isinstance(scoring, str) and not outcome.survival)):
        raise ValueError(
            f"scoring must be one scorer or, for classes, its name; got {scoring!r}. "
            "skradiomics.model_selection has scorers for survival."
        )
    get_scorer(scoring)
    return scoring, getattr(scoring, "__name__", str(scoring))


def _check_splits(splits: list[Split], patients: np.ndarray, index: pd.Index) -> None:
    for train, test in splits:
        if (both := np.isin(patients[test], patients[train])).any():
            raise ValueError(
                f"Patients {listing(index[test[both]].unique())} are on both sides of a split. "
                "Give splits that keep each patient whole; if those ids stand for different "
                "people, make them unique."
            )


def _must_pool(splits: list[Split], outcome: Target) -> bool:
    return sum(outcome.can_rank(test) for _, test in splits) <= len(splits) / 2


def _run(models: dict[str, Any], splits: list[Split], study: Study, n_jobs: int | None) -> Run:
    rows, records = np.arange(len(study.patients)), {}
    for name, (estimator, X) in models.items():
        try:
            options = {"n_jobs": n_jobs, "return_estimator": True, "error_score": "raise"}
            folds = cross_validate(Fold(estimator, study), X, rows, cv=splits, **options)
        except Exception as error:
            error.add_note(f"This happened in the model {name!r}.")
            raise
        records[name] = [fold.record_ for fold in folds["estimator"]]
    if _must_pool(splits, study.outcome):
        scores, overlap = _pooled_scores(records, splits, study)
    else:
        scored = [i for i, (_, test) in enumerate(splits) if study.outcome.can_rank(test)]
        scores = pd.DataFrame({n: [r[i].score for i in scored] for n, r in records.items()}, scored)
        n_train, n_test = np.mean(
            [[len(set(study.patients[s])) for s in splits[i]] for i in scored], 0
        )
        overlap = n_test / n_train
    if gaps := list(scores.columns[scores.isna().any()]):
        raise ValueError(
            f"The score of {gaps} is NaN on some folds. Use folds that each hold every class, or "
            "another metric."
        )
    return Run(splits, records, scores.rename_axis(index="split", columns="model"), overlap)


def _pooled_scores(
    records: dict[str, list[FoldRecord]], splits: list[Split], study: Study
) -> tuple[pd.DataFrame, float]:
    """Score the predictions of folds too small to be scored, such as single patients, together.

    Their spread comes from scoring them again in stratified parts.
    """
    rows = np.concatenate([test for _, test in splits])
    outcome, scorer = study.outcome.take(rows), get_scorer(study.scoring)
    patients = np.unique(study.patients[rows], return_inverse=True)[1]
    parts = [test for _, test in make_splits(None, outcome, patients, None, 5, study.seed)]
    classes = None if outcome.survival else np.unique(study.outcome.y)
    scores = {}
    for name, folds in records.items():
        shared = set.intersection(*(set(fold.responses) for fold in folds))
        model = Replay(
            {m: np.concatenate([f.responses[m] for f in folds]) for m in shared}, classes
        )
        found = np.array([scorer(model, p, outcome.y[p]) for p in parts if outcome.can_rank(p)])
        whole = scorer(model, np.arange(len(rows)), outcome.y)
        scores[name] = _centred_on(whole, found)
    return pd.DataFrame(scores), 1 / (len(parts) / 5 - 1)


def _centred_on(mean: float, scores: np.ndarray) -> np.ndarray:
    """Move scores to a new mean, keeping them from 0 to 1 if they were."""
    if not (0 <= scores.min() <= scores.max() <= 1) or np.ptp(scores) == 0:
        return scores - scores.mean() + mean
    bound = float(mean > scores.mean())
    return bound + (scores - bound) * (mean - bound) / (scores.mean() - bound)


def _shuffle(
    outcome: Target, patients: np.ndarray, sites: np.ndarray | None, rng: np.random.Generator
) -> Target:
    """Swap outcomes between patients of one site, with equal numbers of rows if theirs vary."""
    order = np.argsort(patients, kind="stable")
    sizes = np.bincount(patients)
    starts = np.cumsum(sizes) - sizes
    first = order[starts]
    varies = bool((outcome.y != outcome.y[first][patients]).any())
    keys = [sizes * varies, first * 0 if sites is None else sites[first]]
    donor = np.empty(len(sizes), dtype=int)
    donor[np.lexsort(keys)] = np.lexsort([rng.permutation(len(sizes)), *keys])
    rank = np.argsort(order) - starts[patients]
    return outcome.take(order[starts[donor[patients]] + rank * varies])


def _describe_splits(cv: Any, site: Any, splits: list[Split], n_repeats: int) -> str:
    if site is not None:
        return f"leave-one-site-out cross-validation over {len(splits)} sites"
    if cv is None or np.isscalar(cv):
        repeats = f", {n_repeats} times" if n_repeats > 1 else ""
        return f"stratified {len(splits) // n_repeats}-fold cross-validation{repeats}"
    return f"{len(splits)} splits" + (f" of {cv!r}" if hasattr(cv, "split") else "")
