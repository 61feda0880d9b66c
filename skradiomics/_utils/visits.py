"""Which columns of Regions are of one examination, as far as their names say."""

import re
from collections.abc import Sequence

from .names import around, assign_sequences, holds_word, is_visit, join_name, split_name


def visits_as_told(columns: Sequence[str], sequences: Sequence[str]) -> list[tuple[str, str]]:
    """Return each column's visit and channel: what is left of its name, and its sequence."""
    channel_of = assign_sequences(columns, sequences)
    if len(set(channel_of.values())) == len(columns):  # no sequence recurs, so there is one visit
        return [("", channel) for channel in channel_of.values()]
    if len(sequences) == 0:
        return [(column, "") for column in columns]
    places = []
    for column, channel in channel_of.items():
        # The sequence may be set off by double underscores, or by single ones.
        sides = around(column, channel) or f"_{column}_".split(f"_{channel}_", 1)
        parts = split_name(join_name(*(side.strip("_") for side in sides)))
        # If some parts name a visit, the others are the prefixes of a ColumnTransformer.
        visit_parts = list(filter(is_visit, parts)) or parts
        places.append((join_name(*visit_parts), channel))
    return places


def visits_in_parts(columns: Sequence[str]) -> list[str]:
    """Return the visit in each name like ``pre__t1``, or ""."""
    visits = [join_name(*filter(is_visit, split_name(column))) for column in columns]
    if "t0" not in visits:
        return visits
    # Then t1 and t2 are times, and not MR sequences.
    return [visit or _numbered_time(column) for visit, column in zip(visits, columns, strict=True)]


def _numbered_time(column: str) -> str:
    return next((part for part in split_name(column) if re.fullmatch(r"t\d+", part)), "")


def visits_in_words(columns: Sequence[str]) -> list[tuple[str, str]] | None:
    """Return the visit and the rest of each name like ``pre_t1``, if all have one and they vary."""
    words = [split_name(column)[-1].split("_") for column in columns]
    starts_at_t0 = any("t0" in own for own in words)

    def is_time(word: str) -> bool:
        return is_visit(word) or (starts_at_t0 and re.fullmatch(r"t\d+", word) is not None)

    visits = ["_".join(filter(is_time, own)) for own in words]
    rests = ["_".join(word for word in own if not is_time(word)) for own in words]
    if not all(visits) or len(set(visits)) < 2:
        return None
    return list(zip(visits, rests, strict=True))


def columns_holding(sequences: Sequence[str], columns: Sequence[str]) -> list[str]:
    """List the columns whose names hold one of `sequences`."""
    return [column for column in columns if any(holds_word(column, s) for s in sequences)]


def visit_of_each(columns: Sequence[str], sequences: Sequence[str] | None) -> dict[str, str]:
    """Name each column's visit. A column that holds none of `sequences` is a visit of its own."""
    if sequences is not None:
        told = columns_holding(sequences, columns) or columns
        places = dict(zip(told, visits_as_told(told, sequences), strict=True))
        return {column: places[column][0] if column in places else column for column in columns}
    visits = visits_in_parts(columns)
    if not any(visits) and (by_words := visits_in_words(columns)):
        visits = [visit for visit, _ in by_words]
    return dict(zip(columns, visits, strict=True))
