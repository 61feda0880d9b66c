"""Which kind of scan a column is named after: an MR sequence, a map or a modality."""

import re
from collections.abc import Sequence

from .names import is_visit, without_visits

_SEQUENCE = re.compile(
    r"(ce)?t[12](w|wi|star|s|n|f|rho|map|flair)?(c|ce|gd|fs)?|flair|stir|pdw?|adc|dwi|b\d{2,4}|swi"
    r"|dce|mprage|ktrans|r?cb[fv]"
)
_CONTRAST = re.compile(r"ce|gd|contrast")
_FAT_SATURATION = re.compile(r"fs|fatsat")
_MODALITY = re.compile(r"(ct|cbct|pet|pt|suv|fdg|mri?|spect|dose)\d*")  # pet2 is a second PET
_TIME_OR_SEQUENCE = re.compile(r"t\d+")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])")  # also the one in preCT

# The usual spellings of the sequences that have several.
_SPELLINGS = {
    "t1": r"t1(w|wi|n)?(fs)?|mprage",
    "t1c": r"cet1(w|wi)?|t1(w|wi)?(c|ce|gd)",
    "t2": r"t2(w|wi)?(fs)?",
    "flair": r"(t2)?flair|t2f",
    "dwi": r"dwi|b\d+",
}


def kinds_of_scan(columns: Sequence[str], all_mr: bool = False) -> dict[str, str] | None:
    """Return the kind of scan that each column is named after, if they name several.

    ``flair`` and ``t1c``, or ``ct`` and ``pet``, are no visits of one another. Beside such a name,
    an unknown word is a kind too. ``t1`` and ``t2`` alone may be times, unless they are `all_mr`.
    """
    rests = without_visits(columns)
    words = {column: _words(rest) for column, rest in rests.items()}
    times = not _are_sequences(list(words.values()), all_mr)
    kinds = {column: _known_kind(own, times) for column, own in words.items()}
    if not any(kinds.values()):
        return None
    # Where the visit has a part of its own, an unknown word may be a ColumnTransformer's prefix.
    if all(rest == column for column, rest in rests.items()):
        # A word beside a known kind is none: flair_late shows that dixon_late is a dixon.
        beside = {word for column, own in words.items() if kinds[column] for word in own}
        for column, own in words.items():
            kinds[column] = kinds[column] or _unknown_kind([w for w in own if w not in beside])
    named = set(kinds.values()) if all_mr else set(kinds.values()) - {""}
    return kinds if len(named) > 1 else None


def mr_sequence_in(column: str) -> str:
    """Return the MR sequence that a name holds, in one spelling: "t1c" for ``T1w_Gd``; or ""."""
    words = _words(column)
    if any(_MODALITY.fullmatch(word) and not word.startswith("mr") for word in words):
        return ""  # so t1 is a time
    named = {_spelled(word) for word in words if _SEQUENCE.fullmatch(word)}
    if "t1" in named and any(map(_CONTRAST.fullmatch, words)):
        named = named - {"t1"} | {"t1c"}
    if len(named) > 1:  # t2_flair is a FLAIR, and adc_t1 an ADC
        named -= {"t1", "t2"}
    return "_".join(sorted(named))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD_BREAK.split(name) if word]


def _spelled(word: str) -> str:
    return next((usual for usual, ways in _SPELLINGS.items() if re.fullmatch(ways, word)), word)


def _are_sequences(names: list[list[str]], all_mr: bool) -> bool:
    """Say whether the words t1 and t2 in these names are MR sequences, and not times."""
    if any("t0" in words for words in names):
        return False
    if len({word for words in names for word in words if is_visit(word)}) > 1:
        return True  # other words tell the time
    times_of_kind: dict[str, set[str]] = {}
    for words in names:
        # In t1_fs, the word fs describes the T1, and is no kind of its own.
        others = [word for word in words if not _describes(word)]
        kind = _known_kind(others, times=True) or _unknown_kind(others)
        times = [w for w in words if _TIME_OR_SEQUENCE.fullmatch(w) or _describes(w)]
        times_of_kind.setdefault(kind, set()).add("_".join(times))
    if set(times_of_kind) == {""}:
        return all_mr or any(_describes(word) for words in names for word in words)
    return any(len(times) == 1 for times in times_of_kind.values())


def _describes(word: str) -> bool:
    return bool(_CONTRAST.fullmatch(word) or _FAT_SATURATION.fullmatch(word))


def _known_kind(words: list[str], times: bool) -> str:
    """Join the words that name a kind of scan. With `times`, t1 and t2 are not among them."""
    named = []
    for word in words:
        if modality := _MODALITY.fullmatch(word):
            named.append(modality[1])
        elif times and _TIME_OR_SEQUENCE.fullmatch(word):
            continue
        elif _SEQUENCE.fullmatch(word) or _describes(word):
            named.append(word)
    return "_".join(named)


def _unknown_kind(words: list[str]) -> str:
    """Join the words that cannot tell a time, as any with a digit may."""
    return "_".join(word for word in words if word.isalpha() and not is_visit(word))
