"""The forms that a set of 2D images can take."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .._utils.types import Floats
from ..region import Region, as_frame
from ._outline import Mask


def wrap_images(X: Any) -> Any:
    """Turn the 2D arrays and paths in X into Regions, without reading or copying any."""
    if isinstance(X, pd.DataFrame):
        return X.map(_wrap) if X.size else X
    if isinstance(X, pd.Series):
        return X.map(_wrap)
    if isinstance(X, np.ndarray) and X.dtype.kind not in "OU" and X.ndim != 3:
        raise ValueError(
            f"X must be a stack of images, of shape (n_samples, height, width); got shape "
            f"{X.shape}. For one image, pass X[None]."
        )
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return pd.DataFrame(X).map(_wrap)
    return list(map(_wrap, X)) if isinstance(X, list | tuple | np.ndarray) else X


def as_table(X: Any) -> pd.DataFrame:
    """Return X as a DataFrame of Regions and numbers, with column names only if X had them."""
    X = wrap_images(X)
    if isinstance(X, pd.DataFrame):
        return X
    frame = as_frame(X)
    return frame.set_axis(range(frame.shape[1]), axis=1).infer_objects()


def load_image(region: Region) -> tuple[Floats, Mask]:
    """Return a Region's whole 2D image, and the pixels that are finite and inside its mask."""
    patch = region.load(margin=np.inf)
    return as_plane(patch.image), as_plane(patch.intensity_mask)


def as_plane(volume: np.ndarray) -> np.ndarray:
    """Drop a volume's last axis of length 1."""
    flat = np.flatnonzero(np.equal(volume.shape, 1))
    if not flat.size:
        raise ValueError(
            f"The image has shape {volume.shape}, and a triangulation needs a 2D one. Give one "
            "slice or a projection."
        )
    return volume.squeeze(flat[-1])


def _wrap(cell: Any) -> Any:
    is_array = isinstance(cell, np.ndarray) and cell.ndim >= 2
    return Region(cell) if is_array or isinstance(cell, str | PathLike) else cell
