"""Column names whose parts are joined by double underscores, such as ``pre__t1__stat_mean``.

Whatever must know which part is a visit, a sequence or a feature asks here, so that all agree.
"""

import re
from collections.abc import Iterator, Sequence

_GAP = "__"

_STAGE = r"pre|post|mid|before|after|during"
_COUNTED = (
    r"baseline|follow.?up|fu|visit|v|time.?point|time|tp|scan|exam|session|ses|fraction|fx|cycle"
)
_UNIT = r"day|week|wk|month|year"
_VISIT = re.compile(
    rf"({_STAGE})[\W_]?(\d+|treatment|therapy|rt|op|surgery|chemo)?"
    rf"|baseline|follow.?up|fu|(re)?test|t0"  # t1 and t2 are MR sequences too
    rf"|({_COUNTED}|{_UNIT})[\W_]?\d[\d.]*"
    rf"|\d[\d.]*[\W_]?(({_UNIT})s?|[dwmy])|\d{{4}}-\d\d-\d\d",
    re.IGNORECASE,
)


def split_name(name: str) -> list[str]:
    """Return the parts of a name."""
    return name.split(_GAP)


def join_name(*parts: str) -> str:
    """Join the parts that are not empty."""
    return _GAP.join(filter(None, parts))


def ends_with(name: str, ending: str) -> bool:
    """Say whether a name is `ending`, behind any prefixes."""
    return (_GAP + name).endswith(_GAP + ending)


def around(name: str, inner: str) -> tuple[str, str] | None:
    """Return what stands before and after the last whole `inner` in a name, if it holds one."""
    before, found, after = (_GAP + name + _GAP).rpartition(_GAP + inner + _GAP)
    return (before.removeprefix(_GAP), after.removesuffix(_GAP)) if found else None


def is_visit(part: str) -> bool:
    """Say whether a part of a name, such as "pre" or "week6", can only be a visit."""
    return _VISIT.fullmatch(part) is not None


def sequences_in(columns: Sequence[str]) -> dict[str, str] | None:
    """Return the sequence of each column of Regions, or None if the names leave that open.

    Columns that may be visits of one sequence must share what is learned from them, or the change
    between visits would be that between two fits. So a part names a sequence only if it varies
    and another part names the visit. Columns of a single sequence all get "".
    """
    # Prefixes are added on the left, so names line up on the right.
    parts = [split_name(column) for column in columns]
    width = max(map(len, parts), default=0)
    rows = [[""] * (width - len(row)) + row for row in parts]
    places = [{row[k] for row in rows} for k in range(width)]
    visits = [k for k in range(width) if any(map(is_visit, places[k]))]
    others = [k for k in range(width) if len(places[k]) > 1 and k not in visits]
    if not visits:
        return dict.fromkeys(columns, "") if len(others) < 2 else None

    def named_by(chosen: list[int]) -> list[str]:
        # A name that is too short to have the visit's part may itself be a visit.
        dated = [any(row[k] for k in visits) for row in rows]
        return [
            join_name(*(row[k] for k in chosen if has_visit))
            for row, has_visit in zip(rows, dated, strict=True)
        ]

    several_visits = any(len(places[k]) > 1 for k in visits)
    if several_visits and len(set(named_by(others))) == len(columns):
        # None recurs at another visit: each visit had its own branch of a ColumnTransformer.
        others = [k for k in others if k > visits[0]]
    return dict(zip(columns, named_by(others), strict=True))


def assign_sequences(columns: Sequence[str], sequences: Sequence[str]) -> dict[str, str]:
    """Give each column the one of `sequences` that its name holds; with none, all get ""."""
    if isinstance(sequences, str) or not all(isinstance(name, str) for name in sequences):
        raise ValueError(f"sequences must be a list of names; got {sequences!r}.")
    if len(sequences) == 0:
        return dict.fromkeys(columns, "")
    assigned = {}
    for column in columns:
        found = [name for name in sequences if f"_{name}_" in f"_{column}_"]
        # Of "t1" and "t1_contrast", the longer is meant.
        found = [name for name in found if not any(name != o and name in o for o in found)]
        if len(found) != 1:
            raise ValueError(
                f"The name of column {column!r} must hold one of sequences={list(sequences)}, and "
                f"holds {found or 'none'}. Rename it, or mend that list."
            )
        assigned[column] = found[0]
    return assigned


def baseline_of(column: str, columns: Sequence[str], baseline: str) -> str | None:
    """Return the column that is `column` at the visit `baseline`, if there is just one."""
    if baseline in columns:
        return baseline
    candidates = {name: sides for name in columns if (sides := around(name, baseline))}
    if column in candidates:
        return column
    after = [name for name, (_, end) in candidates.items() if not end or ends_with(column, end)]
    if len(after) == 1 and (len(candidates) == 1 or candidates[after[0]][1]):
        return after[0]  # whatever prefixes the branches of a ColumnTransformer gave them
    same = [name for name in after if f"{column}{_GAP}".startswith(candidates[name][0] + _GAP)]
    return same[0] if len(same) == 1 else None


def rival_visit(pairs: Sequence[tuple[str, str]], names: Sequence[str]) -> str | None:
    """Return a part of `names` that :func:`sequences_in` reads as the visit, if `pairs` do not.

    The features of such a pair may then come from two fits.
    """
    split = [(split_name(first), split_name(second)) for first, second in pairs]
    differing = {part for first, second in split for part in set(first) ^ set(second)}
    if any(map(is_visit, differing)):
        return None
    # It takes three parts to name a visit, a sequence and a feature.
    widths = {len(first) for first, _ in split if len(first) > 2}
    rows = [row[:-1] for row in map(split_name, names) if len(row) in widths]
    return next((part for row in rows for part in row if is_visit(part)), None)


def match_visits(
    names: Sequence[str], baseline: str, visits: Sequence[str] | None
) -> tuple[dict[str, int], dict[str, dict[str, int]]]:
    """Find the position of each baseline feature, and of each follow-up's features.

    A visit is a token between double underscores or, if no name has the baseline as one,
    between single ones. Features are named without it.
    """
    gap = _GAP if any(baseline in split_name(name) for name in names) else "_"

    def without(name: str, visit: str) -> tuple[str, ...]:
        pattern = rf"(?:^|(?<={gap})){re.escape(visit)}(?=$|{gap})"
        return tuple(re.split(pattern, name))

    templates = {
        parts: i for i, name in enumerate(names) if len(parts := without(name, baseline)) > 1
    }
    first = set(templates.values())
    later: dict[str, dict[str, int]] = {visit: {} for visit in visits or ()}
    for i, name in enumerate(names):
        if i not in first:
            for visit in visits or _possible_visits(name, gap):
                if (parts := without(name, visit)) in templates:
                    later.setdefault(visit, {})[_feature(parts)] = i
                    break
    # With x_pre and x_post, a lone x_max_post is an unpaired column and not a visit "max_post".
    longer = [v for v in later if any(v != other and len(without(v, other)) > 1 for other in later)]
    later = {v: found for v, found in later.items() if visits or v not in longer or len(found) > 1}
    return {_feature(parts): i for parts, i in templates.items()}, later


def _possible_visits(name: str, gap: str) -> Iterator[str]:
    """Yield the runs of tokens in a name, the shortest first."""
    tokens = name.split(gap)
    for length in range(1, 2 if gap == _GAP else len(tokens)):
        for start in range(len(tokens) - length + 1):
            if all(run := tokens[start : start + length]):
                yield gap.join(run)


def _feature(parts: tuple[str, ...]) -> str:
    return join_name(*(part.strip("_") for part in parts))
