"""A triangulated domain, and a model's coefficients on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..region import Region
from ..triangulation import BernsteinTransformer, TriangulationGroupLassoCox
from ._axes import BLUE, GREY, ORANGE, SKY, axes, colour_bar, legend, outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PICTURE: dict[str, Any] = {"origin": "upper", "aspect": "equal"}


def plot_mesh(
    model: TriangulationGroupLassoCox | BernsteinTransformer,
    image: ArrayLike | Region | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mesh over its domain or an image, with any selected triangles filled.

    Parameters
    ----------
    model : TriangulationGroupLassoCox or BernsteinTransformer
        Fitted.
    image : 2D array or Region, default=None
        One of the aligned images, or their mean.
    ax : Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skradiomics.datasets import make_roi_survival
    >>> from skradiomics.plotting import plot_mesh
    >>> from skradiomics.triangulation import BernsteinTransformer
    >>> X, _ = make_roi_survival(5, n_triangles=10, random_state=0)
    >>> plot_mesh(BernsteinTransformer(n_triangles=10).fit(X), X[0]).get_xlabel()
    'Column (pixels)'
    """
    from matplotlib.collections import PolyCollection

    check_is_fitted(model)
    transformer: Any = getattr(model, "transformer_", model)
    mask = transformer.mask_
    shades: dict[str, Any] = {}
    if image is None:
        pixels, shades = np.where(mask, 0.9, np.nan), {"vmin": 0, "vmax": 1}
    else:
        pixels = (
            image.load(np.inf).image[..., 0] if isinstance(image, Region) else np.asarray(image)
        )
    if pixels.shape != mask.shape:
        raise ValueError(f"The image has shape {pixels.shape}. Give one of shape {mask.shape}.")
    ax = _domain_axes(ax, mask)
    ax.imshow(pixels, cmap="gray", **_PICTURE, **shades)
    corners = _draw_mesh(ax, transformer, color=BLUE if image is None else SKY, linewidth=0.7)
    if len(selected := getattr(model, "selected_triangles_", [])):
        filled = ax.add_collection(PolyCollection(corners[selected], color=ORANGE, alpha=0.7))
        legend(ax, {"Selected": filled}, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return ax


def plot_coefficient_image(model: TriangulationGroupLassoCox, *, ax: Axes | None = None) -> Axes:
    """Show the coefficient image: red where a brighter pixel raises the hazard, blue where not.

    Parameters
    ----------
    model : TriangulationGroupLassoCox
        Fitted.
    ax : Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from skradiomics import TriangulationGroupLassoCox
    >>> from skradiomics.datasets import make_roi_survival
    >>> from skradiomics.plotting import plot_coefficient_image
    >>> X, y = make_roi_survival(100, n_triangles=10, random_state=0)
    >>> model = TriangulationGroupLassoCox(n_triangles=10, alpha="bic").fit(X, y)
    >>> plot_coefficient_image(model).images[0].get_array().shape
    (40, 40)
    """
    check_is_fitted(model)
    mask = model.transformer_.mask_
    ax, most = _domain_axes(ax, mask), np.abs(model.coef_image_).max() or 1.0
    beta = np.where(mask, model.coef_image_, np.nan)
    look: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -most, "vmax": most}
    image = ax.imshow(beta, interpolation="nearest", **look, **_PICTURE)
    _draw_mesh(ax, model.transformer_, color=GREY, linewidth=0.3)
    outline(ax, model.roi_, (1, 1), (-0.5, -0.5), color="black", linewidth=0.8)
    colour_bar(ax, image, "Log hazard ratio per unit of intensity")
    return ax


def _domain_axes(ax: Axes | None, mask: np.ndarray) -> Axes:
    ax = axes(ax, 1.6 + 3.3 * np.clip(mask.shape[1] / mask.shape[0], 0.4, 2), 4.0)
    ax.set(xlabel="Column (pixels)", ylabel="Row (pixels)")
    return ax


def _draw_mesh(ax: Axes, transformer: BernsteinTransformer, **line: Any) -> Any:
    """Draw the edges, and return each triangle's corners as (x, y)."""
    vertices, triangles = transformer.mesh_
    ax.triplot(*vertices.T[::-1], triangles, **line)
    return vertices[triangles][..., ::-1]
