"""The base class of steps from a Region to a Region."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from .._utils.types import NamesLike, TableLike, TargetLike
from ._estimator import RegionTransformer, by_position
from ._input import is_missing, region_columns
from ._margin import Margin
from ._patch import Patch
from ._recipe import Step
from ._region import Region
from ._split_patients import forget_training_rows
from ._table_cases import Cells, TrainingCases

ColumnChoice: TypeAlias = str | Mapping[str, str | None] | None
"""One column of X for every column of Regions, or a dict with one for each, or none."""


class BaseRegionPreprocessor(RegionTransformer):
    """Base class of steps that turn each Region into another.

    ``transform`` computes nothing. It adds the step to each Region's recipe, which runs when a
    later transformer measures the case, under that transformer's ``n_jobs``, ``memory`` and
    ``on_error``. Columns that hold no Regions pass through.

    A subclass writes :meth:`process`; :meth:`input_margin` if it needs less than the whole image;
    and :meth:`learn` if it learns from the training cases. A margin, and the first four
    attributes, describe the `process` of the class that sets them: a subclass that overrides
    `process` gets the defaults back unless it sets them again.

    Attributes
    ----------
    keeps_image : bool, default=False
        The step changes only the masks.
    ignores_mask : bool, default=False
        The image that it gives does not depend on the masks. If one of the two holds for every
        step so far, work on :attr:`Patch.whole_image` is shared between the labels of a scan.
    piecewise : bool, default=False
        It can be given the distant pieces of a mask one by one, and takes any statistic of the
        whole mask from :meth:`Patch.pieces`. A stray voxel costs little if this or `ignores_mask`
        holds for every step.
    takes_a_part : bool, default=False
        It is one of several steps that each take a part of the same patch, and it changes none of
        that patch's arrays in place, so the patch is loaded once for them all.
    geometric : bool, default=False
        The contour that it gives follows from the contour that it gets, whatever the intensities.
        A carried contour then keeps the shape that the step gives its original.
    redraws_contour : bool, default=False
        It draws a lesion's contour anew. A later step's helper, such as an organ, keeps its own.
    contour_from : str or None, default=None
        The role in `Patch.context` of a Region whose contour, and so whose labels, it takes over.
    ignores_scale : bool, default=False
        Its result is the same for a scan in any unit, so a loaded model refuses no scan for the
        size of its values. An extractor can set this too.

    See Also
    --------
    skradiomics.region.BaseRegionExtractor : The base class of transformers to numbers.
    skradiomics.region.Patch : What ``process`` takes and returns.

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

    keeps_image: bool = False
    ignores_mask: bool = False
    piecewise: bool = False
    takes_a_part: bool = False
    geometric: bool = False
    redraws_contour: bool = False
    contour_from: str | None = None

    def process(self, patch: Patch) -> Patch:
        """Return the processed form of one case, which `patch` holds as `input_margin` asks."""
        raise NotImplementedError(f"{type(self).__name__} must define process(self, patch).")

    def input_margin(self, margin: Margin) -> Margin:
        """Return how much image `process` needs for its result to be right up to `margin`.

        That is ``margin`` for a step that works voxel by voxel, and ``margin.grow(5)`` for one
        that looks 5 mm round each. The default is the whole image.
        """
        return Margin(np.inf)

    def helper_columns(self) -> Mapping[str, ColumnChoice]:
        """Name, by role, the columns of Regions that the step needs too, such as an organ's.

        Each role has the name of a column, a dict that names one for each column to be processed,
        or None. The row's Region is then ``patch.context[role]``, and a case without it fails.
        These columns are not processed, and are left out of the output.
        """
        return {}

    def setting_columns(self) -> Mapping[str, ColumnChoice]:
        """Name, as `helper_columns` does, columns of any values; an empty cell gives None."""
        return {}

    def used_columns(self) -> list[str]:
        """List the helper and setting columns."""
        return _names_in(self.helper_columns()) + _names_in(self.setting_columns())

    def contexts(self, X: pd.DataFrame, column: str) -> list[dict[str, Any] | None]:
        """Give each row's ``patch.context`` for a column of X; None leaves its Region as it is."""
        return list(self._cells_by_role(X, column))

    def _cells_by_role(self, X: pd.DataFrame, column: str) -> list[dict[str, Any]]:
        contexts: list[dict[str, Any]] = [{} for _ in range(len(X))]
        helpers = self.helper_columns()
        for role, choice in {**helpers, **self.setting_columns()}.items():
            name = choice[column] if isinstance(choice, Mapping) else choice
            if name is None:
                continue
            for context, cell, own in zip(contexts, X[name], X[column], strict=True):
                if role in helpers and isinstance(cell, Region) and isinstance(own, Region):
                    cell = cell._as_helper_of(own)
                context[role] = None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell
        return contexts

    def fit(self, X: TableLike, y: TargetLike | None = None) -> Self:
        """Check the parameters and the input, and learn from the training cases.

        Parameters
        ----------
        X : list, Series, object array or DataFrame with Regions
            One row for each case. A list of ``(image, mask)`` pairs is accepted too.
        y : array-like, default=None
            Passed to `learn`.

        Returns
        -------
        self
        """
        frame = self.check_input(X, reset=True)
        if y is None:
            forget_training_rows(self)  # without an outcome, there is no score to protect
        cells = self._targets(frame)
        for fit, columns in self._fits(list(cells)):
            if self.learns():
                contexts = {column: self._cells_by_role(frame, column) for column in columns}
                # A bad case fails again when it is measured, and is listed then.
                cases = TrainingCases(fit, frame.index, cells, columns, contexts)
                fit.learn(cases, by_position(y))
        return self

    def transform(self, X: TableLike) -> pd.DataFrame:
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
        frame = self.check_input(X)
        changed = {
            column: self._with_step(frame, column, regions)
            for column, regions in self._targets(frame).items()
        }
        if list(changed) == self._columns:  # the usual case, which one block makes quick
            cells = np.column_stack(list(changed.values()))
            return pd.DataFrame(cells, frame.index, frame.columns, dtype=object)
        used = self.used_columns()
        kept = [name for name in self._columns if name not in used]
        columns = [changed[name] if name in changed else frame[name].array for name in kept]
        return pd.DataFrame(
            dict(zip(self.get_feature_names_out(), columns, strict=True)), frame.index
        )

    def get_feature_names_out(self, input_features: NamesLike | None = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        pairs = zip(self.input_names(input_features), self._columns, strict=True)
        used = self.used_columns()
        return np.array([name for name, column in pairs if column not in used], dtype=object)

    def _with_step(
        self, frame: pd.DataFrame, column: str, regions: Sequence[Region | None]
    ) -> np.ndarray:
        fit = self.estimator_for(column)
        if fit._by_sequence:
            raise ValueError(
                f"Column {column!r} had no Region in fit, so {self!r} learned nothing for it. Fit "
                "it on rows that have one."
            )
        step = Step.of(fit)
        cells = np.empty(len(frame), dtype=object)
        for row, context in enumerate(self.contexts(frame, column)):
            region = regions[row]
            if region is not None and context is not None:
                region = region._with_step(step._replace(context=context))
            cells[row] = region
        return cells

    def _required_roles(self) -> list[str]:
        return [*self.helper_columns(), *filter(None, [self.contour_from])]

    def _targets(self, frame: pd.DataFrame) -> Cells:
        """Check the columns that the step names, and return those that it works on."""
        settings = _names_in(self.setting_columns())
        if absent := [name for name in settings if name not in frame]:
            raise ValueError(f"{self!r} needs the columns {absent}, and X has {list(frame)}.")
        found = region_columns(frame.drop(columns=settings) if settings else frame)
        # A column can be all empty when X is one patient who missed a visit.
        empty = [c for c in self._columns if c not in found and all(map(is_missing, frame[c]))]
        for name in _names_in(self.helper_columns()):
            if name not in found and name not in empty:
                raise ValueError(
                    f"{self!r} needs a column of Regions named {name!r}, and X has the columns "
                    f"{list(frame.columns)}. Add it."
                )
        used = self.used_columns()
        targets = {name: cells for name, cells in found.items() if name not in used}
        if not targets and not empty:
            raise ValueError(
                f"X holds no Regions for {type(self).__name__} to work on: its columns are "
                f"{list(frame.columns)}. Build them with Region(image, mask) or read_cohort."
            )
        for role, choice in {**self.helper_columns(), **self.setting_columns()}.items():
            if not isinstance(choice, Mapping):
                continue
            if left := [column for column in targets if column not in choice]:
                raise ValueError(
                    f"In {self!r}, {role} has no entry for the columns {left}. Add one for each."
                )
        return targets


def _names_in(roles: Mapping[str, ColumnChoice]) -> list[str]:
    choices = [c.values() if isinstance(c, Mapping) else [c] for c in roles.values()]
    return [name for names in choices for name in names if name is not None]
