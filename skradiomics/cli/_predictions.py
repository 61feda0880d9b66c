"""What `predict` writes for classes, numbers and survival."""

from argparse import Namespace
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from .. import model_selection
from .._utils.validation import check_number
from ._saved import Saved


def prediction_table(saved: Saved, X: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    """Return a row for each case, with its risk or score and what is predicted."""
    model, threshold = saved.model, saved.threshold(options)
    if not (is_classifier(model) or is_regressor(model)):
        return _survival_predictions(saved, X, options.horizon or saved.notes.horizon, threshold)
    if options.horizon:
        raise ValueError("The model does not predict survival. Leave out --horizon.")
    if options.threshold is not None and not saved.two_classes:
        raise ValueError(
            "--threshold is on the risk of a positive class, and the model has none. If it has "
            "two classes, save it with the note 'pos_label'."
        )
    if is_regressor(model):
        return pd.DataFrame({"predicted": np.ravel(model.predict(X))})
    if not hasattr(model, "predict_proba"):
        return _scored_classes(saved, X, threshold)
    table = pd.DataFrame({"predicted": model.predict(X)})
    chances = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    if threshold is not None and not saved.two_classes:  # nothing says which class it was meant for
        table = table.drop(columns="predicted")
    elif threshold is not None:
        check_number(threshold, "The threshold", at_least=0, at_most=1)
        table["predicted"] = _classes_at(saved, chances[saved.two_classes[1]] >= threshold)
    if saved.notes.classes:
        return pd.concat([chances[saved.notes.classes[1]].rename("risk"), table], axis=1)
    return pd.concat([chances.add_prefix("probability_"), table], axis=1)


def _scored_classes(saved: Saved, X: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """Predict with a classifier that has no probabilities, whose threshold is on its score."""
    model = saved.model
    if threshold is None:
        return pd.DataFrame({"predicted": model.predict(X)})
    if not (saved.two_classes and hasattr(model, "decision_function")):
        raise ValueError(
            "A threshold is on the score of a positive class, and the model has none. Save it "
            "with the note 'pos_label', or without a threshold."
        )
    towards_positive = 1 if saved.two_classes[1] == model.classes_[1] else -1
    score = towards_positive * np.ravel(model.decision_function(X))
    return pd.DataFrame({"score": score, "predicted": _classes_at(saved, score >= threshold)})


def _classes_at(saved: Saved, is_positive: Iterable[bool]) -> list[object]:
    negative, positive = saved.two_classes
    return [positive if high else negative for high in is_positive]


def _survival_predictions(
    saved: Saved, X: pd.DataFrame, horizon: float | None, threshold: float | None
) -> pd.DataFrame:
    table = model_selection.predict_risks(saved.model, X, horizon)
    if threshold is not None:
        is_high = table["risk" if "risk" in table else "score"] >= threshold
        table["predicted"] = np.where(is_high, "higher risk", "lower risk")
    return table.rename(columns={"risk": f"risk_by_{horizon or 0:g}"})
