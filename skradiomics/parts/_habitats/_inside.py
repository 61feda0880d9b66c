"""An extractor's features in each habitat of one channel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ..._utils.steps import every_step
from ..._utils.types import TargetLike
from ...region import (
    BaseRegionExtractor,
    Region,
    Row,
    TableCases,
    fitting_parts,
    holding_failures,
    reason_or_raise,
)
from .._wrapped import as_floats, names_of, rows_of
from ._channels import channels_of
from ._maps import Rule, TakeHabitat, with_habitats


class Piece(NamedTuple):
    """A habitat that is large enough to measure: its case, that case's row, and its number."""

    position: int
    case: Region
    row: int
    number: int


class Inside(NamedTuple):
    """The habitats of some cases, as rows for an extractor."""

    rule: Rule
    cases: TableCases
    pieces: Sequence[Piece]
    ids: pd.Index

    @classmethod
    def of(
        cls, rule: Rule, cases: TableCases, measured: list[Row | None], ids: pd.Index, least: int
    ) -> "Inside":
        """List the habitats of `least` voxels or more; each row's notes have their sizes."""
        pieces = [
            Piece(position, case, int(cases.rows[position]), number)
            for position, (case, row) in enumerate(zip(cases.regions, measured, strict=True))
            if case is not None and row is not None
            for number, size in enumerate(row.notes, 1)
            if size >= least
        ]
        return cls(rule, cases, pieces, ids)

    def fit(
        self, extractor: BaseEstimator, channel: int, y: TargetLike | None
    ) -> tuple[BaseEstimator, list[str]]:
        """Return a fitted clone of the extractor, and the names of its features."""
        extractor = clone(extractor)
        for step in every_step(extractor):
            if isinstance(step, BaseRegionExtractor):
                step.on_error = "nan"  # see `fill`
        table = self._habitats(channel)
        target = rows_of(y, [piece.row for piece in self.pieces])
        if isinstance(target, pd.Series | pd.DataFrame):
            target = target.set_axis(table.index)
        with holding_failures(), fitting_parts():
            extractor.fit(table, target)
            return extractor, names_of(extractor, table)

    def fill(self, block: np.ndarray, extractor: BaseEstimator, channel: int) -> None:
        """Put the features in an array of cases by habitats, and note the cases that fail.

        A habitat that is too thin or too scattered for the extractor gives NaN. That is told from
        a bad case or a bad setting by trying the whole lesion, on which these fail too.
        """
        if not self.pieces:
            return
        with holding_failures() as failures:
            values = as_floats(extractor.transform(self._habitats(channel)))
        block[[p.position for p in self.pieces], [p.number - 1 for p in self.pieces]] = values
        failed = (self.pieces[failure.row] for failure in failures)
        suspects = list({piece.position: piece for piece in failed}.values())  # one of each case
        if not suspects:
            return
        with holding_failures() as failures:
            extractor.transform(self._table(suspects, channel, whole=True))
        for failure in failures:
            position = suspects[failure.row].position
            error = ValueError(failure.line.partition(": ")[2])  # without the name of the piece
            reason = reason_or_raise(error, self.cases.names[position], self.cases.on_error)
            self.cases.failures[position] = reason

    def _habitats(self, channel: int) -> pd.DataFrame:
        return self._table(self.pieces, channel, whole=False)

    def _table(self, pieces: Sequence[Piece], channel: int, whole: bool) -> pd.DataFrame:
        """Give each piece a row under its patient's id, so that inner folds keep patients whole."""
        cells = np.empty(len(pieces), dtype=object)
        for i, piece in enumerate(pieces):
            step = TakeHabitat(self.rule, None if whole else piece.number)
            cells[i] = with_habitats(channels_of(piece.case)[channel], step, piece.case)
        return pd.DataFrame({"region": cells}, self.ids[[piece.row for piece in pieces]])
