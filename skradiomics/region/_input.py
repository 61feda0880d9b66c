"""The forms that X can take, and the bookkeeping of its columns."""

from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._region import Region

_BASELINES = {"pre", "baseline"}


def as_frame(X: Any) -> pd.DataFrame:
    """Return Regions, or ``(image, mask)`` pairs, as a DataFrame with string column names.

    Examples
    --------
    >>> from skradiomics.region import as_frame
    >>> as_frame([("a.nii", "a_mask.nii"), ("b.nii", "b_mask.nii")]).shape
    (2, 1)
    """
    if isinstance(X, pd.DataFrame):
        frame = X if has_names(X) else X.set_axis(_default_names(X.shape[1]), axis=1)
    elif isinstance(X, Region | str | Path) or not hasattr(X, "__len__"):
        raise ValueError(
            f"X must hold one Region for each case; got a {type(X).__name__}. For one case, pass "
            "[Region(image, mask)]."
        )
    elif isinstance(X, np.ndarray) and X.dtype.kind not in "OU":
        raise ValueError(
            f"X must hold Regions; got an array of {X.dtype} with shape {X.shape}. Wrap each "
            "image as Region(image, mask, spacing=...)."
        )
    else:
        rows = [_as_row(row) for row in X]
        width = max(map(len, rows), default=1)
        cells = np.full((len(rows), width), None, dtype=object)
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                cells[i, j] = cell
        series = isinstance(X, pd.Series)
        named = series and isinstance(X.name, str) and width == 1
        names = [X.name] if named else _default_names(width)
        frame = pd.DataFrame(cells, index=X.index if series else None, columns=names, dtype=object)
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}. Give at least one Region.")
    if not frame.columns.is_unique:
        raise ValueError(f"X has repeated column names: {list(frame.columns)}. Rename them.")
    return frame


def has_names(X: Any) -> bool:
    """Say whether X is a DataFrame whose columns are named."""
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def is_missing(cell: object) -> bool:
    """Say whether a cell is empty, as that of a missed visit is."""
    return cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell)


def region_columns(frame: pd.DataFrame) -> dict[str, list[Region | None]]:
    """Return the cells of each column that holds Regions, with None for an empty cell.

    Examples
    --------
    >>> import pandas as pd
    >>> from skradiomics.region import Region, region_columns
    >>> list(region_columns(pd.DataFrame({"ct": [Region("a.nii")], "age": [61]})))
    ['ct']
    """
    columns = {}
    for name, cells in zip(frame.columns, frame.to_numpy(dtype=object).T, strict=True):
        regions = [cell if isinstance(cell, Region) else None for cell in cells]
        if not any(regions):
            continue
        for row, (cell, region) in enumerate(zip(cells, regions, strict=True)):
            if region is None and not is_missing(cell):
                raise ValueError(
                    f"Case {frame.index.tolist()[row]!r} has a {type(cell).__name__} in column "
                    f"{name!r}, where the others have a Region. Wrap it as Region(image, mask)."
                )
        columns[name] = regions
    return columns


def sequence_of(column: str, columns: Iterable[str] = ()) -> str:
    """Return the sequence of a column named ``visit__sequence``, or "" for any other.

    If all the `columns` share one prefix, as a ColumnTransformer adds, and one ends in "pre" or
    "baseline", they are visits and have no sequence.

    Examples
    --------
    >>> from skradiomics.region import sequence_of
    >>> sequence_of("pre__flair"), sequence_of("pre")
    ('flair', '')
    >>> sequence_of("ct__post", ["ct__pre", "ct__post"])
    ''
    """
    parts = [name.rpartition("__") for name in columns]
    if len({prefix for prefix, _, _ in parts}) == 1 and _BASELINES & {end for _, _, end in parts}:
        return ""
    return column.rpartition("__")[2] if "__" in column else ""


def _default_names(width: int) -> list[str]:
    return ["region"] if width == 1 else [f"x{i}" for i in range(width)]


def _as_row(row: Any) -> list[Any]:
    if isinstance(row, np.ndarray) and row.ndim == 1 and row.dtype.kind in "OU":
        row = row.tolist()
    if not isinstance(row, tuple | list):
        return [row]
    if len(row) != 2 or is_missing(row[0]) or any(isinstance(cell, Region | Real) for cell in row):
        return list(row)
    return [Region(*row)]


class RegionEstimator(TransformerMixin, BaseEstimator):
    """What both kinds of estimator on Regions share: reading X, and remembering its columns."""

    _columns: list[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _check_parameters(self) -> None:
        """Refuse invalid parameters; `fit` calls this first."""

    def _as_frame(self, X: Any) -> pd.DataFrame:
        return as_frame(X)

    def _fit_input(self, X: Any) -> pd.DataFrame:
        self._check_parameters()
        frame = self._as_frame(X)
        self._columns = list(frame.columns)
        self.n_features_in_ = frame.shape[1]
        if has_names(X) and list(X.columns) == self._columns:
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return frame

    def _transform_input(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = self._as_frame(X)
        if list(frame.columns) == self._columns:
            return frame
        named = has_names(X) and hasattr(self, "feature_names_in_")
        if named or frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has the columns {list(frame.columns)}, but {type(self).__name__} was fitted "
                f"on {self._columns}. Give the same columns in the same order."
            )
        return frame.set_axis(self._columns, axis=1)

    def _input_names(self, input_features: Any) -> list[str]:
        check_is_fitted(self)
        if input_features is None:
            return self._columns
        names = list(input_features)
        named = hasattr(self, "feature_names_in_")
        if len(names) != self.n_features_in_ or (named and names != self._columns):
            raise ValueError(
                f"input_features is {names}, but the columns seen in fit were {self._columns}."
            )
        return names
