"""One model on one fold: nested splits going in, and predictions coming out."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import TargetEncoder

from .._utils.target import Target, status_at
from .._utils.types import Split
from ..survival import HorizonClassifier
from ._splits import make_splits

RESPONSES = ("predict", "predict_proba", "decision_function")


class FoldRecord(NamedTuple):
    """What is kept of a fitted model."""

    score: float
    responses: dict[str, np.ndarray]
    selected: dict[str, bool]
    best_params: dict[str, Any]


class Study(NamedTuple):
    """What all the folds share."""

    outcome: Target
    patients: np.ndarray
    scoring: Any
    seed: int


class Fold(BaseEstimator):
    """Lets `cross_validate` run a model on row numbers, which its target stands for.

    The model is dropped once it is scored, and `record_` is kept.
    """

    def __init__(self, estimator: Any, study: Study) -> None:
        self.estimator = estimator
        self.study = study

    def __sklearn_clone__(self) -> "Fold":
        return Fold(self.estimator, self.study)

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Fit the model, tuning it on splits that keep patients whole and share out the events."""
        outcome = self.study.outcome.take(y)
        self.model_ = clone(self.estimator)
        _set_inner_splits(self.model_, outcome, self.study.patients[y], self.study.seed)
        self.model_.fit(X, outcome.y)
        return self

    def score(self, X: Any, y: np.ndarray, sample_weight: None = None) -> float:
        """Score and predict the test rows, passing them through the transformers once."""
        model, outcome, scoring = self.model_, self.study.outcome, self.study.scoring
        del self.model_
        *transformers, last = chain = list(_chain(model))
        features = X
        for step in transformers:
            features = step.transform(features)
        responses = {
            name: getattr(last, name)(features) for name in RESPONSES if hasattr(last, name)
        }
        if not outcome.can_rank(y):
            score = np.nan
        elif isinstance(scoring, str):
            score = get_scorer(scoring)(Replay(responses, last.classes_), slice(None), outcome.y[y])
        else:
            score = scoring(model, X, outcome.y[y])
        steps = list(_steps_on_all_rows(model))
        if isinstance(last, HorizonClassifier):
            chain = [*transformers, *_chain(last.estimator_)]
            steps += _steps_on_all_rows(last.estimator_)
        tuned = {k: v for step in steps for k, v in getattr(step, "best_params_", {}).items()}
        self.record_ = FoldRecord(float(score), responses, _selected(chain, X), tuned)
        return 0.0


class Replay(BaseEstimator):
    """Gives a scorer stored predictions; its X is an index into them."""

    def __init__(self, responses: dict[str, np.ndarray], classes: np.ndarray | None) -> None:
        self.responses, self.classes = responses, classes
        self.classes_ = classes
        for name, values in responses.items():
            setattr(self, name, _named(name, values))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = None if self.classes is None else "classifier"
        return tags


def horizon_of(estimator: Any) -> float | None:
    """Return the horizon of a model that ends in a HorizonClassifier."""
    if isinstance(estimator, Pipeline):
        return horizon_of(estimator[-1])
    if isinstance(estimator, HorizonClassifier):
        return estimator.horizon
    return horizon_of(estimator.estimator) if hasattr(estimator, "estimator") else None


def _named(name: str, values: np.ndarray) -> Any:
    def method(X: Any) -> np.ndarray:
        return values[X]

    method.__name__ = name  # by which scikit-learn tells probabilities from decision values
    return method


def _set_inner_splits(model: Any, outcome: Target, patients: np.ndarray, seed: int) -> None:
    patients = np.unique(patients, return_inverse=True)[1]
    for step in _steps_on_all_rows(model):
        if isinstance(step, HorizonClassifier):
            had_event, known = status_at(outcome.y, step.horizon)
            if had_event.any():
                status = Target.read(had_event[known], None)
                _set_inner_splits(step.estimator, status, patients[known], seed)
        elif _needs_new_splits(getattr(step, "cv", ""), outcome, patients):
            ranked = outcome.survival and hasattr(step, "scoring")
            split = _splits_to_rank if ranked else make_splits
            step.cv = split(step.cv, outcome, patients, random_state=seed)


def _splits_to_rank(
    cv: Any, outcome: Target, patients: np.ndarray, random_state: int
) -> list[Split]:
    """Make folds that can each be scored, if need be fewer, since one NaN voids a whole search."""
    while True:
        splits = make_splits(cv, outcome, patients, random_state=random_state)
        usable = [(train, test) for train, test in splits if outcome.can_rank(test)]
        if len(usable) == len(splits) or len(splits) <= 2 or hasattr(cv, "split"):
            return usable or splits
        cv = len(splits) - 1


def _needs_new_splits(cv: Any, outcome: Target, patients: np.ndarray) -> bool:
    if not (cv is None or isinstance(cv, Integral) or hasattr(cv, "get_n_splits")):
        return False
    too_many = not hasattr(cv, "get_n_splits") and (cv or 5) > outcome.fewest(patients)
    return outcome.survival or too_many or patients.max() + 1 < len(patients)


def _steps_on_all_rows(model: Any) -> Iterator[Any]:
    """Yield the estimators that are fitted on exactly the training rows."""
    if isinstance(model, Pipeline):
        steps = model.steps
    elif isinstance(model, FeatureUnion):
        steps = model.transformer_list
    elif isinstance(model, ColumnTransformer):
        steps = model.transformers
    elif isinstance(model, VotingClassifier):
        steps = model.estimators
    elif isinstance(model, SelectFromModel):
        steps = [("", model.estimator)]
    else:
        if not isinstance(model, TargetEncoder):  # its cv is only a number before scikit-learn 1.9
            yield model
        return
    for _, step, *_ in steps:
        if hasattr(step, "fit_resample"):
            return
        yield from _steps_on_all_rows(step)


def _chain(model: Any) -> Iterator[Any]:
    """Yield the fitted steps that test rows pass through."""
    if hasattr(model, "best_estimator_"):
        yield from _chain(model.best_estimator_)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _chain(step)
    elif model not in (None, "passthrough") and not hasattr(model, "fit_resample"):
        yield model


def _is_sparse(model: Any) -> bool:
    """Say whether a penalty sets coefficients to zero; a constant column does so in any model."""
    lasso = any(np.any(getattr(model, name, None)) for name in ("l1_ratio", "l1_ratio_"))
    lasso |= getattr(model, "penalty", None) == "l1" or hasattr(model, "selected_groups_")
    return lasso and hasattr(model, "coef_")


def _selected(chain: list[Any], X: Any) -> dict[str, bool]:
    """Say whether each feature that was offered to a selector, or to a sparse model, is in use."""
    names = X.columns if isinstance(X, pd.DataFrame) and X.columns.dtype.kind in "OU" else None
    offered = used = None
    for step in chain:
        names = getattr(step, "feature_names_in_", names)
        if names is None and hasattr(step, "n_features_in_"):
            names = [f"x{i}" for i in range(step.n_features_in_)]
        support = step.get_support() if hasattr(step, "get_support") else None
        if step is chain[-1] and support is None and _is_sparse(step):
            support = np.atleast_2d(step.coef_).any(axis=0)
        if support is not None and names is not None and len(support) == len(names):
            # After a step that makes new features, such as PCA, the names are no longer the same.
            if offered is None or names[0] in offered:
                offered, used = offered or dict.fromkeys(names, False), np.asarray(names)[support]
            names = np.asarray(names, dtype=object)[support]
        elif step is not chain[-1]:
            try:
                names = step.get_feature_names_out(names)
            except AttributeError:  # the step, or one inside it, does not name its output
                names = None
    return {} if offered is None or used is None else offered | dict.fromkeys(used, True)
