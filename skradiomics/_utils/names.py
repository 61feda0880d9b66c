"""Column names whose parts are joined by double underscores, such as ``pre__t1__stat_mean``.

Whatever must know which part is a visit, a sequence or a feature asks here, so that all agree.
"""

import re
from collections.abc import Iterator, Sequence

_GAP = "__"

# Words that name a visit: alone, as a stage, or with a number.
_STAGE = r"pre|post|mid|before|after|during"
_COUNTED = (
    r"baseline|follow.?up|fu|visit|v|time.?point|time|tp|scan|exam|session|ses|fraction|fx|cycle"
)
_UNIT = r"day|week|wk|month|year"
_VISIT = re.compile(
    rf"({_STAGE})[\W_]?(\d+|treatment|therapy|rt|op|surgery|chemo)?"  # pre, post-op
    rf"|baseline|bl|follow.?up|fu|interim|eot|(re)?test|t0"  # t1 and t2 are MR sequences too
    rf"|({_COUNTED}|{_UNIT})[\W_]?\d[\d.]*"  # visit2, week_6
    rf"|\d[\d.]*[\W_]?(({_UNIT})s?|[dwmy])"  # 6weeks, 3m
    r"|\d{4}-\d\d-\d\d",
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
    if not found:
        return None
    return before.removeprefix(_GAP), after.removesuffix(_GAP)


def holds_word(name: str, word: str) -> bool:
    """Say whether `word` stands in a name on its own, between underscores or at either end."""
    return f"_{word}_" in f"_{name}_"


def is_visit(part: str) -> bool:
    """Say whether a part of a name, such as "pre" or "week6", can only be a visit."""
    return _VISIT.fullmatch(part) is not None


def sequences_in(columns: Sequence[str]) -> dict[str, str] | None:
    """Return the sequence of each column of Regions, or None if the names leave that open.

    Columns that may be visits of one sequence must share what is learned from them, or the change
    between visits would be that between two fits. So a part names a sequence only if it varies
    and another part names the visit. Columns of a single sequence all get "".
    """
    rows = _lined_up(columns)
    parts_at = [set(parts) for parts in zip(*rows, strict=True)]
    visit_places = _visit_places(rows)
    varying_places = [
        k for k, parts in enumerate(parts_at) if len(parts) > 1 and k not in visit_places
    ]
    if not visit_places:
        # One part that varies may be the visit. Of two, either may be.
        return dict.fromkeys(columns, "") if len(varying_places) < 2 else None

    def sequence_in(row: list[str], places: list[int]) -> str:
        # A name that is too short to have the visit's part may itself be a visit.
        has_visit = any(row[k] for k in visit_places)
        return join_name(*(row[k] for k in places)) if has_visit else ""

    several_visits = any(len(parts_at[k]) > 1 for k in visit_places)
    all_differ = len({sequence_in(row, varying_places) for row in rows}) == len(columns)
    if several_visits and all_differ:
        # None recurs at another visit: each visit had its own branch of a ColumnTransformer,
        # whose name stands to the left of the visit.
        varying_places = [k for k in varying_places if k > visit_places[0]]
    sequences = [sequence_in(row, varying_places) for row in rows]
    return dict(zip(columns, sequences, strict=True))


def without_visits(columns: Sequence[str]) -> dict[str, str]:
    """Return each name without the parts that stand where any of the names has a visit."""
    rows = _lined_up(columns)
    # A name of one part is all that there is to tell the column by.
    places = _visit_places(rows) if rows and len(rows[0]) > 1 else []
    if not places:
        return {column: column for column in columns}
    rests = (join_name(*(part for k, part in enumerate(row) if k not in places)) for row in rows)
    return dict(zip(columns, rests, strict=True))


def _lined_up(names: Sequence[str]) -> list[list[str]]:
    """Split names into equally many parts. Prefixes are added on the left, so the padding is."""
    rows = [split_name(name) for name in names]
    width = max(map(len, rows), default=0)
    return [[""] * (width - len(row)) + row for row in rows]


def _visit_places(rows: list[list[str]]) -> list[int]:
    """Return the places, in names that are lined up, at which any of them has a visit."""
    return [k for k, parts in enumerate(zip(*rows, strict=True)) if any(map(is_visit, parts))]


def assign_sequences(columns: Sequence[str], sequences: Sequence[str]) -> dict[str, str]:
    """Give each column the one of `sequences` that its name holds; with none, all get ""."""
    if isinstance(sequences, str) or not all(isinstance(name, str) for name in sequences):
        raise ValueError(f"sequences must be a list of names; got {sequences!r}.")
    if len(sequences) == 0:
        return dict.fromkeys(columns, "")
    assigned = {}
    for column in columns:
        held = [name for name in sequences if holds_word(column, name)]
        # Of "t1" and "t1_contrast", the longer is meant.
        found = [
            name for name in held if not any(name != other and name in other for other in held)
        ]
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
    if any(around(name, baseline) for name in columns):
        return _baseline_by_parts(column, columns, baseline)
    # In names like pet_pre, each word is a part.
    as_parts = {name: join_name(*name.split("_")) for name in [column, *columns, baseline]}
    whole = {as_parts[name]: name for name in columns}
    found = _baseline_by_parts(as_parts[column], list(whole), as_parts[baseline])
    return whole[found] if found else None


def _baseline_by_parts(column: str, columns: Sequence[str], baseline: str) -> str | None:
    prefix_of: dict[str, str] = {}
    suffix_of: dict[str, str] = {}
    for name in columns:
        if sides := around(name, baseline):
            prefix_of[name], suffix_of[name] = sides
    if column in prefix_of:
        return column

    # What follows the visit is the sequence, which must be the column's own.
    fitting = [name for name, end in suffix_of.items() if not end or ends_with(column, end)]
    if len(fitting) == 1 and (len(suffix_of) == 1 or suffix_of[fitting[0]]):
        return fitting[0]  # whatever prefixes the branches of a ColumnTransformer gave them
    same_prefix = [name for name in fitting if (column + _GAP).startswith(prefix_of[name] + _GAP)]
    return same_prefix[0] if len(same_prefix) == 1 else None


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

    # What stands round the baseline in a name is the template that a follow-up's name must fit.
    templates: dict[tuple[str, ...], int] = {}
    for position, name in enumerate(names):
        sides = without(name, baseline)
        if len(sides) > 1:
            templates[sides] = position
    at_baseline = set(templates.values())

    later: dict[str, dict[str, int]] = {visit: {} for visit in visits or ()}
    for position, name in enumerate(names):
        if position in at_baseline:
            continue
        for visit in visits or _possible_visits(name, gap):
            sides = without(name, visit)
            if sides in templates:
                later.setdefault(visit, {})[_feature(sides)] = position
                break

    def is_lone_column(visit: str) -> bool:
        """With x_pre and x_post, x_max_post is an unpaired column and not a visit "max_post"."""
        holds_another = any(other != visit and len(without(visit, other)) > 1 for other in later)
        return holds_another and len(later[visit]) <= 1

    if not visits:
        later = {visit: found for visit, found in later.items() if not is_lone_column(visit)}
    return {_feature(sides): position for sides, position in templates.items()}, later


def _possible_visits(name: str, gap: str) -> Iterator[str]:
    """Yield the runs of tokens in a name, the shortest first."""
    tokens = name.split(gap)
    for length in range(1, 2 if gap == _GAP else len(tokens)):
        for start in range(len(tokens) - length + 1):
            if all(run := tokens[start : start + length]):
                yield gap.join(run)


def _feature(parts: tuple[str, ...]) -> str:
    return join_name(*(part.strip("_") for part in parts))
