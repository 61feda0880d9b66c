"""A map of habitats on its scan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.validation import check_number
from ..region import Region
from ._axes import BLUE, GREEN, PINK, RED, SKY, legend
from ._region import plot_region

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's, without the orange of the contour; further habitats take matplotlib's.
_COLOURS = (BLUE, GREEN, RED, PINK, "#F0E442", SKY)


def plot_habitats(
    region: Region, habitats: Region, *, opacity: float = 0.6, **options: Any
) -> Figure:
    """Show a lesion's habitats in colour on its scan, with the share that each takes.

    A habitat has the same colour in every patient.

    Parameters
    ----------
    region : Region
        The scan to show; any of the channels, as it is after `Register` if there is one.
    habitats : Region
        The same case's map from :meth:`skradiomics.parts.Habitats.masks`.
    opacity : float, default=0.6
        From 0, for the scan alone, to 1.
    **options
        ``plane``, ``margin``, ``frame``, ``window``, ``contours`` and ``ax``, as in
        :func:`plot_region`.

    Returns
    -------
    Figure

    See Also
    --------
    skradiomics.parts.Habitats : Finds the habitats.
    plot_region : Any map on its scan.

    Examples
    --------
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.parts import Habitats
    >>> from skradiomics.plotting import plot_habitats
    >>> X, _ = make_lesions(3, random_state=0)
    >>> maps = Habitats().fit(X).masks(X)
    >>> len(plot_habitats(X.iloc[0, 0], maps.iloc[0, 0]).axes)
    3
    """
    from matplotlib import colormaps, colors, patches

    check_number(opacity, "opacity", at_least=0, at_most=1)
    values = np.zeros(1)
    if isinstance(habitats, Region):
        # After Resample, the shares are those of the voxels that were measured, as in `fraction`.
        values = habitats.load(dynamic=None).as_drawn().intensities()
    numbers, counts = np.unique(values, return_counts=True)
    if numbers[0] < 1 or (numbers % 1).any():
        raise ValueError(
            "habitats must be one Region whose voxels are numbers from 1, such as "
            "Habitats.masks(X).iloc[0, 0]. The scan comes first."
        )
    most = int(numbers[-1])
    further = colormaps["tab20b"](np.arange(most) * 7 % 20)  # its neighbouring colours are alike
    palette = colors.to_rgba_array([*_COLOURS, *further][:most])
    shown = colors.ListedColormap(colors.to_rgba_array(palette, alpha=opacity))
    limits = 0.5, most + 0.5
    figure = plot_region(region, overlay=habitats, cmap=shown, limits=limits, **options)

    # A legend takes the place of the colour bar.
    last: Axes = figure.axes[-1] if options.get("ax") is None else np.ravel(options["ax"])[-1]
    last.child_axes[-1].remove()
    handles = {
        f"{number:g}: {count / len(values):.0%}": patches.Patch(color=palette[int(number) - 1])
        for number, count in zip(numbers, counts, strict=True)
    }
    contours = last.get_legend()
    if contours:  # which a second legend would replace
        last.add_artist(contours).set_clip_on(False)
    legend(last, handles, title="Habitat", loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
