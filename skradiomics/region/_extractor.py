"""The base class of transformers from a Region to a row of numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._utils.validation import listing
from ._cases import Cases, warn_of_failures
from ._fingerprint import settings_of
from ._input import RegionEstimator, is_missing, region_columns, sequence_of
from ._region import Region


class BaseRegionExtractor(RegionEstimator):
    """Base class of transformers that turn each Region into a row of numbers.

    A subclass writes :meth:`measure`. It inherits the input checks, the cache, parallel work
    and feature names. ``transform`` returns a float DataFrame with the input's index. With
    several Region columns its names are ``column__feature``, and the columns share one fitted
    state, or one for each sequence if they are named ``visit__sequence``.

    Parameters
    ----------
    n_jobs : int, default=None
        The number of joblib workers. The values do not depend on it.
    memory : path or DiskCache, default=None
        A folder for measured cases that workers and later runs share. Each process also keeps
        the cases that it has seen.
    on_error : {"raise", "nan"}, default="raise"
        Whether a bad case is an error, or a row of NaN that one warning lists.
    verbose : bool, default=False
        Whether to show a progress bar.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.region import BaseRegionExtractor, Region
    >>> class Range(BaseRegionExtractor):
    ...     def measure(self, region):
    ...         return {"range": np.ptp(region.intensities())}
    >>> Range().fit_transform([Region(np.eye(3)), Region(5 * np.eye(3))])
       range
    0    1.0
    1    5.0
    """

    _names: list[str]
    _by_sequence: dict[str, "BaseRegionExtractor"]

    def __init__(
        self,
        *,
        n_jobs: int | None = None,
        memory: Any = None,
        on_error: str = "raise",
        verbose: bool = False,
    ) -> None:
        self.n_jobs = n_jobs
        self.memory = memory
        self.on_error = on_error
        self.verbose = verbose

    def measure(self, region: Region) -> Any:
        """Measure one case.

        Return a dict of numbers by name, with the same names for every case, and raise
        ValueError for a case that cannot be measured. The result is cached by the Region's
        content, the estimator's attributes and the code of its class.
        """
        raise NotImplementedError(f"{type(self).__name__} must define measure(self, region).")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training cases.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
            One row for each case. A list of ``(image, mask)`` pairs is accepted too.
        y : ignored, default=None

        Returns
        -------
        self
        """
        warn_of_failures(self._fit(self._fit_input(X), y))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Learn from the training cases and measure them; see `fit` and `transform`."""
        frame = self._fit_input(X)
        self._fit(frame, y)  # the cases that fail here fail again below, and are listed there
        return self._transform(frame)

    def transform(self, X: Any) -> pd.DataFrame:
        """Measure each case.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
            With the columns seen in `fit`. An empty cell, such as a missed visit, gives NaN.

        Returns
        -------
        DataFrame of shape (n_cases, n_features)
        """
        return self._transform(self._transform_input(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        shown = self._input_names(input_features)
        if len(shown) == 1:
            return np.array(self._names, dtype=object)
        pairs = zip(shown, map(self._owner, self._columns), strict=True)
        return np.array([f"{c}__{name}" for c, owner in pairs for name in owner._names], object)

    @property
    def estimators_(self) -> dict[str, "BaseRegionExtractor"]:
        """The copy that was fitted for each sequence, where the columns hold several."""
        if not self._by_sequence:
            raise AttributeError("estimators_ exists only after a fit on several sequences.")
        return self._by_sequence

    def _learn(self, cases: "TrainingCases", y: Any) -> Sequence[str]:
        """Set the fitted attributes, and return the names of one Region's features."""
        for position in range(len(cases.regions)):
            if (measured := cases.measure_one(position)) is not None:
                if not isinstance(measured, Mapping):
                    raise TypeError(
                        f"{type(self).__name__}.measure must return a dict of numbers by name; "
                        f"got {type(measured).__name__}."
                    )
                return list(map(str, measured))
        raise cases.all_failed()

    def _tabulate(self, measurements: list[Any], cases: list[str]) -> Any:
        """Turn the measurements of the cases that succeeded into rows."""
        rows = []
        for case, measured in zip(cases, measurements, strict=True):
            if isinstance(measured, Mapping):
                by_name = {str(name): value for name, value in measured.items()}
                if by_name.keys() != set(self._names):
                    raise ValueError(
                        f"Case {case} has the features {listing(by_name)}, but those seen in fit "
                        f"were {listing(self._names)}. Return NaN for one that is not defined."
                    )
                measured = [by_name[name] for name in self._names]
            rows.append(measured)
        return rows

    def _measure_settings(self) -> object:
        """Return what `measure` depends on, besides the Region."""
        return settings_of(self)

    def _owner(self, column: str) -> "BaseRegionExtractor":
        return self._by_sequence.get(sequence_of(column, self._columns), self)

    def _sequences(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for column in self._columns:
            groups.setdefault(sequence_of(column, self._columns), []).append(column)
        return groups

    def _fit(self, frame: pd.DataFrame, y: Any) -> list[str]:
        """Fit on a checked frame, and return the failures."""
        cells = self._cells(frame)
        groups = self._sequences()
        self._by_sequence = {}
        failures = []
        for sequence, columns in groups.items():
            owner = self
            if len(groups) > 1:
                owner = self._by_sequence[sequence] = clone(self)
                owner._fit_input(frame[columns])
                owner._by_sequence = {}
            cases = TrainingCases(owner, frame.index, cells, columns)
            owner._names = list(owner._learn(cases, y))
            failures += cases.report()
        return failures

    def _transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        cells = self._cells(frame)
        blocks: dict[str, np.ndarray] = {}
        failures = []
        for columns in self._sequences().values():
            owner = self._owner(columns[0])
            cases = _TableCases(self, frame.index, cells, columns)
            measured = cases.measure(owner.measure, owner._measure_settings())
            good = [i for i, value in enumerate(measured) if value is not None]
            block = np.full((len(columns), len(frame), len(owner._names)), np.nan)
            if good:
                rows = owner._tabulate([measured[i] for i in good], [cases.names[i] for i in good])
                block[cases.columns[good], cases.rows[good]] = rows
            blocks.update(zip(columns, block, strict=True))
            failures += cases.report()
        warn_of_failures(failures)
        values = np.hstack([blocks[column] for column in self._columns])
        return pd.DataFrame(values, frame.index, self.get_feature_names_out(), copy=False)

    def _cells(self, frame: pd.DataFrame) -> dict[str, list[Region | None]]:
        cells = region_columns(frame)
        others = [c for c in frame.columns if c not in cells and not all(map(is_missing, frame[c]))]
        if others and not cells:
            raise ValueError(
                f"X holds no Regions: its columns are {listing(others)}. Build them with "
                "Region(image, mask) or read_cohort."
            )
        if others:
            raise ValueError(
                f"{type(self).__name__} takes only Regions, and X also has {listing(others)}. To "
                f'keep those, use ColumnTransformer([("features", {type(self).__name__}(), '
                f'{list(cells)})], remainder="passthrough").'
            )
        return {column: cells.get(column, [None] * len(frame)) for column in frame.columns}


class _TableCases(Cases):
    """The Regions in some columns of a table, with the row and column of each."""

    def __init__(
        self,
        estimator: BaseRegionExtractor,
        index: pd.Index,
        cells: dict[str, list[Region | None]],
        columns: list[str],
    ) -> None:
        # An empty cell is a missed visit, but a row with no Region at all is a bad case.
        empty = [not any(row) for row in zip(*cells.values(), strict=True)]
        places = [
            (row, j)
            for j, column in enumerate(columns)
            for row, region in enumerate(cells[column])
            if region or (empty[row] and column == next(iter(cells)))
        ]
        self.rows, self.columns = np.array(places, dtype=int).reshape(-1, 2).T
        ids = index.tolist()
        suffixes = [f" (column {column!r})" * (len(cells) > 1) for column in columns]
        # A subclass with its own __init__ need not offer these parameters.
        options = {"n_jobs", "memory", "on_error", "verbose"} & vars(estimator).keys()
        super().__init__(
            [cells[columns[j]][row] for row, j in places],
            [f"{ids[row]!r}{suffixes[j]}" for row, j in places],
            **{name: getattr(estimator, name) for name in options},
        )


class TrainingCases(_TableCases):
    """The cases that an extractor learns from; `rows` gives each one's row of X and y."""

    def __init__(self, estimator: BaseRegionExtractor, *table: Any) -> None:
        super().__init__(estimator, *table)
        self._estimator = estimator

    def measure(
        self, function: Callable[[Region], Any] | None = None, settings: object = None
    ) -> list[Any]:
        """Measure every case, by default with the estimator's own `measure`."""
        if function is None:
            function, settings = self._estimator.measure, self._estimator._measure_settings()
        measured = super().measure(function, settings)
        if all(value is None for value in measured):
            raise self.all_failed()
        return measured

    def measure_one(self, position: int) -> Any:
        """Measure one case with the estimator's own `measure`."""
        span = slice(position, position + 1)
        one = Cases(self.regions[span], self.names[span], memory=self.disk, on_error=self.on_error)
        [measured] = one.measure(self._estimator.measure, self._estimator._measure_settings())
        self.failures.update((position, reason) for reason in one.failures.values())
        return measured
