"""The figures of held-out predictions, for a comparison and for a validation."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import plotting
from ..model_selection import TREAT_ALL, Comparison, Evaluation
from ._page import Picture, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LETTER_INCHES = 0.085


def room_for_names(result: Evaluation) -> float:
    """Return the width of the longest model's name, in inches."""
    return _LETTER_INCHES * max(len(str(name)) for name in result.scores.index)


def scores_picture(result: Evaluation) -> Picture:
    """Draw each model's score and interval."""
    size = 3.8 + room_for_names(result), 1.0 + 0.27 * len(result.scores)
    caption = "Each model's score on held-out patients, and its interval."
    return picture("scores", partial(plotting.plot_scores, result), *size, caption)


def prediction_pictures(result: Evaluation, name: str) -> Iterator[Picture]:
    """Draw what suits the outcome. Where only one model fits in a figure, it is `name`."""
    predictions = plotting.out_of_fold(result)
    own = predictions[predictions["model"] == name]
    side = max(4.6, room_for_names(result) + 2.6)
    size = side, side - 0.2
    if "observed" in predictions and predictions["score"].notna().any():
        yield picture("roc", partial(plotting.plot_roc, result), *size, _roc_caption(result))
    probable = predictions.loc[predictions["probability"].notna(), "model"].unique()
    if len(probable):
        baselines = plotting.baselines_of(result)
        rivals = [model for model in probable if model not in baselines] or list(probable)
        chosen = name if name in rivals else result.scores.loc[rivals, "mean"].idxmax()
        caption = (
            f"Calibration of the model {chosen}, in bins of equal counts and as a thin smooth "
            f"curve. {_bands(result)}"
        )
        draw = partial(plotting.plot_calibration, result, models=[chosen])
        yield picture("calibration", draw, *size, caption)
    if TREAT_ALL in result.net_benefit:
        caption = (
            "Decision curves. A model is of use at the thresholds where it lies above treating "
            "everyone and treating no one."
        )
        draw = partial(plotting.plot_decision_curve, result)
        yield picture("decision-curves", draw, side + 0.4, side - 0.4, caption)
    if "event" in predictions:
        yield _risk_groups(result, name, own)
    elif result.settings["task"] == "regression":
        caption = f"The held-out prediction of the model {name}, against each outcome."
        yield picture("predictions", partial(_scatter, own), *size, caption)
    elif own["score"].isna().all() and own["predicted"].notna().all():
        side = 3.5 + 0.3 * own["observed"].nunique()
        caption = f"The held-out predictions of the model {name}, as shares of each true class."
        yield picture("confusion", partial(_confusion, own), side + 0.4, side, caption)


def _bands(result: Evaluation) -> str:
    return (
        f"Bands are pointwise {100 * result.settings['confidence']:g}% intervals from resampling "
        "patients, and take the fitted models as given."
    )


def _roc_caption(result: Evaluation) -> str:
    caption = "ROC curves."
    if isinstance(result, Comparison):
        caption = (
            "ROC curves of all out-of-fold predictions together, so their areas can differ a "
            "little from the means over folds."
        )
    n_models = len(result.scores) - len(plotting.baselines_of(result))
    if n_models > 3:
        caption += " The best three models are drawn."
    return f"{caption} {_bands(result)}"


def _risk_groups(result: Evaluation, name: str, table: pd.DataFrame) -> Picture:
    """Draw the survival of the patients either side of a model's threshold, or else its median."""
    is_comparison = isinstance(result, Comparison)
    thresholds = result.settings["threshold"]
    threshold = None
    if not is_comparison and isinstance(thresholds, dict):
        threshold = thresholds.get(name)
    risk = plotting.comparable_scores(result, table)
    if threshold is not None:
        risk = table["probability"].fillna(risk)
    patients = table.assign(risk=risk).groupby(["patient", "event", "time"])["risk"].mean()
    y = np.rec.fromarrays([patients.index.get_level_values(key) for key in ("event", "time")])
    if threshold is None:
        high = patients > patients.median()
        cut = "the median held-out risk"
    else:
        high = patients >= threshold
        cut = f"the threshold of {threshold:.3g}"
    by = pd.Categorical.from_codes(high.to_numpy(dtype=int), ["Lower risk", "Higher risk"])
    caption = (
        f"Kaplan-Meier curves of the patients above and below {cut} from “{name}”, with "
        "log-log intervals. Ticks mark censoring."
    )
    if is_comparison and len(result.settings["models"]) > 1:
        caption += " The gap is optimistic, as this is the best of several models."
    # Out-of-fold risks were learned from the other patients' outcomes, so no log-rank test holds.
    confidence = result.settings["confidence"]
    draw = partial(plotting.plot_kaplan_meier, y, by, confidence=confidence, test=not is_comparison)
    return picture("kaplan-meier", draw, 5.6, 4.4, caption)


def _scatter(table: pd.DataFrame, ax: "Axes") -> None:
    rows = table.groupby("row")[["observed", "predicted"]].mean()
    ax.axline((rows["observed"].mean(),) * 2, slope=1, color="0.6", linewidth=0.8, linestyle=":")
    ax.scatter(rows["predicted"], rows["observed"], s=12, alpha=0.7)
    ax.set(xlabel="Predicted", ylabel="Observed")


def _confusion(table: pd.DataFrame, ax: "Axes") -> None:
    shares = pd.crosstab(table["observed"], table["predicted"], normalize="index")
    square = shares.reindex(columns=shares.index.union(shares.columns), fill_value=0)
    plotting.heat_map(ax, square, "{:.2f}", cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="Predicted class", ylabel="True class")
