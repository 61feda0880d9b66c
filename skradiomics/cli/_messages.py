"""The library's messages in the command's words."""

import re

MOST_LINES = 20

_FLAGS = {
    "spacing": "--pixel-size",
    "sequences": "--modality",
    "n_jobs": "--jobs",
    "memory": "--cache",
    "bin_width": "--bin-width",
    **{
        name: f"--{name}"
        for name in (
            *("align", "channel", "series", "times", "label", "frame", "id", "row", "sheet"),
            *("positive", "negative", "task", "time", "horizon", "site"),
            *("decimal", "encoding", "bins", "families", "aggregation", "lower", "upper"),
        )
    },
}
_KEYWORD = "|".join(_FLAGS)
# Where several fit at one place, the first counts.
_PHRASES = {
    r"Put Resample before the other steps": "Give --spacing to resample it",
    r"Add [\w.]*Resample\(spacing=\.\.\.\) before \w+": "Give --spacing to resample them",
    r"or Resample to": "or resample with --spacing to",
    r"(?:skradiomics\.parts\.)?PerLabel": "--label all",
    r"Resample(?:\([^()]*\))?": "--spacing",
    r"Resegment(?:\([^()]*\))?": "--lower and --upper",
    r"Normalize(?:\([^()]*\))?": "--normalize",
    r"SelectFrame(?:\([^()]*\))?": "--frame",
    r"Give one frame, or use the transformers in skradiomics\.dce": "Choose one with --frame",
    r"both spellings, as in \[[^\n]*?\]": "both spellings, with a --label for each",
    r"one by one, as in \[[^\n]*?\]": "one by one, with a --label for each",
    r"PyRadiomicsExtractor": "skradiomics",
    r"scan_dicom": "'skradiomics scan'",
    r"suv=False": "--no-suv",
    r"load_model\(path, check_scans=False\)": "--force",
    r"load_model\(path, trusted=(?:True|\[[^\n]*\])\)": "--trusted",
    r"pos_label=": "--positive",
    r"Rename them, or choose other names in regions=": "Rename them",
    r"regions=\{[^{}]*\}": "--columns IMAGE MASK",
    r"; see the column 'problem'": "",
    r"have no Region": "cannot be measured",
    r"has no Region\. Give it one": "has an empty or bad cell. Mend that",
    r"No training case": "No case",
    r"spacing(?= has \d)": "--pixel-size",
    r"Each value of spacing": "Each value of --spacing",
    r"^spacing(?= must)": "--spacing",
    r"times(?= was given| has \d)": "--times",
    r"bin_width(?![=\w])": "--bin-width",
}
_PARTS = re.compile(
    "|".join(
        [
            *(rf"(?P<phrase{n}>(?<!\w){phrase})" for n, phrase in enumerate(_PHRASES)),
            r"(?<!\w)'[^'\n]*'(?!\w)",  # a path, an id or a cell, which stays as it is
            rf"^(?P<subject>{_KEYWORD})(?= must| \(|, unless)",
            rf"(?<![\w/\\-])(?P<keyword>{_KEYWORD})=(?:'(?P<text>[^'\n]*)'|(?P<number>-?\d+))?",
        ]
    )
)


def in_flags(message: str) -> str:
    """Name the command's flags in place of Python's keywords and classes."""
    return _PARTS.sub(_reword, message)


def shortened(message: str) -> str:
    """Cut a message's list to the first few lines and a count."""
    head, *items = message.split("\n- ")
    if len(items) > MOST_LINES:
        items = [*items[: MOST_LINES // 2], f"and {len(items) - MOST_LINES // 2:,} more"]
    return "\n- ".join([head, *items])


def count(number: int, noun: str) -> str:
    """Return a number with its noun."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _reword(match: re.Match[str]) -> str:
    for number, replacement in enumerate(_PHRASES.values()):
        if match[f"phrase{number}"] is not None:
            return replacement
    keyword = match["subject"] or match["keyword"]
    if not keyword:  # it is quoted text
        return match[0]
    value = match["text"] or match["number"]
    if value and not re.fullmatch(r"[\w\-]+", value):
        value = f'"{value}"'  # these quotation marks suit every shell
    return f"{_FLAGS[keyword]} {value}" if value else _FLAGS[keyword]
