"""The Regions of a sheet's rows."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..io import format_of
from ..region import FailedCaseWarning, Region
from ._options import Option
from ._sheet import Table

T = TypeVar("T")


class Source(NamedTuple):
    """The columns that one column of Regions is made from, and the options for reading it."""

    image: str
    mask: str | None
    label: Option
    options: list[Option]

    @property
    def paths(self) -> list[str]:
        """The columns of paths."""
        return [self.image] if self.mask is None else [self.image, self.mask]


def picture_spacing(image: Path | None, spacing: T) -> T | tuple[T, T]:
    """Keep one size to a picture's plane: as a thickness too, it would tell on the volume."""
    is_one_size = isinstance(spacing, Real)
    is_picture = image is not None and format_of(image) in ("picture", "tiff")
    return (spacing, spacing) if is_one_size and is_picture else spacing


class Rows:
    """Makes the Regions of a table's rows, and notes bad cells and missing files."""

    def __init__(
        self, table: Table, folder: Path, ids: list[str] | None, decimal: str | None
    ) -> None:
        self.table, self.folder, self.decimal = table, folder, decimal
        self.places = [
            f"row {line}" + (f" ({ids[i]!r})" if ids else "") for i, line in enumerate(table.lines)
        ]
        self.bad: dict[tuple[int, str], str] = {}  # by row and column
        self.missing: dict[tuple[int, str], str] = {}

    def regions(
        self, sources: dict[str, Source], suv: bool, allow_empty: bool
    ) -> dict[str, list[Region | None]]:
        """Return the columns of Regions, with None where a cell is empty or bad."""
        columns: dict[str, list[Region | None]] = {name: [] for name in sources}
        for name, source in sources.items():
            for i in range(len(self.places)):
                is_excused = allow_empty and self._is_absent(i, source, sources.values())
                columns[name].append(None if is_excused else self._region(i, source, suv))
        return columns

    def excuse_absent_sequences(self, sources: list[Source]) -> None:
        """Let a row lack some of the sequences, though not all."""
        for i in range(len(self.places)):
            present = [source for source in sources if self._text(i, source.image)]
            needed = {source.mask for source in present}
            for name in {name for source in sources for name in source.paths} - needed:
                if present:
                    self.bad.pop((i, name), None)

    def report(self, path: Path, id_problems: list[str], on_error: str) -> None:
        """Give one error, or one warning, for all that was noted."""
        problems = id_problems + self._lines(self.bad)
        if on_error == "nan" and not id_problems:
            if problems:
                lines = [f"These rows of '{path}' have no Region:", *problems]
                warnings.warn("\n- ".join(lines), FailedCaseWarning, stacklevel=3)
        elif name := self._column_of_no_paths():
            raise FileNotFoundError(
                f"The column {name!r} of '{path}' was taken for paths, and holds numbers. Name "
                "the columns of images and masks with regions={'region': (image, mask)}."
            )
        elif problems or self.missing:
            lines = [f"Mend these rows of '{path}':", *problems, *self._lines(self.missing)]
            raise (ValueError if problems else FileNotFoundError)("\n- ".join(lines))

    def _column_of_no_paths(self) -> str | None:
        """Return a column such as "age at scan", of which each cell is a number and no file."""
        for name, count in Counter(name for _, name in self.missing).items():
            cells = [self._text(i, name) for i in range(len(self.places))]
            filled = [cell for cell in cells if cell]
            if count == len(filled) and all(re.fullmatch(r"\d{1,3}([.,]\d+)?", c) for c in filled):
                return name
        return None

    def _lines(self, found: dict[tuple[int, str], str]) -> list[str]:
        return [f"{self.places[i]}: {what}" for (i, _), what in found.items()]

    def _text(self, i: int, name: str) -> str:
        return str(self.table.columns[name][i]).strip('"')

    def _is_absent(self, i: int, source: Source, sources: Iterable[Source]) -> bool:
        """Say whether a row lacks a Region, and has no path of it but those that another uses."""
        empty = {name for name in source.paths if not self._text(i, name)}
        others = [other for other in sources if all(self._text(i, name) for name in other.paths)]
        if not empty:  # then it may lack its label, in files in which another Region has one
            if source.label.column is None or self._text(i, source.label.column):
                return False
            others = [o for o in others if o.label.column and self._text(i, o.label.column)]
        return set(source.paths) <= empty.union(*(other.paths for other in others))

    def _region(self, i: int, source: Source, suv: bool) -> Region | None:
        paths = [self._path(i, name) for name in source.paths]
        keywords = {}
        for option in source.label, *source.options:
            try:
                keywords[option.keyword] = option.in_row(self.table, i, self.decimal)
            except ValueError as error:
                self.bad[i, str(option.column)] = f"{option.column}: {error}"
        has_bad_option = len(keywords) < 1 + len(source.options)
        if paths[0] is None or None in paths or has_bad_option:
            return None
        # Only a file that records its own size can do without, or this row alone would get 1 mm.
        sizes = next(option.column for option in source.options if option.keyword == "spacing")
        if sizes and keywords["spacing"] is None and format_of(paths[0]) in ("picture", "npy"):
            self.bad[i, sizes] = f"{sizes} is empty, and the image records no pixel size"
            return None
        keywords["spacing"] = picture_spacing(paths[0], keywords["spacing"])
        return Region(*paths, suv=suv, **keywords)

    def _path(self, i: int, name: str) -> Path | None:
        if not (text := self._text(i, name)):
            self.bad[i, name] = f"{name} is empty"
            return None
        # Unlike those of Path, these functions raise nothing for text that can be no path.
        path = self.folder / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111
        if not os.path.exists(path):  # noqa: PTH110
            self.missing[i, name] = f"{name} {text!r} does not exist (looked for '{path}')"
        return path
