"""The base class of steps from a Region to a Region."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ._fingerprint import fingerprint
from ._input import RegionEstimator, is_missing, region_columns
from ._patch import Margin, Patch
from ._region import Reader, Region, Step


class BaseRegionPreprocessor(RegionEstimator):
    """Base class of steps that turn each Region into another.

    ``transform`` computes nothing. It adds the step to each Region's recipe, which runs when a
    later transformer measures the case, under that transformer's ``n_jobs``, ``memory`` and
    ``on_error``. Columns that hold no Regions pass through. A subclass writes :meth:`process`.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.region import BaseRegionPreprocessor, Region
    >>> class Square(BaseRegionPreprocessor):
    ...     def process(self, patch):
    ...         return patch.replace(image=patch.image**2)
    >>> squared = Square().fit_transform([Region(np.array([[1, 2], [3, 4]]))])
    >>> squared["region"][0].intensities()
    array([ 1.,  4.,  9., 16.])
    """

    _redraws_contour = False

    def process(self, patch: Patch) -> Patch:
        """Return the processed form of one case, which `patch` holds whole."""
        raise NotImplementedError(f"{type(self).__name__} must define process(self, patch).")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the input.

        Parameters
        ----------
        X : list, Series, object array or DataFrame with Regions
            One row for each case. A list of ``(image, mask)`` pairs is accepted too.
        y : ignored, default=None

        Returns
        -------
        self
        """
        frame = self._fit_input(X)
        self._learn(frame, self._targets(frame))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Add this step to each Region's recipe.

        Parameters
        ----------
        X : list, Series, object array or DataFrame with Regions
            With the columns seen in `fit`.

        Returns
        -------
        DataFrame
            With the input's index. The column of an unnamed input is called "region".
        """
        frame = self._transform_input(X)
        estimator, digest = copy.deepcopy(self), fingerprint(self)
        changed = {}
        for column, regions in self._targets(frame).items():
            contexts = self._contexts(frame, column)
            changed[column] = np.array(
                [
                    region._with_steps(*region._steps, Step(estimator, digest, context))
                    if region and context is not None
                    else region
                    for region, context in zip(regions, contexts, strict=True)
                ],
                dtype=object,
            )
        if list(changed) == self._columns:
            cells = np.column_stack(list(changed.values()))
            return pd.DataFrame(cells, frame.index, frame.columns, dtype=object)
        kept = [name for name in self._columns if name not in self._consumed()]
        columns = [changed[name] if name in changed else frame[name].array for name in kept]
        return pd.DataFrame(
            dict(zip(self.get_feature_names_out(), columns, strict=True)), frame.index
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        pairs = zip(self._input_names(input_features), self._columns, strict=True)
        return np.array([name for name, column in pairs if column not in self._consumed()], object)

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        """Process one case, reading what is needed to be right up to `margin` round the mask."""
        return self.process(read(Margin(np.inf)))

    def _learn(self, frame: pd.DataFrame, targets: dict[str, list[Region | None]]) -> None:
        """Set the fitted attributes."""

    def _companion(self) -> str | Mapping[str, str] | None:
        """Name the column whose Regions the step needs too: one for all, or one for each."""
        return None

    def _consumed(self) -> list[str]:
        """Name the columns that only serve the others, and are left out of the output."""
        companion = self._companion()
        if isinstance(companion, Mapping):
            return list(companion.values())
        return [] if companion is None else [companion]

    def _contexts(self, frame: pd.DataFrame, column: str) -> list[tuple[Any, ...] | None]:
        """Give each row's further arguments of `_apply`; None leaves its Region as it is."""
        companion = self._companion()
        if companion is None:
            return [()] * len(frame)
        name = companion[column] if isinstance(companion, Mapping) else companion
        return [(_as_companion(*cells),) for cells in zip(frame[name], frame[column], strict=True)]

    def _targets(self, frame: pd.DataFrame) -> dict[str, list[Region | None]]:
        targets = region_columns(frame)
        # A column can be all empty when X is one patient who missed a visit.
        empty = [c for c in self._columns if c not in targets and all(map(is_missing, frame[c]))]
        for name in self._consumed():
            if name not in targets and name not in empty:
                raise ValueError(
                    f"{self!r} needs a column of Regions named {name!r}, and X has the columns "
                    f"{list(frame.columns)}. Add it."
                )
        targets = {name: cells for name, cells in targets.items() if name not in self._consumed()}
        if not targets and not empty:
            raise ValueError(
                f"X holds no Regions for {type(self).__name__} to work on: its columns are "
                f"{list(frame.columns)}. Build them with Region(image, mask) or read_cohort."
            )
        companion = self._companion()
        if isinstance(companion, Mapping) and (left := [c for c in targets if c not in companion]):
            raise ValueError(f"{self!r} has no entry for the columns {left}. Add one for each.")
        return targets


def _as_companion(cell: Any, target: Any) -> Region | None:
    """Take from a reference tissue or organ the new contours that were meant for the lesion."""
    if not isinstance(cell, Region):
        return None
    steps = target._steps if isinstance(target, Region) else ()
    shared = {step.digest for step in steps if step.estimator._redraws_contour}
    return cell._with_steps(*(step for step in cell._steps if step.digest not in shared))
