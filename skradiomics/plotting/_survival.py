"""Survival curves, and the path of a penalised Cox model."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._utils.types import Floats, Indices
from .._utils.validation import check_number
from ..inspection import log_rank_test, read_curves
from ..survival import cox_summary
from ._axes import BLUE, PLAIN, RED, Look, axes, legend, p_value_text, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_kaplan_meier(
    y: ArrayLike,
    by: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    test: bool = True,
    unit: str | None = None,
    times: ArrayLike | None = None,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot Kaplan-Meier curves with log-log bands, marks for censoring, and numbers at risk.

    With several curves, the legend gives the log-rank test, and the hazard ratio of each to the
    first with its interval.

    Parameters
    ----------
    y : structured array of shape (n_patients,)
        Events and times, as in scikit-survival.
    by : array-like of shape (n_patients,), default=None
        A label for each patient, in the order of `y`. Each label gets a curve, and categories keep
        their order.
    groups : array-like of shape (n_patients,), default=None
        Each row's patient, who counts once in a curve. By default the index of `by` if it
        repeats, or else as the rows' shared outcomes show.
    test : bool, default=True
        Whether to give the test and the ratios. They hold for labels that were chosen without
        looking at `y`, so not for those of :func:`~skradiomics.survival.optimal_cutpoint`.
    unit : str, default=None
        Of the times, such as "days".
    times : array-like, default=None
        Where to put the ticks, and count the patients whose time is at least that.
    confidence : float, default=0.95
        The level of the pointwise bands, and of the ratios' intervals.
    ax : Axes, default=None

    Returns
    -------
    Axes

    See Also
    --------
    skradiomics.inspection.log_rank_test : The test alone.
    skradiomics.survival.cox_summary : The hazard ratios as a table.

    References
    ----------
    .. [1] Kaplan EL, Meier P (1958). Nonparametric estimation from incomplete observations. Journal
       of the American Statistical Association 53(282), 457-481.
       https://doi.org/10.1080/01621459.1958.10501452

    Examples
    --------
    >>> from sksurv.util import Surv
    >>> from skradiomics.plotting import plot_kaplan_meier
    >>> y = Surv.from_arrays([True, False, True, False], [2, 3, 5, 8])
    >>> plot_kaplan_meier(y, unit="years").lines[0].get_ydata()
    array([1.   , 0.75 , 0.75 , 0.375, 0.375])
    """
    from matplotlib.ticker import MaxNLocator
    from sksurv.nonparametric import kaplan_meier_estimator

    check_number(confidence, "confidence", above=0, below=1)
    labels, event, time, patients = read_curves(y, by, groups)
    end = time.max() or 1.0
    if times is None:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end))
        times = ticks[ticks <= end]
    ticks = np.asarray(times, dtype=float)
    ax = axes(ax, 5.5, 3.9 + 0.2 * len(labels.categories))
    lines = {}

    def write(text: str, x: float, row: int, shift: float = 0, **look: Any) -> None:
        """Write in the table of numbers at risk, under the time `x` and `shift` points aside."""
        place: Look = {"xycoords": ax.get_xaxis_transform(), "annotation_clip": False}
        offset = shift, -44 - 13 * row
        ax.annotate(text, (x, 0), offset, textcoords="offset points", **place, **look, **PLAIN)

    write("At risk", 0, 0, -20, ha="right", size="small", weight="bold")
    for number, label in enumerate(labels.categories):
        rows, look = labels.codes == number, style(number)
        colour = look["color"]
        steps, survival, band = kaplan_meier_estimator(
            event[rows], time[rows], conf_level=confidence, conf_type="log-log"
        )
        # The interval is undefined before the first event, and given as (0, 0) there.
        low, high = np.c_[[1, 1], np.where(survival == 1, 1, band)]
        steps, survival = np.r_[0, steps], np.r_[1, survival]
        lines[label] = ax.step(steps, survival, where="post", **look)[0]
        ax.fill_between(steps, low, high, step="post", color=colour, alpha=0.13, linewidth=0)
        censored = np.isin(steps, time[rows & ~event])
        ax.plot(steps[censored], survival[censored], "|", color=colour, markersize=5)
        write(str(label), 0, number + 1, -20, ha="right", size="small", color=colour)
        for tick in ticks:
            write(str(np.sum(time[rows] >= tick)), tick, number + 1, ha="center", size="small")
    ax.set(xticks=ticks, xlim=(0, 1.02 * ticks.max(initial=end)), ylim=(0, 1.03))
    ax.set_ylabel("Probability of no event")
    ax.set_xlabel("Time" if unit is None else f"Time ({unit})", **PLAIN)
    if by is not None:
        summary = _summary(labels, event, time, patients, confidence) if test else ""
        legend(ax, lines, title=summary)
    return ax


def _summary(
    labels: pd.Categorical, event: np.ndarray, time: Floats, patients: Indices, confidence: float
) -> str:
    """Put the log-rank test and the hazard ratios into words, as far as the events allow them."""
    y = np.rec.fromarrays([event, time])
    if len(labels.categories) < 2 or not event.any():
        return ""
    result = log_rank_test(y, labels, groups=patients)
    if not result.df:
        return ""
    lines = [f"Log-rank {p_value_text(result.p_value)}"]
    first, *others = labels.categories
    indicators = np.eye(len(labels.categories))[labels.codes, 1:]
    try:
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            ratios = cox_summary(indicators, y, confidence=confidence, groups=patients)
    except (ValueError, ConvergenceWarning):  # a ratio is 0 or infinite, as for no events
        return lines[0]
    for label, row in zip(others, ratios.itertuples(), strict=True):
        interval = f"{100 * confidence:g}% CI {row.ci_low:.2f} to {row.ci_high:.2f}"
        lines.append(f"HR, {label} to {first}: {row.hazard_ratio:.2f} ({interval})")
    return "\n".join(lines)


def plot_penalty_path(model: BaseEstimator, *, ax: Axes | None = None) -> Axes:
    """Plot the size of each group's coefficients as the penalty falls, and mark the chosen one.

    Parameters
    ----------
    model : GroupLassoCox or TriangulationGroupLassoCox
        Fitted. An adaptive model shows its second stage.
    ax : Axes, default=None

    Returns
    -------
    Axes

    See Also
    --------
    skradiomics.survival.GroupLassoCox : Fits the path.
    plot_entry_penalties : The penalty at which each triangle enters.

    Examples
    --------
    >>> from skradiomics import TriangulationGroupLassoCox
    >>> from skradiomics.datasets import make_roi_survival
    >>> from skradiomics.plotting import plot_penalty_path
    >>> X, y = make_roi_survival(100, n_triangles=10, random_state=0)
    >>> model = TriangulationGroupLassoCox(n_triangles=10, alpha="bic").fit(X, y)
    >>> plot_penalty_path(model).get_xscale()
    'log'
    """
    check_is_fitted(model)
    cox = getattr(model, "cox_", model)
    groups = np.arange(len(cox.coef_)) if cox.groups is None else np.asarray(cox.groups)
    penalised = cox.alphas_ > 0
    if penalised.sum() < 2:
        raise ValueError("The model has no path. Fit it with alpha='cv', or give it alphas.")
    ax = axes(ax)
    lines = {}
    for group in np.unique(groups[groups >= 0]):
        norms = np.linalg.norm(cox.coef_path_[penalised][:, groups == group], axis=1)
        chosen = group in cox.selected_groups_
        colour, width = (BLUE, 1.5) if chosen else ("#AAAAAA", 0.8)
        [line] = ax.plot(cox.alphas_[penalised], norms, color=colour, lw=width, zorder=2 + chosen)
        lines["Selected" if chosen else "Not selected"] = line
    lines[f"Chosen, {cox.alpha_:.2g}"] = ax.axvline(cox.alpha_, color=RED, linestyle=":")
    ax.set(xscale="log", xlabel="Penalty, α", ylabel="Norm of a group's coefficients")
    ax.set_ylim(top=1.25 * ax.get_ylim()[1])  # room for the legend
    ax.xaxis.set_inverted(True)
    legend(ax, dict(sorted(lines.items(), reverse=True)), loc="upper left")
    return ax
