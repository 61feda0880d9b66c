"""Survival curves, and the path of a penalised Cox model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .._utils.target import check_survival_target
from .._utils.validation import check_number
from ._axes import BLUE, PLAIN, RED, axes, legend, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_kaplan_meier(
    y: ArrayLike,
    by: ArrayLike | None = None,
    *,
    unit: str | None = None,
    times: ArrayLike | None = None,
    confidence: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot Kaplan-Meier curves with log-log bands, marks for censoring, and numbers at risk.

    Parameters
    ----------
    y : structured array of shape (n_patients,)
        Events and times, as in scikit-survival.
    by : array-like of shape (n_patients,), default=None
        A label for each patient; each label gets a curve. Categories keep their order.
    unit : str, default=None
        Of the times, such as "days".
    times : array-like, default=None
        Where to put the ticks, and count the patients whose time is at least that.
    confidence : float, default=0.95
        The level of the pointwise bands.
    ax : Axes, default=None

    Returns
    -------
    Axes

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

    event, time = check_survival_target(y, allow_all_censored=True)
    check_consistent_length(time, by)
    check_number(confidence, "confidence", above=0, below=1)
    labels = pd.Categorical(["All"] * len(time) if by is None else by).remove_unused_categories()
    if labels.isna().any():
        raise ValueError(f"by is empty for {labels.isna().sum()} patients. Label or drop them.")
    end = time.max() or 1.0
    if times is None:
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end))
        times = ticks[ticks <= end]
    ticks = np.asarray(times, dtype=float)
    ax, lines = axes(ax, 5.5, 3.9 + 0.2 * len(labels.categories)), {}

    def write(text: str, x: float, row: int, shift: float = 0, **look: Any) -> None:
        place: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "annotation_clip": False}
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
        [lines[label]] = ax.step(steps, survival, where="post", **look)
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
        legend(ax, lines)
    return ax


def plot_penalty_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the size of each group's coefficients as the penalty falls, and mark the chosen one.

    Parameters
    ----------
    model : GroupLassoCox or TriangulationGroupLassoCox
        Fitted. An adaptive model shows its second stage.
    ax : Axes, default=None

    Returns
    -------
    Axes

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
    ax, lines = axes(ax), {}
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
