"""The base class of transformers from a Region to a row of numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.names import join_name
from .._utils.types import NamesLike, TableLike, TargetLike
from .._utils.validation import listing
from ._cache import CacheLike
from ._estimator import RegionTransformer, by_position, by_value
from ._failures import warn_of_failures
from ._hooks import speaks_for
from ._input import has_contour, is_missing, region_columns
from ._provenance import note_fit
from ._region import Region
from ._row import Row
from ._split_patients import forget_training_rows
from ._table_cases import Cells, TableCases, TrainingCases, run_options
from ._training_scans import TrainingScans


class BaseRegionExtractor(RegionTransformer):
    """Base class of transformers that turn each Region into a row of numbers.

    A subclass writes :meth:`measure`, and :meth:`learn` if it learns from the training cases. It
    inherits the input checks, the cache, parallel work and feature names. ``transform`` returns a
    float DataFrame with the input's index. With several Region columns its names are
    ``column__feature``, and the visits of each sequence share one fitted state.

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

    See Also
    --------
    skradiomics.region.BaseRegionPreprocessor : The base class of steps from a Region to a Region.
    skradiomics.region.ignores : Let folds share the measurements of an extractor that learns.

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
    _training_scans: TrainingScans | None = None  # release 0.1 noted none

    def __init__(
        self,
        *,
        n_jobs: int | None = None,
        memory: CacheLike = None,
        on_error: str = "raise",
        verbose: bool = False,
    ) -> None:
        self.n_jobs = n_jobs
        self.memory = memory
        self.on_error = on_error
        self.verbose = verbose

    def measure(self, region: Region) -> object:
        """Measure one case.

        Return a dict of numbers by name, with the same names for every case, and raise
        ValueError for a case that cannot be measured. The result is cached by the Region's
        content, the estimator's attributes, and its class with all that this refers to.
        """
        raise NotImplementedError(f"{type(self).__name__} must define measure(self, region).")

    def name_features(self) -> Sequence[str] | None:
        """Name one Region's features, after `learn`. By default `fit` measures a case to see."""
        return None

    def tabulate(self, measurements: list[Any], cases: list[str]) -> ArrayLike:
        """Turn what `measure` gave into rows, in the order of the names.

        It runs in the calling process, for cached cases too. So this is the place to apply what
        was learned, and to warn about the cohort. A row must not depend on the others.

        Parameters
        ----------
        measurements : list
            One for each case that succeeded.
        cases : list of str
            What messages call each.
        """
        expected = Row(self._names, np.zeros(len(self._names)))
        rows = []
        for case, measured in zip(cases, measurements, strict=True):
            if isinstance(measured, Row) and measured.has_names_of(expected):
                measured = measured.array
            elif isinstance(measured, Mapping):
                by_name = {str(name): value for name, value in measured.items()}
                if by_name.keys() != set(self._names):
                    raise ValueError(
                        f"Case {case} has the features {listing(by_name)}, but those seen in fit "
                        f"were {listing(self._names)}. Return NaN for one that is not defined."
                    )
                measured = [by_name[name] for name in self._names]
            rows.append(measured)
        return rows

    def fit(self, X: TableLike, y: TargetLike | None = None) -> Self:
        """Learn from the training cases.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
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
        cells = self._cells(frame)
        self._check_contours(cells)
        failures = []
        for fit, columns in self._fits(self._columns):
            if fit is not self:
                fit._note_columns(frame[columns], frame[columns])
            cases = TrainingCases(fit, frame.index, cells, columns)
            fit.learn(cases, by_position(y))
            fit._names = fit._find_names(cases)
            failures += cases.failed()
        self._training_scans = TrainingScans(cells)
        warn_of_failures(failures)
        return self

    def transform(self, X: TableLike) -> pd.DataFrame:
        """Measure each case.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
            With the columns seen in `fit`. An empty cell, such as a missed visit, gives NaN.

        Returns
        -------
        DataFrame of shape (n_cases, n_features)
        """
        frame = self.check_input(X)
        cells = self._cells(frame)
        failures = []
        blocks: dict[str, np.ndarray] = {}
        for columns in self._columns_of_each_fit():
            cases = TableCases(frame.index, cells, columns, **run_options(self))
            blocks |= self.estimator_for(columns[0])._measure_table(cases, columns, len(frame))
            if self._training_scans:
                self._training_scans.review(cases, self.ignores_scale)
            failures += cases.failed()
        warn_of_failures(failures)
        values = np.hstack([blocks[column] for column in self._columns])
        return pd.DataFrame(values, frame.index, self.get_feature_names_out(), copy=False)

    def get_feature_names_out(self, input_features: NamesLike | None = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        shown = self.input_names(input_features)
        if len(shown) == 1:
            return np.array(self._names, dtype=object)
        fits = zip(shown, map(self.estimator_for, self._columns), strict=True)
        return np.array([join_name(c, name) for c, fit in fits for name in fit._names], object)

    def _check_contours(self, cells: Cells) -> None:
        """Refuse to measure one column's lesions beside the whole of another column's scans."""
        filled = {name: list(filter(None, regions)) for name, regions in cells.items()}
        drawn = [name for name, regions in filled.items() if any(map(has_contour, regions))]
        plain = [name for name, regions in filled.items() if regions and name not in drawn]
        if drawn and plain:
            raise ValueError(
                f"Column {plain[0]!r} has no mask, though {drawn[0]!r} has, so "
                f"{type(self).__name__} would measure the whole of its scans. Give it a mask too, "
                f"or carry the contour over with Register({drawn[0]!r}), with resample=True for "
                "the sequences of one visit. To measure whole scans, give that column its own "
                "branch of a ColumnTransformer."
            )

    def _columns_of_each_fit(self) -> list[list[str]]:
        if self._by_sequence:
            return list(by_value(self._sequence_of).values())
        return [self._columns]

    def _find_names(self, cases: TrainingCases) -> list[str]:
        names = self.name_features()
        # A subclass's own `measure` may add features, or drop some.
        if names is None or not speaks_for(self, "name_features", "measure"):
            measured = cases._first_measurement()
            if isinstance(measured, Mapping):
                return list(map(str, measured))
            if names is None:
                raise TypeError(
                    f"{type(self).__name__}.measure must return a dict of numbers by name; got "
                    f"{type(measured).__name__}."
                )
        return list(names)

    def _measure_table(
        self, cases: TableCases, columns: list[str], n_rows: int
    ) -> dict[str, np.ndarray]:
        """Return the features of each column, with NaN where it has no case or a bad one."""
        measured = cases.measure(self.measure)
        blocks = np.full((len(columns), n_rows, len(self._names)), np.nan)
        places = np.array([columns.index(column) for column in cases.columns], dtype=np.intp)
        # Each sequence on its own, so that no warning compares one with another.
        by_sequence: dict[str, list[int]] = {}
        for position, column in enumerate(cases.columns):
            if measured[position] is not None:
                by_sequence.setdefault(self._sequence_of[column], []).append(position)
        for good in by_sequence.values():
            rows = self.tabulate([measured[i] for i in good], [cases.names[i] for i in good])
            blocks[places[good], cases.rows[good]] = rows
        # The Regions of a column went through the same steps, so any one stands for them all.
        one_of_each = dict(zip(cases.columns, cases.regions, strict=True))
        for column, region in one_of_each.items():
            steps = region.steps if region else ()
            note_fit(blocks[columns.index(column)], [self, *steps])
        return dict(zip(columns, blocks, strict=True))

    def _cells(self, frame: pd.DataFrame) -> Cells:
        """Return the Regions of each column, and refuse a column of anything else."""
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
