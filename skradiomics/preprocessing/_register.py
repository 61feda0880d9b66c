"""Carrying a baseline contour to follow-up scans."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.names import baseline_of
from ..io import move_mask
from ..region import BaseRegionPreprocessor, Patch, Region, region_columns, remember
from ._rigid import rigid_motion


class Register(BaseRegionPreprocessor):
    """Give each follow-up scan the baseline's contour, by rigid registration.

    The scans are matched by mutual information, so their contrast may differ. Only the contour
    moves: the follow-up keeps its own grid and intensities, and any mask that it had is
    replaced. A registration that fails is an error for that case.

    Parameters
    ----------
    baseline : str, default="pre"
        The column of `X` that holds the contours. With columns named like ``pre__t1`` or
        ``t1__pre`` it is the visit, and each scan is registered to its own sequence's baseline.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from scipy import ndimage
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import Register
    >>> scan = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 90)), 3)
    >>> mask = np.zeros((80, 80))
    >>> mask[30:40, 30:40] = 1
    >>> X = pd.DataFrame({"pre": [Region(scan[:80, :80], mask)], "post": [Region(scan[4:, 2:])]})
    >>> Register().fit_transform(X)["post"][0].load().offset
    array([26, 28,  0])
    """

    keeps_image = True
    contour_from = "baseline"

    def __init__(self, baseline: str = "pre") -> None:
        self.baseline = baseline

    def _baseline_of(self, column: str) -> str:
        found = baseline_of(column, self.input_names(), self.baseline)
        if found is None:
            raise ValueError(
                f"Found no one baseline {self.baseline!r} for the column {column!r} among "
                f"{self.input_names()}. Name the columns like 'pre' and 'post', or 'pre__t1' and "
                "'post__t1', or set baseline=."
            )
        return found

    def fit(self, X: Any, y: Any = None) -> Self:
        super().fit(X, y)
        for column in region_columns(self.check_input(X)):
            self._baseline_of(column)
        return self

    def contexts(self, X: pd.DataFrame, column: str) -> list[dict[str, Any] | None]:
        baseline = self._baseline_of(column)
        if baseline == column:
            return [None] * len(X)
        return [{"baseline": cell if isinstance(cell, Region) else None} for cell in X[baseline]]

    def process(self, patch: Patch) -> Patch:
        baseline, later = patch.context["baseline"].load(np.inf), patch.widen(np.inf)
        later.require_static()
        flat = [patch.grid_shape[2] == 1 for patch in (baseline, later)]
        if flat[0] != flat[1]:
            raise ValueError("One scan is 2D and the other 3D. Give both visits in the same form.")
        fixed, moving = (
            np.diag([*patch.spacing[:2], 1, 1]) if flat[0] else patch.affine
            for patch in (baseline, later)
        )
        motion = remember(rigid_motion, baseline.image, fixed, later.image, moving)
        carry = np.linalg.solve(moving, motion @ fixed)
        mask = move_mask(baseline.mask, carry, later.mask.shape)
        kept = mask.sum() * np.linalg.det(moving) / (baseline.mask.sum() * np.linalg.det(fixed))
        if abs(kept) < 0.5:
            raise ValueError(
                "After registration the baseline's contour lies mostly outside the follow-up "
                "scan. Check that this scan covers the lesion."
            )
        # The baseline's other lesions come along, for a ring or a surround to leave out.
        parts = {name: move_mask(x, carry, mask.shape) for name, x in baseline.parts.items()}
        return later.with_mask(mask).replace(parts=parts)
