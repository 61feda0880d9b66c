"""A Region's planes, with contours and maps on top."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from .._utils.box import Box
from .._utils.validation import check_number, check_option
from ..io import spacing_of
from ..region import Patch, Region, StoredValues, has_contour, load_pieces
from ._axes import (
    GREEN,
    ORANGE,
    PINK,
    PLAIN,
    SKY,
    Look,
    colour_bar,
    legend,
    new_axes,
    outline,
    panels_of,
)
from ._planes import (
    Plane,
    brightest_frame,
    cut_planes,
    frame_of,
    grey_window,
    has_position,
    slice_of,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

_CONTOURS = (ORANGE, SKY, PINK, GREEN)
# The place and alignment of the letters at the left, right, top and bottom.
_EDGES = [
    (0.02, 0.5, "left", "center"),
    (0.98, 0.5, "right", "center"),
    (0.5, 0.98, "center", "top"),
    (0.5, 0.02, "center", "bottom"),
]
_MOST_SHARP_PIXELS = 300  # along a side; more are too small to be drawn as squares


def plot_region(
    region: Region,
    *,
    plane: str | None = None,
    margin: float = 15.0,
    frame: int | None = None,
    window: tuple[float, float] | None = None,
    contours: Mapping[str, Region | Patch] | None = None,
    overlay: Region | None = None,
    cmap: str | Colormap = "viridis",
    limits: tuple[float, float] | None = None,
    label: str = "Intensity",
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Figure:
    """Show the axial, coronal and sagittal slices in which a Region's mask is largest.

    The patient's right is on the left, as in radiology, whatever the order and direction of the
    image's axes. The edges have no letters if the image has no position, as an array has not.

    Parameters
    ----------
    region : Region
        A 2D, 3D or 4D image, which is shown after its preprocessing steps.
    plane : {"axial", "coronal", "sagittal"}, default=None
        Show only this one.
    margin : float, default=15.0
        How much to show round the mask, in mm; ``np.inf`` is the whole image.
    frame : int, default=None
        The frame of a 4D image; by default the brightest inside the mask.
    window : (float, float), default=None
        The intensities that are black and white.
    contours : dict of str to Region or Patch, default=None
        Other masks to outline, by name.
    overlay : Region, default=None
        A map to show in colour, inside its own mask, which also stands in for one that `region`
        lacks.
    cmap : str or Colormap, default="viridis"
        The colours of `overlay`.
    limits : (float, float), default=None
        The values of `overlay` at the ends of `cmap`.
    label : str, default="Intensity"
        What the colour bar measures, with its unit: `overlay`, or else the image.
    ax : Axes or sequence of Axes, default=None
        One for each plane.

    Returns
    -------
    Figure

    See Also
    --------
    skradiomics.report.cohort_report : Small pictures of every case, with its problems.
    plot_habitats : A map of habitats on the scan.

    Examples
    --------
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.plotting import plot_region
    >>> X, _ = make_lesions(1, random_state=0)
    >>> len(plot_region(X["region"].iloc[0], label="SUV").axes)
    3
    """
    if not isinstance(region, Region):
        raise ValueError(f"Give one Region, such as X.iloc[0, 0]; got a {type(region).__name__}.")
    if margin != np.inf:
        check_number(margin, "margin", at_least=0)
    # The shorter sides need more margin to fill a square.
    patch = region.load(margin + _longest_side(region) / 2, dynamic=None)
    if overlay is not None and not has_contour(region):  # or the slices could miss the map
        mapped = overlay.load().mask_on(patch)
        patch = patch.with_mask(mapped) if mapped.any() else patch
    planes = cut_planes(patch, margin, has_position(region, patch))
    check_option(plane, "plane", [None, *(each.name for each in planes)])
    image, moment = _choose_frame(patch, frame)
    low, high = grey_window(image, patch.mask, planes) if window is None else window
    planes = [each for each in planes if plane in (None, each.name)]
    panels = new_axes(2.7 * len(planes) + 1, 3.1, len(planes)) if ax is None else panels_of(ax)
    if len(panels) != len(planes):
        raise ValueError(
            f"ax must hold {len(planes)} Axes, one for each plane; got {len(panels)}. To draw one "
            "plane, give plane='axial'."
        )
    others = {
        name: (other if isinstance(other, Patch) else other.load(dynamic=None)).mask_on(patch)
        for name, other in (contours or {}).items()
    }
    layers: list[tuple[StoredValues, Look]] = [(image, {"cmap": "gray", "vmin": low, "vmax": high})]
    if overlay is not None:
        colours = overlay.load()
        low, high = np.percentile(colours.intensities(), [0, 100]) if limits is None else limits
        values = StoredValues(_values_on(colours, patch))
        layers.append((values, {"cmap": cmap, "vmin": low, "vmax": high}))

    for panel, each in zip(panels, planes, strict=True):
        height, width = each.pixel * patch.mask[each.voxels].shape
        is_coarse = max(height, width) < _MOST_SHARP_PIXELS * min(each.pixel)
        for values, look in layers:
            drawn = panel.imshow(
                slice_of(values, each),
                extent=(0, width, height, 0),
                origin="upper",
                aspect="equal",
                interpolation="nearest" if is_coarse else None,
                **look,
            )
        lines = [
            outline(panel, mask[each.voxels], each.pixel, **_contour_style(number))
            for number, mask in enumerate([patch.mask, *others.values()])
        ]
        _annotate(panel, each, moment)
    colour_bar(panels[-1], drawn, label)
    if others:
        handles = dict(zip(others, lines[1:], strict=True))
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2}
        legend(panels[len(panels) // 2], handles, **place)
    return panels[0].figure


def _longest_side(region: Region) -> float:
    """Return that of the mask's box, in mm."""
    pieces = load_pieces(region, dynamic=None)
    box = reduce(Box.hull, (piece.box for piece in pieces))
    return float((spacing_of(pieces[0].affine) * box.shape).max())


def _choose_frame(patch: Patch, frame: int | None) -> tuple[StoredValues, str]:
    n_frames = patch.stored_values().data.shape[3] if patch.is_dynamic else 1
    check_number(frame, "frame", at_least=-n_frames, below=n_frames, integer=True, optional=True)
    if not patch.is_dynamic:
        return patch.stored_values(), ""
    frame = brightest_frame(patch) if frame is None else frame % n_frames
    moment = f"frame {frame}" if patch.times is None else f"{patch.times[frame]:.4g} s"
    return frame_of(patch, frame), moment


def _values_on(source: Patch, target: Patch) -> np.ndarray:
    """Return a patch's values at the same places on another's voxels, and NaN elsewhere."""
    return ndimage.affine_transform(
        np.where(source.intensity_mask, source.image, np.nan),
        np.linalg.solve(source.affine, target.affine),
        output_shape=target.mask.shape,
        order=0,
        mode="grid-constant",
        cval=np.nan,
    )


def _contour_style(number: int) -> Look:
    # The second is wide and below the others, so that it shows where they agree.
    width, height = (3.0, 2) if number == 1 else (1.3, 2.5)
    return {"color": _CONTOURS[number % len(_CONTOURS)], "linewidth": width, "zorder": height}


def _annotate(ax: Axes, plane: Plane, moment: str) -> None:
    from matplotlib.patheffects import withStroke

    (top, left), (height, width) = plane.corner, plane.field
    ax.set(xlim=(left, left + width), ylim=(top + height, top), xticks=[], yticks=[])
    ax.set_facecolor("black")
    name = plane.name.capitalize() if plane.letters else ""  # without a position it is a guess
    title = ", ".join(filter(None, [name, moment]))
    ax.set_title(title, fontsize="medium")
    white: Look = {"color": "white", "transform": ax.transAxes}
    text = white | PLAIN
    text["path_effects"] = [withStroke(linewidth=1.5, foreground="black")]
    for letters, (x, y, across, down) in zip(plane.letters, _EDGES, strict=False):
        ax.text(x, y, letters, ha=across, va=down, **text)
    # The scale bar is the longest round length that takes up to 2/7 of the width.
    power = 10 ** np.floor(np.log10(width / 3.5))
    length = max(step * power for step in (1, 2, 5) if step * power <= width / 3.499)
    ax.plot([0.04, 0.04 + length / width], [0.04, 0.04], lw=2, solid_capstyle="butt", **white)
    ax.text(0.04, 0.06, f"{length:g} mm", va="bottom", fontsize="small", **text)
