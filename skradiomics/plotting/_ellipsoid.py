"""A lesion's uptake profile and its gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..ellipsoid import EllipsoidFit, fit_ellipsoid, gradient_map
from ..region import Region
from ._axes import BLUE, GREY, PLAIN, RED, axes, legend
from ._region import plot_region

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRADIENTS = {"g": "Gradient, g", "gn": "Normalised gradient, gn", "gw": "Weighted gradient, gw"}


def plot_uptake_profile(
    lesion: Region | EllipsoidFit, *, label: str = "Uptake (SUV)", ax: Axes | None = None
) -> Axes:
    """Plot each voxel's uptake against its ellipsoidal radius, with the fitted profiles.

    Parameters
    ----------
    lesion : Region or EllipsoidFit
    label : str, default="Uptake (SUV)"
        What the image measures, with its unit.
    ax : Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.plotting import plot_uptake_profile
    >>> X, _ = make_lesions(1, random_state=0)
    >>> len(plot_uptake_profile(X["region"].iloc[0]).lines)
    3
    """
    fit = lesion if isinstance(lesion, EllipsoidFit) else fit_ellipsoid(lesion)
    order = np.argsort(fit.u)
    ax, u, lines = axes(ax), fit.u[order], {}
    dots: dict[str, Any] = {"markersize": 2.5, "markeredgewidth": 0, "rasterized": True}
    alpha = np.clip(15 / np.sqrt(len(u)), 0.1, 1)
    [lines["Voxels"]] = ax.plot(u, fit.values[order], "o", color=GREY, alpha=alpha, **dots)
    name = f"Non-increasing fit, h1 = {fit.h1:.2f}"
    [lines[name]] = ax.step(u, fit.isotonic[order], where="mid", color=RED)
    [lines["Smooth profile, f"]] = ax.plot(u, fit.smooth[order], "--", color=BLUE, linewidth=2)
    ax.set_xlabel("Squared ellipsoidal radius, u")
    ax.set_ylabel(label, **PLAIN)
    legend(ax, lines, markerscale=2)
    return ax


def plot_gradient_map(
    region: Region, kind: str = "gn", *, fit: str = "least_squares", **options: Any
) -> Figure:
    """Show a lesion's gradients on its scan: red where uptake falls outwards, blue where it rises.

    Parameters
    ----------
    region, kind, fit
        As in :func:`~skradiomics.ellipsoid.gradient_map`.
    **options
        For :func:`plot_region`, such as `plane` and `ax`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.plotting import plot_gradient_map
    >>> X, _ = make_lesions(1, random_state=0)
    >>> len(plot_gradient_map(X["region"].iloc[0], plane="axial").axes)
    1
    """
    gradients = gradient_map(region, kind, fit=fit)
    most = np.abs(gradients.intensities()).max() or 1.0
    look: dict[str, Any] = {"cmap": "RdBu_r", "limits": (-most, most), "label": _GRADIENTS[kind]}
    return plot_region(region, overlay=gradients, **look | options)
