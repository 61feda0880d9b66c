"""The rows of a study, or those that a model is applied to: scans or features, and columns."""

import re
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._utils.validation import listing
from ..cohort import (
    header_key,
    open_table,
    read_features,
    region_pairs,
    sheet_columns,
    unknown_outcomes,
)
from ..delta import pivot_visits
from ..features import is_feature
from ..io import format_of, spacing_of
from ..region import FailedCaseWarning, Region, region_columns
from ._input import Keywords, check_sheet, of_modalities, read_sheet, sheet_arguments
from ._messages import count

_PIXEL_SIZE = re.compile(r"pixel_?(size|spacing)?(_?\(?mm\)?)?")
NO_SIZE = (
    "The pictures do not record their pixel size. Give --pixel-size with a column or one size in "
    "mm, or --pixel-size 1 to measure in pixels."
)


@dataclass
class Rows:
    """A table, and how it was made, so that a script can make it again.

    Attributes
    ----------
    measured : list of str
        Its columns of Regions or, if `has_scans` is False, of features.
    arguments : dict
        The keywords of ``read_cohort`` or ``read_features``.
    headers : dict
        For each measured column, the sheet's name for its images or its values.
    kept : ndarray
        The place of each row among those that were read, and pivoted if `visits` names a column.
    """

    table: pd.DataFrame
    measured: list[str]
    has_scans: bool = True
    arguments: Keywords = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    visits: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.n_read = len(self.table)
        self.kept = np.arange(self.n_read)

    def keep(self, rows: np.ndarray) -> None:
        """Keep the marked rows."""
        self.table, self.kept = self.table[rows], self.kept[rows]

    def leave_out(self, rows: np.ndarray, reason: str) -> None:
        """Drop the marked rows, and say so."""
        if rows.all():
            raise ValueError(f"Every row is left out, as {reason}. Mend them.")
        if rows.any():
            summary = f"Left out: {count(int(rows.sum()), 'row')}, as {reason}"
            self.notes.append(f"{summary}.")
            names = listing(map(repr, self.table.index[rows]))
            warnings.warn(f"{summary}: {names}.", FailedCaseWarning, stacklevel=1)
            self.keep(~rows)

    def require(self, columns: Sequence[str], keep_going: bool) -> None:
        """Refuse, or leave out, the rows that lack a value in one of some columns."""
        for name in columns:
            gaps = unknown_outcomes(self.table[name])
            if gaps.any() and not keep_going:
                raise ValueError(
                    f"The column {name!r} has no value for {self.names(gaps)}. Fill it in, or "
                    "pass --keep-going to leave them out."
                )
            self.leave_out(gaps, f"the column {name!r} is empty")

    def regions(self, column: str) -> list[Region]:
        """List the Regions that a column has."""
        return [cell for cell in self.table[column] if isinstance(cell, Region)]

    def refuse_alike_ids(self) -> None:
        """Refuse ids that differ only in their letter case, as folds would then split a patient."""
        ids = pd.Series(self.table.index.unique().astype(str))
        alike = ids.str.casefold().duplicated(keep=False)
        if alike.any():
            raise ValueError(
                f"The ids {listing(map(repr, sorted(ids[alike], key=str.casefold)))} differ "
                "only in capitals. Type each patient's id in one way."
            )

    def names(self, rows: np.ndarray | list[int]) -> str:
        """Name some rows by their ids or, without any, by their places."""
        if self.table.index.name is None:
            return f"entries {listing(self.kept[rows] + 1)}"
        return f"cases {listing(map(repr, self.table.index[rows]))}"


def header_of(options: Namespace, names: Sequence[str]) -> list[str]:
    """Return the header of the sheet's table that has one of some columns."""
    check_sheet(options.input)
    path = options.input.expanduser().absolute()
    return list(open_table(path, names, options.sheet, options.encoding).columns)


def radiomic_columns(header: Sequence[str]) -> list[str]:
    """Return the columns that are named as radiomic features are."""
    return [name for name in header if is_feature(name)]


def has_scans(options: Namespace, header: list[str]) -> bool:
    """Say whether a sheet lists scans. What `extract` wrote may still have their paths."""
    return bool(options.columns or (region_pairs(header) and not radiomic_columns(header)))


def read_measured(
    options: Namespace, features: Sequence[str], columns: Sequence[str], baseline: str | None
) -> Rows:
    """Read a table of features."""
    others = list(dict.fromkeys([*columns, *filter(None, [options.row])]))
    arguments = {name: getattr(options, name) for name in ("id", "sheet", "decimal", "encoding")}
    arguments |= {"features": list(features), "columns": others}
    table = read_features(options.input, **arguments)
    measured = [name for name in table if name not in others]
    headers = {name: name for name in measured}
    rows = Rows(table, measured, has_scans=False, arguments=arguments, headers=headers)
    return _by_patient(rows, options, columns) if baseline and options.row else rows


def read_scans(
    options: Namespace,
    columns: Sequence[str],
    baseline: str | None,
    regions: Keywords | None = None,
) -> Rows:
    """Read a cohort sheet, with a row for each patient if it has one for each visit."""
    arguments = sheet_arguments(options, regions)
    header = sheet_columns(options.input, arguments["regions"], options.sheet, options.encoding)
    by_key = {header_key(name): name for name in header}
    wanted = list(columns)
    if "modality" in by_key and "modality" not in columns:
        wanted.append("modality")
    # With visits, a patient may have missed one.
    arguments |= {"columns": wanted, "allow_empty": baseline is not None}
    rows = _read(options, arguments, header)
    if not options.pixel_size and lacks_size(rows):
        arguments["spacing"] = _pixel_size_column(by_key)
        rows = _read(options, arguments, header)
        rows.notes.append(f"Pixel sizes in mm are from the column {arguments['spacing']!r}.")
    _choose_modality(rows, options)
    return _by_patient(rows, options, columns) if baseline and options.row else rows


def _read(options: Namespace, arguments: Keywords, header: list[str]) -> Rows:
    cohort = read_sheet(options, arguments)
    pairs = arguments["regions"] or region_pairs(header)
    headers = {name: pair[0] for name, pair in pairs.items()}
    return Rows(cohort, list(region_columns(cohort)), arguments=arguments, headers=headers)


def lacks_size(rows: Rows) -> bool:
    """Say whether any image would be given pixels of 1 mm for want of a size."""
    regions = [region for column in rows.measured for region in rows.regions(column)]
    formats = [format_of(region.image) for region in regions]
    if "tiff" in formats and "picture" not in formats:  # which ImageJ may have calibrated
        return bool(np.allclose(spacing_of(regions[formats.index("tiff")].info.affine), 1))
    return "picture" in formats or "npy" in formats


def _pixel_size_column(by_key: dict[str, str]) -> str:
    found = [name for key, name in by_key.items() if _PIXEL_SIZE.fullmatch(key) and key != "pixel"]
    if len(found) != 1:
        raise ValueError(NO_SIZE)
    return found[0]


def _choose_modality(rows: Rows, options: Namespace) -> None:
    """Apply --modality where it names rows or columns."""
    asked = {name.upper() for name in options.modality or ()}
    by_row = rows.table.get("modality", pd.Series()).astype(str).str.upper()
    if asked and asked <= set(by_row):
        rows.keep(by_row.isin(asked).to_numpy())
    elif asked and asked <= {name.upper() for name in rows.measured}:
        rows.table = of_modalities(rows.table, options.modality)
        rows.measured = list(region_columns(rows.table))


def _by_patient(rows: Rows, options: Namespace, columns: Sequence[str]) -> Rows:
    """Lay the visits side by side."""
    if len(rows.kept) < rows.n_read:
        raise ValueError("With a row for each visit, give a sheet of one modality.")
    table = pivot_visits(
        rows.table[[*rows.measured, options.row, *columns]], options.row, keep=columns
    )
    measured = [name for name in table if name not in columns]
    headers = {name: rows.headers[name.partition("__")[2]] for name in measured}
    return Rows(table, measured, rows.has_scans, rows.arguments, headers, options.row, rows.notes)
