"""What finished models, and plain arrays of risks or markers, say of new patients."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._utils.steps import fitted_steps
from .._utils.target import Target, check_survival_target
from .._utils.types import Floats, TableLike, TargetLike
from .._utils.validation import listing
from ..region import rows_seen_in_fit
from ._formulas import Responses
from ._ids import as_table
from ._responses import ask, ask_of_survival, from_risks, last_step, survival_curves
from ._steps import horizon_of

_OTHER_UNIT = 6  # times longer or shorter
_FEWEST_EVENTS = 5
_WIDEST_LOG_HAZARDS = 50  # between two patients; an age in years or a volume may span more


def check_finished(name: str, model: BaseEstimator, X: TableLike | None) -> None:
    """Refuse a model that is not fitted, or that is known to have been fitted on these scans."""
    if X is None:
        raise ValueError(f"The model {name!r} needs X, the new patients' scans or features.")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise NotFittedError(
            f"The model {name!r} is not fitted, and validate fits nothing. Fit it on the training "
            "patients, or cross-validate it with compare."
        ) from None
    frame = as_table(X)
    if frame is None:
        return
    seen = rows_seen_in_fit(fitted_steps(model), frame)
    if seen:
        cases = frame.index[seen].unique()
        raise ValueError(
            f"The model {name!r} was trained on the scans of cases {listing(cases)}, so its score "
            "on them would be too high. Leave them out. For that apparent score, give its "
            "predictions as an array."
        )


def ask_model(
    model: BaseEstimator, X: TableLike, outcome: Target
) -> tuple[Responses, float | None]:
    """Return a model's answers, for y's classes, and any threshold that it holds."""
    last, table = last_step(model, X)
    if outcome.survival and hasattr(last, "classes_"):
        raise ValueError(
            "It is a classifier, and y is a survival target. If it predicts the event by some "
            "time, give model.predict_proba(X)[:, 1] in its place, and that time as horizon=."
        )
    if not (outcome.survival or outcome.continuous or hasattr(last, "classes_")):
        raise ValueError(
            "It has no classes, and y holds class labels. For a survival model, make y with "
            "sksurv.util.Surv.from_arrays(event, time)."
        )
    responses = ask(last, table, outcome)
    if outcome.horizon is not None:
        _check_horizon(outcome.horizon, last, table, responses)
    if outcome.survival:
        _check_time_unit(last, table, outcome)
    if hasattr(last, "classes_"):
        responses = _for_classes(responses, last.classes_, outcome)
    # As TunedThresholdClassifierCV and FixedThresholdClassifier hold it, unless it is "auto".
    threshold = getattr(last, "best_threshold_", getattr(last, "threshold", None))
    return responses, threshold if isinstance(threshold, float) else None


def predict_risks(model: BaseEstimator, X: TableLike, horizon: float | None) -> pd.DataFrame:
    """Return a survival model's ``score`` and, if it has one, its ``risk`` by the horizon."""
    own = horizon_of(model)
    if own is not None and horizon not in (None, own):
        raise ValueError(f"The model predicts the status at {own:g}. Leave out horizon=.")
    last, table = last_step(model, X)
    responses = ask_of_survival(last, table, horizon)
    found = {"score": responses["risk"]}
    if horizon is not None:
        _check_horizon(horizon, last, table, responses)
    if "predict_proba" in responses:
        found["risk"] = responses["predict_proba"][:, 1]
    return pd.DataFrame(found)


def read_array(values: TargetLike, outcome: Target, is_marker: bool) -> Responses:
    """Return what an array says: probabilities if all its values can be, or else a marker."""
    classes = np.unique(outcome.y).tolist() if not (outcome.survival or outcome.continuous) else []
    if isinstance(values, pd.DataFrame) and set(values.columns) == set(classes):
        values = values[classes]
    numbers = _as_numbers(values)
    is_probability = not is_marker and numbers.min() >= 0 and numbers.max() <= 1
    if numbers.ndim == 2 or len(classes) > 2:
        if numbers.shape[1:] != (len(classes),) or not np.allclose(numbers.sum(1), 1, atol=0.02):
            each = f", or the probabilities of {listing(map(repr, classes))}" if classes else ""
            one = "one number for each row" if len(classes) <= 2 else "a model"
            raise ValueError(f"Its shape is {numbers.shape}. Give {one}{each}.")
        return {"predict_proba": numbers}
    if outcome.continuous:
        return {"predict": numbers}
    if outcome.survival:
        return _of_survival(numbers, outcome, is_probability, is_marker)
    if outcome.positive is None:
        raise ValueError(
            f"Its higher values may stand for either of {listing(map(repr, classes))}. Pass that "
            "class as pos_label=."
        )
    # Responses speak of the second class, as scikit-learn's do. `positive` is 1 if that is it.
    responses = {"decision_function": numbers if outcome.positive else -numbers}
    if is_probability:
        columns = (1 - numbers, numbers) if outcome.positive else (numbers, 1 - numbers)
        responses["predict_proba"] = np.column_stack(columns)
    return responses


def _as_numbers(values: TargetLike) -> Floats:
    table = pd.DataFrame(values)
    try:
        numbers = table.astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError("It is neither a fitted model nor an array of numbers.") from None
    gaps = ~np.isfinite(numbers).all(axis=1)
    if gaps.any():
        raise ValueError(f"Cases {listing(table.index[gaps])} have no value. Leave them out.")
    return numbers[:, 0] if numbers.shape[1] == 1 else numbers


def _of_survival(risk: Floats, outcome: Target, is_probability: bool, is_marker: bool) -> Responses:
    responses = {"risk": risk}
    if is_probability:
        responses |= from_risks(risk)
    elif not is_marker and np.ptp(risk) < _WIDEST_LOG_HAZARDS:
        responses["log_hazard"] = risk
    if outcome.horizon is None:  # the time that the risks are for is not known
        responses.pop("predict_proba", None)
    return responses


def _for_classes(responses: Responses, known: np.ndarray, outcome: Target) -> Responses:
    """Put a classifier's columns in the order of y's classes, which may be fewer than its own."""
    classes, own = np.unique(outcome.y).tolist(), np.asarray(known).tolist()
    strangers = [label for label in classes if label not in own]
    if strangers:
        raise ValueError(
            f"It was trained on the classes {listing(map(repr, own))}, and y has "
            f"{listing(map(repr, strangers))}. Code the outcome as it was in training."
        )
    columns = [own.index(label) for label in classes]
    found = {
        method: values[:, columns] if values.ndim == 2 else values
        for method, values in responses.items()
    }
    if "decision_function" in found:
        if len(own) == 2 and columns[0] == 1:  # the two classes have changed places
            found["decision_function"] = -found["decision_function"]
        elif len(own) > len(classes) == 2:  # two of several: the second's lead over the first
            found["decision_function"] = np.diff(found["decision_function"])[:, 0]
    return found


def _check_horizon(
    horizon: float, last: BaseEstimator, table: TableLike, responses: Responses
) -> None:
    """Refuse a horizon outside a model's training events, as one in another unit is."""
    risks = responses.get("predict_proba")
    if risks is not None and risks[:, 1].any():
        return
    curves = survival_curves(last, table)
    if curves is None:
        return
    times, survival = curves
    first = times[np.argmax((survival < 1).any(axis=0))]
    raise ValueError(
        f"Its curves run from the first training event, at {first:g}, to {times[-1]:g}, so it has "
        f"no risk for horizon={horizon:g}. Give the horizon, and the times in y, in the unit of "
        "training. To judge its ranking alone, give model.predict(X) in its place."
    )


def _check_time_unit(last: BaseEstimator, table: TableLike, outcome: Target) -> None:
    """Warn of times that are unlike those of training by as much as days are unlike weeks."""
    curves = None if outcome.horizon is None else survival_curves(last, table)
    event, time = check_survival_target(outcome.y)
    if curves is None or event.sum() < _FEWEST_EVENTS:
        return
    times, survival = curves
    has_event = (np.diff(survival, prepend=1.0) < 0).any(axis=0)
    then, now = np.median(times[has_event]), np.median(time[event])
    if not then / _OTHER_UNIT < now < then * _OTHER_UNIT:
        warnings.warn(
            f"Half the events came by {then:g} in training, and by {now:g} here. Check that the "
            "times and the horizon are in the unit of training.",
            stacklevel=4,
        )
