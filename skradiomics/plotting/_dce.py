"""Contrast curves, and the poorly perfused subvolume."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..region import Patch, Region
from ._axes import PLAIN, axes, legend, style
from ._region import plot_region

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_dce_curves(
    region: Region,
    subvolume: Region | None = None,
    *,
    label: str = "Signal",
    ax: Axes | None = None,
) -> Axes:
    """Plot the median of a 4D Region's voxel curves, with their 10th to 90th percentiles.

    Parameters
    ----------
    region : Region
        A raw or normalised contrast scan.
    subvolume : Region, default=None
        An image that is 1 in the subvolume, whose curves are then shown apart from the rest.
    label : str, default="Signal"
        What the image measures, with its unit.
    ax : Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.plotting import plot_dce_curves
    >>> X, _, _ = make_dce(1, random_state=0)
    >>> plot_dce_curves(X["region"].iloc[0]).get_xlabel()
    'Time (s)'
    """
    patch = region.load(dynamic=True)
    curves = patch.intensities()
    parts = {"Region": curves}
    if subvolume is not None:
        inside = _ones(subvolume).mask_on(patch)[patch.intensity_mask]
        parts = {"Subvolume": curves[inside], "The rest": curves[~inside]}
    times = np.arange(curves.shape[1]) if patch.times is None else patch.times
    ax, lines = axes(ax), {}
    for number, (name, part) in enumerate(parts.items()):
        if len(part):
            low, median, high = np.percentile(part, [10, 50, 90], axis=0)
            look = style(number)
            ax.fill_between(times, low, high, color=look["color"], alpha=0.2, linewidth=0)
            [lines[f"{name}, {len(part):,} voxels"]] = ax.plot(times, median, **look)
    ax.set_xlabel("Frame" if patch.times is None else "Time (s)")
    ax.set_ylabel(label, **PLAIN)
    legend(ax, lines, title="Median, and 10th to 90th percentile")
    return ax


def plot_subvolume(
    scan: Region,
    subvolume: Region,
    *,
    reference: Region | None = None,
    probability: Region | None = None,
    **options: Any,
) -> Figure:
    """Outline a tumour's subvolume on its scan, or on the map of probabilities behind it.

    Parameters
    ----------
    scan : Region
        With the tumour's contour.
    subvolume : Region
        An image that is 1 in the subvolume, as ``SubvolumeTransformer.masks`` gives.
    reference : Region, default=None
        Another such image, as :func:`~skradiomics.dce.subvolume_mask` gives.
    probability : Region, default=None
        A map from ``SubvolumeTransformer.probability_maps``.
    **options
        For :func:`plot_region`, such as `plane`, `frame` and `ax`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import subvolume_mask
    >>> from skradiomics.plotting import plot_subvolume
    >>> X, _, truth = make_dce(1, random_state=0)
    >>> core = subvolume_mask(truth["blood_volume"].iloc[0])
    >>> len(plot_subvolume(X["region"].iloc[0], core).axes)
    3
    """
    named = {"Subvolume": subvolume, "Reference": reference}
    look: dict[str, Any] = {"contours": {n: _ones(r) for n, r in named.items() if r is not None}}
    if probability is not None:
        look |= {"overlay": probability, "limits": (0, 1), "cmap": "cividis"}
        look["label"] = "Probability of low blood volume"
    return plot_region(scan, **look | options)


def _ones(subvolume: Region) -> Patch:
    patch = subvolume.load()
    if not np.isin(patch.intensities(), (0, 1)).all():
        raise ValueError(
            "A subvolume's image must be 1 inside it and 0 elsewhere. Make one with "
            "SubvolumeTransformer.masks or subvolume_mask."
        )
    return patch.replace(mask=patch.mask & (patch.image == 1))
