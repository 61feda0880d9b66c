"""What extractors and preprocessing steps share: learning once for each sequence."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from .._utils.manual import ManualLinkMixin
from .._utils.names import assign_sequences, sequences_in
from .._utils.scan_kinds import kinds_of_scan
from .._utils.types import TableLike, TargetLike
from ._failures import holding_failures
from ._fingerprint import settings_of, visible_digest
from ._format1 import upgrade_state
from ._input import RegionInputMixin
from ._table_cases import TrainingCases


class RegionTransformer(RegionInputMixin, TransformerMixin, ManualLinkMixin, BaseEstimator):
    """A transformer of Regions whose columns may be several visits and several sequences."""

    sequences: Sequence[str] | None = None
    ignores_scale: bool = False
    _sequence_of: dict[str, str]  # by column
    _by_sequence: dict[str, Self]  # a fitted copy for each; empty if this one serves them all
    _as_copied: dict[str, str] | None = None  # each attribute's digest when the copies were made

    def learn(self, cases: TrainingCases, y: TargetLike | None) -> None:
        """Set fitted attributes from the training cases. By default nothing is learned.

        All the visits of a sequence are learned from together. Where X has several sequences,
        this is called on a copy for each; see `estimators_`.

        Parameters
        ----------
        cases : TrainingCases
        y : array-like or None
            The target given to `fit`, numbered from 0, so ``y[cases.rows]`` has each case's.
        """

    def learns(self) -> bool:
        """Say whether `learn` has anything to do; by default, whether the class defines it."""
        return type(self).learn is not RegionTransformer.learn

    def find_sequences(self, columns: list[str]) -> dict[str, str]:
        """Name the sequence of each column of Regions; the columns of one share what is learned."""
        if len(columns) > 1 and self.learns() and self.sequences is not None:
            return assign_sequences(columns, self.sequences)
        found = sequences_in(columns)
        if found is None or len(set(found.values())) < 2:
            found = kinds_of_scan(columns) or found
        if found is None and self.learns():
            raise ValueError(
                f"{type(self).__name__} learns once for each sequence, and the names {columns} do "
                "not say which part is the visit. Call the visits like 'pre' and 'post'. Or set "
                "sequences= to the parts that are no visits, as in ['ct', 'pet'], or to [] for one "
                "fit to all."
            )
        return found or dict.fromkeys(columns, "")

    def fitted_columns(self) -> list[str]:
        """List the columns of Regions that `fit` worked on."""
        self._check_fitted()
        return list(self._sequence_of)

    def estimator_for(self, column: str) -> Self:
        """Return the fit that serves a column of X: this one, or the copy for its sequence."""
        self._check_fitted()
        self._update_copies()
        return self._by_sequence.get(self._sequence_of.get(column, ""), self)

    @property
    def estimators_(self) -> dict[str, Self]:
        """The fit for each sequence, where the columns hold several."""
        sequences = dict.fromkeys(self._sequence_of.values())
        if len(sequences) < 2:
            raise AttributeError("estimators_ exists only after a fit on several sequences.")
        self._update_copies()
        return {sequence: self._by_sequence.get(sequence, self) for sequence in sequences}

    def fit_transform(
        self, X: TableLike, y: TargetLike | None = None, **fit_params: object
    ) -> pd.DataFrame:
        """Learn from the training cases and transform them; see `fit` and `transform`."""
        with holding_failures():  # the cases that fail here fail again, and are listed then
            self.fit(X, y, **fit_params)
        return self.transform(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_state(state))

    def _fits(self, columns: list[str]) -> Iterator[tuple[Self, list[str]]]:
        """Yield each estimator that is to be fitted, with the columns that it serves."""
        self._sequence_of = self.find_sequences(columns)
        self._by_sequence = {}
        self._as_copied = None
        groups = by_value(self._sequence_of)
        if len(groups) < 2 or not self.learns():
            yield self, columns
            return
        copies = {sequence: copy.deepcopy(self) for sequence in groups}
        self._by_sequence = copies
        self._as_copied = self._digest_attributes()
        for sequence, own in groups.items():
            copies[sequence]._sequence_of = dict.fromkeys(own, "")
            yield copies[sequence], own

    def _digest_attributes(self) -> dict[str, str]:
        return {name: visible_digest(value) for name, value in settings_of(self, ["_by_sequence"])}

    def _update_copies(self) -> None:
        """Pass on what was set since the copies were made, as by the rest of a subclass's `fit`."""
        if self._as_copied is None:
            return
        for name, digest in self._digest_attributes().items():
            if self._as_copied.get(name) != digest:
                for fit in self._by_sequence.values():
                    setattr(fit, name, getattr(self, name))


def by_position(y: TargetLike | None) -> TargetLike | None:
    """Return a target in which ``y[rows]`` takes rows by position, and not by patient id."""
    if isinstance(y, pd.Series | pd.DataFrame):
        return y.reset_index(drop=True)
    return np.asarray(y) if isinstance(y, list | tuple) else y


def by_value(mapping: dict[str, str]) -> dict[str, list[str]]:
    """Group the keys that have the same value."""
    groups: dict[str, list[str]] = {}
    for key, value in mapping.items():
        groups.setdefault(value, []).append(key)
    return groups
