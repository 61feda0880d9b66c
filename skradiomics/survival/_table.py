"""Reading a table of covariates: its patients, its gaps and its categories."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from .._validation import listing
from ._folds import number_patients
from ._likelihood import Floats, Indices


def patients_of(X: Any, groups: ArrayLike | None, n_samples: int) -> Indices:
    """Number each row's patient from 0: by `groups`, or else by the index of `X`."""
    if groups is None and isinstance(X, pd.DataFrame | pd.Series):
        return X.index.factorize(use_na_sentinel=False)[0]
    return number_patients(groups, n_samples)


def refuse_gaps(missing: NDArray[np.bool_], names: ArrayLike) -> None:
    """Refuse a table in which any cell is `missing`, naming the columns."""
    if missing.any():
        counts = missing.sum(axis=0)
        columns = (
            f"{name} ({count} of {len(missing)} rows)"
            for name, count in zip(np.asarray(names), counts, strict=True)
            if count
        )
        raise ValueError(
            f"X contains NaN or infinity in {listing(columns)}. Drop these columns, or put an "
            "imputer such as sklearn.impute.SimpleImputer before this step."
        )


def as_table(X: Any) -> pd.DataFrame:
    """Return `X` as a DataFrame; the columns of an array are called x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        return X.infer_objects()
    return pd.DataFrame(check_array(X, dtype=np.float64, ensure_all_finite=False)).add_prefix("x")


def find_columns(wanted: Any, names: ArrayLike, parameter: str) -> Indices:
    """Return the positions of one or more columns, each given by its name or its position."""
    labels = np.asarray(names, dtype=object).tolist()
    positions = {**{i: i for i in range(len(labels))}, **{n: i for i, n in enumerate(labels)}}
    keys = np.ravel(np.array([] if wanted is None else wanted, dtype=object)).tolist()
    if absent := [key for key in keys if isinstance(key, bool) or key not in positions]:
        raise ValueError(
            f"{parameter} names {listing(map(repr, absent))}, which X lacks: its columns are "
            f"{listing(labels)}. Give names or positions; in a Pipeline, names need "
            '.set_output(transform="pandas").'
        )
    return np.unique(np.array([positions[key] for key in keys], dtype=np.intp))


class Coding:
    """How a table becomes numbers: a category or text gets an indicator for each later level.

    Attributes
    ----------
    names : ndarray of str
        The coded columns, such as ``age`` and ``stage[II]``.
    source : ndarray of int
        The column of the table that each comes from.
    numeric : ndarray of bool
        Whether that column holds numbers.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self._levels: dict[int, pd.Series] = {}
        coded = []
        for j, (name, column) in enumerate(table.items()):
            if pd.api.types.is_numeric_dtype(column):
                coded.append([str(name)])
                continue
            shares = column.astype("category").value_counts(normalize=True, sort=False)
            if column.dtype.kind != "O" or np.count_nonzero(shares) > max(len(column) / 2, 2):
                raise ValueError(
                    f"The column {name!r} is neither numbers nor a few categories: it is of type "
                    f"{column.dtype}, with {column.nunique()} different values in {len(column)} "
                    "rows. Convert it to numbers, or drop it."
                )
            self._levels[j] = shares = shares[shares > 0]
            coded.append([f"{name}[{level}]" for level in shares.index[1:]] or [str(name)])
        self.names = np.array([name for names in coded for name in names], dtype=object)
        self.source = np.repeat(np.arange(len(coded)), [len(names) for names in coded])
        self.numeric = ~np.isin(self.source, list(self._levels))

    def encode(self, table: pd.DataFrame) -> Floats:
        """Return the coded columns. An unseen level gets the training mean of its indicators."""
        values = np.zeros((len(table), len(self.names)))
        missing = table.isna().to_numpy(copy=True)
        if (numeric := self.source[self.numeric]).size:
            numbers = check_array(table.iloc[:, numeric], dtype=np.float64, ensure_all_finite=False)
            values[:, self.numeric], missing[:, numeric] = numbers, ~np.isfinite(numbers)
        refuse_gaps(missing, table.columns)
        for j, shares in self._levels.items():
            column = table.iloc[:, j].astype(object)
            level = shares.index.astype(object).get_indexer(column)
            if (level < 0).any():
                warnings.warn(
                    f"The column {column.name!r} has the levels "
                    f"{listing(column[level < 0].unique())}, which the training rows lack. They "
                    "get the mean effect of the training rows.",
                    stacklevel=3,
                )
            if len(shares) > 1:
                values[:, self.source == j] = np.vstack([np.eye(len(shares)), shares])[level, 1:]
        return values
