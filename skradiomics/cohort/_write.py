"""Tables as spreadsheets in which text stays text."""

import re
from numbers import Integral
from pathlib import Path

import pandas as pd

from ..io import replacing
from ._sheet import FORMULA

_WIDEST_WORKSHEET = 16_384
_SIGNED_NUMBER = re.compile(r"[+\-][0-9]*[.,]?[0-9]+([eE][+\-]?[0-9]+)?")


def write_sheet(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table as CSV, TSV or xlsx, whole or not at all.

    Text that a spreadsheet program would run as a formula is stored as text in xlsx, and gets a
    leading apostrophe in CSV and TSV, which :func:`read_cohort` takes off again.

    Parameters
    ----------
    table : DataFrame
        Its index becomes the first column, unless that is just the row numbers.
    path : path
        Ending in ``.csv``, ``.tsv`` or ``.xlsx``.

    See Also
    --------
    skradiomics.cohort.read_features : Reads such a table again.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> from skradiomics.cohort import write_sheet
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "features.csv")
    ...     write_sheet(pd.DataFrame({"roi": ["=GTV"], "mean": [-40.5]}), path)
    ...     path.read_text(encoding="utf-8-sig").split()
    ['roi,mean', "'=GTV,-40.5"]
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise ValueError(f"Cannot write '{path}': end the name in .csv, .tsv or .xlsx.")
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_workbook(_with_index(table), draft)
        else:
            draft.write_bytes(csv_bytes(table, "," if suffix == ".csv" else "\t"))


def csv_bytes(table: pd.DataFrame, separator: str = ",") -> bytes:
    """Return what :func:`write_sheet` writes to a CSV or TSV file."""
    columns = [_quoted_column(column) for _, column in _with_index(table).items()]
    text = pd.concat(columns, axis=1).rename(columns=_quoted).to_csv(sep=separator, index=False)
    return text.encode("utf-8-sig")  # the byte-order mark is what makes Excel read it as UTF-8


def _with_index(table: pd.DataFrame) -> pd.DataFrame:
    if table.index.name is None and isinstance(table.index, pd.RangeIndex):
        return table
    return pd.concat([table.index.to_frame(index=False), table.reset_index(drop=True)], axis=1)


def _quoted_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufM":
        return column
    cells = column.astype(object)
    # Beside an empty cell, `map` would turn whole numbers into floats, and round the long ones.
    return cells if pd.api.types.infer_dtype(cells) == "integer" else cells.map(_quoted)


def _quoted(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if table.shape[1] > _WIDEST_WORKSHEET:
        raise ValueError(
            f"The table has {table.shape[1]:,} columns, and a worksheet takes "
            f"{_WIDEST_WORKSHEET:,}. Write it as .csv."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "B2"

    def stored(value: object) -> object:
        if isinstance(value, Integral) and abs(int(value)) >= 10**15:
            value = str(value)  # a worksheet's numbers have 15 digits
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        cell = WriteOnlyCell(sheet, re.sub(ILLEGAL_CHARACTERS_RE, "\ufffd", value))
        cell.data_type = "s"
        return cell

    for row in [table.columns, *table.itertuples(index=False)]:
        sheet.append(list(map(stored, row)))
    book.save(path)
