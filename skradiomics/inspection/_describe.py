"""The table of a model's features."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._utils.types import ClassLabel
from ..features import identify_feature
from ._formula import why_no_formula, write_formula
from ._model import read_model
from ._reading import Reading
from ._terms import Column, Term
from ._trace import Trace

_RATIOS = {"logit": "odds", "softmax": "odds", "cox": "hazard"}
_NUMBERS = ["coef", "ratio", "sd", "ratio_per_sd", "transformed_coef"]
_COLUMNS = [
    "feature",
    "name",
    "family",
    "ibsi_id",
    "unit",
    "coef",
    "ratio",
    "sd",
    "ratio_per_sd",
    "imputed",
    "transform",
    "transformed_coef",
]


def describe_model(
    model: BaseEstimator, *, horizon: ArrayLike | None = None, pos_label: ClassLabel = None
) -> pd.DataFrame:
    """List the features that a fitted model uses, with their coefficients in their own units.

    Scalers, selectors and PCA are folded into the coefficients. Those are measured on the fitted
    steps themselves, and a step that does not prove to be linear leaves NaN.

    Parameters
    ----------
    model : estimator
        Fitted; usually a Pipeline, which may start from Regions or from a table.
    horizon : float or list of float, default=None
        For a Cox model, the times at which the formula gives the survival.
    pos_label : label, default=None
        Which of two classes the coefficients speak for; by default ``classes_[1]``.

    Returns
    -------
    DataFrame
        A row for each feature in use, under its name in X or as extracted. A category has a row
        for each level, such as ``stage[II]``, and an imputer's flag is ``age[missing]``.

        - ``feature``, and its IBSI ``name``, ``family``, ``ibsi_id`` and ``unit``, or "".
        - ``coef``, for one unit, and its odds or hazard ``ratio``.
        - ``sd`` and ``ratio_per_sd``, if a StandardScaler saw the training rows.
        - ``imputed``: what an empty cell counts as.
        - ``transform``: the steps on its way that are not linear, such as a log or ComBat. Then
          ``coef`` is NaN, and ``transformed_coef`` is for one unit of what they give.
        - ``class``, with more than two: each has its rows, and odds are against the first.

        Its ``attrs`` hold ``formula``, the text of :func:`model_formula` or None; ``no_formula``,
        the reason for None; ``intercept``; ``link``; ``ratio``, which is "odds", "hazard" or None;
        and ``positive``, the class that the coefficients speak for.

    See Also
    --------
    model_formula : The same model as one expression.
    feature_importance : What any model's score rests on, linear or not.
    skradiomics.plotting.plot_nomogram : A linear model as a chart of points.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skradiomics.inspection import describe_model
    >>> X = pd.DataFrame({"ct__morph_diam": [8, 12, 15, 21, 30, 34]})
    >>> model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, [0, 0, 1, 0, 1, 1])
    >>> describe_model(model)[["name", "ibsi_id", "unit", "ratio"]].round(1)
    for class 1                    name ibsi_id unit  ratio
    ct__morph_diam  Maximum 3D diameter    L0JK   mm    1.1
    """
    reading, trace = read_model(model, pos_label)
    rows = []
    if len(reading.scores) < 2:
        rows = _rows(reading, trace, next(iter(reading.scores), None))
    else:
        labels = reading.classes or range(len(reading.scores))
        for label, score in zip(labels, reading.scores, strict=True):
            rows += [row | {"class": label} for row in _rows(reading, trace, score)]
    columns = ["class", *_COLUMNS] if len(reading.scores) > 1 else _COLUMNS
    table = pd.DataFrame(rows, [row["label"] for row in rows], columns)
    table = table.astype(dict.fromkeys(_NUMBERS, float))
    if reading.link in _RATIOS:
        with np.errstate(over="ignore"):  # one unit may be far more than the feature's range
            table["ratio"] = np.exp(table["coef"])
            table["ratio_per_sd"] = np.exp(table["coef"] * table["sd"])
    if len(reading.classes) == 2:  # so that a printed table says which way its signs point
        table.columns.name = f"for class {reading.classes[1]!r}"
    reason = why_no_formula(reading)
    table.attrs.update(
        formula=None if reason else write_formula(reading, trace, horizon),
        no_formula=reason or None,
        intercept=reading.scores[0].offset if len(reading.scores) == 1 else None,
        link=reading.link,
        ratio=_RATIOS.get(reading.link or ""),
        positive=reading.classes[1] if len(reading.classes) == 2 else None,
    )
    return table


def _rows(reading: Reading, trace: Trace, score: Column | None) -> list[dict[str, object]]:
    """Describe the features of one score, in the order in which they were extracted."""
    terms_of: dict[str, dict[Term, float]] = {}
    if score is None:  # the model is not linear, so its features have no weights
        terms_of = {feature: {} for feature in reading.used}
    else:
        for term, weight in score.weights.items():
            for feature in term.features:
                terms_of.setdefault(feature, {})[term] = weight

    rows = []
    for feature, change in trace.features.items():
        if feature in terms_of:
            about = {"feature": feature, **identify_feature(feature, change)}
            for label, terms in _by_label(feature, terms_of[feature]).items():
                rows.append({**about, "label": label, **_effect(feature, terms, trace)})
    return rows


def _by_label(feature: str, terms: dict[Term, float]) -> dict[str, dict[Term, float]]:
    """Share out a feature's terms among its rows: one for each level, and one for the rest."""
    if not terms:
        return {feature: {}}
    by_label: dict[str, dict[Term, float]] = {}
    for term, weight in terms.items():
        label = term.label if term.kind == "indicator" else feature
        by_label.setdefault(label, {})[term] = weight
    return by_label


def _effect(feature: str, terms: dict[Term, float], trace: Trace) -> dict[str, object]:
    """Add up the terms of one row: a feature may reach the model along several branches."""
    transforms = dict.fromkeys(term.transform for term in terms if term.kind == "transformed")
    fills = {term.imputed for term in terms}
    effect: dict[str, object] = {"transform": "; ".join(transforms)}
    if len(fills) == 1 and None not in fills:
        effect["imputed"] = fills.pop()
    if terms and not transforms:
        effect["coef"] = sum(terms.values())
        effect["sd"] = next((trace.spread[term] for term in terms if term in trace.spread), np.nan)
    elif len(terms) == 1 and next(iter(terms)).label == feature:
        effect["transformed_coef"] = sum(terms.values())
    return effect
