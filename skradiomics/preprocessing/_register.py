"""Carrying a baseline contour to follow-up scans."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.names import baseline_of
from ..io import move_mask
from ..region import BaseRegionPreprocessor, Margin, Patch, Reader, Region, remember
from ._rigid import rigid_motion


class Register(BaseRegionPreprocessor):
    """Give each follow-up scan the baseline's contour, by rigid registration.

    The scans are matched by mutual information, so their contrast may differ. Only the contour
    moves: the follow-up keeps its own grid and intensities, and any mask that it had is
    replaced. A registration that fails is an error for that case.

    Parameters
    ----------
    baseline : str, default="pre"
        The column of `X` that holds the contours. With columns named ``visit__sequence`` it is
        the visit, and each scan is registered to the baseline of its own sequence.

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

    def __init__(self, baseline: str = "pre") -> None:
        self.baseline = baseline

    def _baseline_of(self, column: str) -> str:
        found = baseline_of(column, self._columns, self.baseline)
        if found is None:
            raise ValueError(
                f"Found no one baseline {self.baseline!r} for the column {column!r} among "
                f"{self._columns}. Name the columns like 'pre' and 'post', or 'pre__t1' and "
                "'post__t1', or set baseline=."
            )
        return found

    def _learn(self, frame: pd.DataFrame, targets: dict[str, list[Region | None]]) -> None:
        for column in targets:
            self._baseline_of(column)

    def _contexts(self, frame: pd.DataFrame, column: str) -> list[tuple[Any, ...] | None]:
        baseline = self._baseline_of(column)
        if baseline == column:
            return [None] * len(frame)
        return [(cell if isinstance(cell, Region) else None,) for cell in frame[baseline]]

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        baseline, later = context[0].load(np.inf), read(Margin(np.inf))
        later.require_static()
        flat = [patch.grid_shape[2] == 1 for patch in (baseline, later)]
        if flat[0] != flat[1]:
            raise ValueError("One scan is 2D and the other 3D. Give both visits in the same form.")
        fixed, moving = (
            np.diag([*patch.spacing[:2], 1, 1]) if flat[0] else patch.affine
            for patch in (baseline, later)
        )
        motion = remember(rigid_motion, baseline.image, fixed, later.image, moving)
        mask = move_mask(baseline.mask, np.linalg.solve(moving, motion @ fixed), later.mask.shape)
        kept = mask.sum() * np.linalg.det(moving) / (baseline.mask.sum() * np.linalg.det(fixed))
        if abs(kept) < 0.5:
            raise ValueError(
                "After registration the baseline's contour lies mostly outside the follow-up "
                "scan. Check that this scan covers the lesion."
            )
        return later.with_mask(mask)
