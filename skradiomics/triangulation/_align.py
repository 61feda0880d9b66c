"""Mammograms on one template."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage
from sklearn.utils.validation import check_is_fitted

from .._utils.validation import check_number
from ..region import (
    BaseRegionPreprocessor,
    Cases,
    ColumnChoice,
    Patch,
    Region,
    TrainingCases,
    region_columns,
)
from ._breast import Outline, Turn, chest_wall, find_breast, shrink
from ._input import as_plane, wrap_images

_LEFT = re.compile(r"(?<![a-z])left(?![a-z])", re.IGNORECASE)


class AlignBreast(BaseRegionPreprocessor):
    """Put mammograms of one view on a common template, with the chest wall on the left.

    The breast is the Region's mask or, without one, is found in the image, less any markers. The
    template is the mean outline of the training breasts. Each image is warped so that its outline
    meets the template's and equal areas stay equal; intensities are not changed.

    Columns whose names differ only by "left" and "right" are averaged into one, named without
    that word, or "breast". A patient with one side gets that side.

    Parameters
    ----------
    size : int, default=256
        The template's height in pixels.
    n_jobs, memory, verbose
        As in :class:`~skradiomics.region.BaseRegionExtractor`, for the outlines in `fit`.

    Attributes
    ----------
    template_ : ndarray of bool, of shape (size, width)
        The mask of every aligned image.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.triangulation import AlignBreast
    >>> rows, columns = np.ogrid[-60:60, :70]
    >>> images = [100.0 * (np.hypot(rows, columns) < radius) for radius in (40, 55)]
    >>> align = AlignBreast(64).fit([images[0], images[1][:, ::-1]])
    >>> align.transform(images)["region"].map(lambda region: region.volume).nunique()
    1
    """

    sequences = ()  # one template serves every column

    def __init__(
        self,
        size: int = 256,
        *,
        n_jobs: int | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.size = size
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    def segment(self, region: Region) -> Region:
        """Return a mammogram in its own geometry, with the breast as its mask."""
        patch = region.load(np.inf)
        return Region.from_patch(patch.with_mask(_read_breast(patch)[1].reshape(patch.mask.shape)))

    def map_back(self, values: ArrayLike, region: Region) -> Region:
        """Put something from the template onto a patient's own mammogram.

        Parameters
        ----------
        values : array-like with the shape of `template_`
            A mask, such as a model's ``roi_``, or an image, such as its ``coef_image_``.
        region : Region
            The mammogram, as it was given to this step.

        Returns
        -------
        Region
            The mammogram with that mask; or that image with the breast's mask.
        """
        check_is_fitted(self, "template_")
        values = np.asarray(values)
        if values.shape != self.template_.shape:
            raise ValueError(
                f"values must have the template's shape {self.template_.shape}; got {values.shape}."
            )
        patch = region.load(np.inf)
        _, breast, turn = _read_breast(patch)
        places = Outline.of(turn(breast)).locate(self.outline_, turn(breast).shape)
        mapped = np.zeros(breast.shape, values.dtype)
        turn(mapped)[...] = ndimage.map_coordinates(values, places, order=0, mode="nearest")
        mapped, breast = (array.reshape(patch.mask.shape) for array in (mapped * breast, breast))
        if values.dtype == bool:
            return Region.from_patch(patch.with_mask(mapped))
        return Region.from_patch(patch.replace(image=mapped.astype(float), mask=breast))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        names, pairs = super().get_feature_names_out(input_features), self._pairs
        joined = {left: _LEFT.sub("", left).strip("_ ") or "breast" for left in pairs}
        return np.array([joined.get(name, name) for name in names], dtype=object)

    def check_parameters(self) -> None:
        check_number(self.size, "size", at_least=16, at_most=8192, integer=True)

    def to_frame(self, X: Any) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):  # its text columns are covariates, not paths
            X = X.map(lambda cell: Region(cell) if np.ndim(cell) >= 2 else cell)
        return super().to_frame(X if isinstance(X, pd.DataFrame) else wrap_images(X))

    def check_input(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Pair the sides; of a patient who has only the right, put that in the left's place."""
        frame = super().check_input(X, reset).copy()
        if reset:
            self._pairs = _pair_sides(frame)
        for pair in self._pairs.items():
            left, right = (frame[name].to_numpy(dtype=object) for name in pair)
            frame[pair[0]] = np.where(pd.isna(left), right, left)
            frame[pair[1]] = np.where(pd.isna(left), None, right)
        return frame

    def setting_columns(self) -> Mapping[str, ColumnChoice]:
        return {"other_side": {name: self._pairs.get(name) for name in self.input_names()}}

    def learn(self, cases: TrainingCases, y: Any) -> None:
        sides = [cases, cases.of("other_side")]
        # A bad case fails again when it is measured, under that transformer's on_error.
        both = Cases(
            [region for side in sides for region in side.regions],
            [name for side in sides for name in side.names],
            n_jobs=self.n_jobs,
            memory=self.memory,
            on_error="nan",
            verbose=self.verbose,
        )
        outlines = [outline for outline in both.measure(_unit_outline) if outline is not None]
        if not outlines:
            raise both.all_failed()
        mean = np.mean(outlines, axis=0)
        self.outline_ = Outline(*(mean * self.size / mean[0, -1] - 0.5))
        self.template_ = self.outline_.draw((self.size, int(self.outline_.right.max()) + 1))

    def process(self, patch: Patch) -> Patch:
        patch, other = patch.widen(np.inf), patch.context.get("other_side")
        patch.require_static()
        sides = [self._warp(patch)]
        if other is not None:
            sides.append(self._warp(other.load(np.inf)))
        mask = self.template_[..., None]
        image = np.mean(sides, axis=0)[..., None] * mask
        return Patch(image, mask, mask, np.zeros(3, dtype=int), mask.shape, np.eye(4))

    def _warp(self, patch: Patch) -> np.ndarray:
        image, breast, turn = _read_breast(patch)
        outline = Outline.of(turn(breast))
        factor = max(int(np.ptp(outline.rows) / self.size), 1)
        places = (self.outline_.locate(outline, self.template_.shape) + 0.5) / factor - 0.5
        # Dividing by the breast's share keeps the background out of pixels at the skin.
        values, share = (shrink(turn(array), factor) for array in (image * breast, breast))
        nearest = ndimage.distance_transform_edt(share == 0, None, False, True)
        tissue = values[*nearest] / share[*nearest]
        return ndimage.map_coordinates(tissue, places, order=1, mode="nearest")


def _pair_sides(frame: pd.DataFrame) -> dict[str, str]:
    """Return the right column of each left one that has one."""
    images = region_columns(frame)
    names = {name.lower(): name for name in frame if name in images or frame[name].isna().all()}
    rights = {name: names.get(_LEFT.sub("right", name).lower()) for name in names.values()}
    return {left: right for left, right in rights.items() if right and right != left}


def _read_breast(patch: Patch) -> tuple[np.ndarray, np.ndarray, Turn]:
    """Return a mammogram's pixels, the breast's mask, and where its chest wall is."""
    image, known = as_plane(patch.image), as_plane(np.isfinite(patch.image))
    image = image if known.all() else np.where(known, image, image[known].min())
    breast = (find_breast(image) if patch.mask.all() else as_plane(patch.mask)) & known
    return image, breast, chest_wall(breast)


def _unit_outline(region: Region) -> np.ndarray:
    """Return a breast's outline, from its top and its chest wall, scaled to an area of 1."""
    _, breast, turn = _read_breast(region.load(np.inf))
    rows, left, right = Outline.of(turn(breast))
    outline = np.array([rows - rows[0], left - left.min(), right - left.min()])
    return outline / np.count_nonzero(breast) ** 0.5
