"""The cases that a command is given."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..cohort import picture_spacing, read_cohort, sheet_columns
from ..io import CHANNELS
from ..region import Region, region_columns
from ._output import TABLES

Keywords: TypeAlias = dict[str, Any]
"""Keyword arguments that are passed on to a function, and written into a study's script."""

_SHEETS = (*TABLES, ".txt", ".xlsm", ".xls", ".ods")
_MODALITIES = {"CT", "MR", "MRI", "PT", "PET", "NM", "SPECT", "US", "MG", "CR", "DX", "RTDOSE"}


def read_input(options: Namespace) -> pd.DataFrame:
    """Return the Regions, beside the sheet's other cells as they were typed."""
    if options.mask:
        return one_case(options)
    cohort = read_sheet(options, sheet_arguments(options) | {"as_typed": True})
    return of_modalities(cohort, options.modality) if options.modality else cohort


def check_sheet(path: Path) -> None:
    """Refuse what is no sheet."""
    if path.suffix.lower() not in _SHEETS:
        raise ValueError(
            f"'{path}' is not a cohort sheet ({', '.join(TABLES)}). Give an image "
            "with its mask, or make a sheet of a folder with 'skradiomics scan'."
        )


def sheet_arguments(options: Namespace, regions: Keywords | None = None) -> Keywords:
    """Return the keywords of `read_cohort` that the flags stand for. They overrule `regions`."""
    check_sheet(options.input)
    if options.columns:
        regions = {"region": tuple(options.columns)}
    header = sheet_columns(options.input, regions, options.sheet, options.encoding)
    options.label = options.label or _label_column(header, options)
    names = "id", "row", "label", "sheet", "decimal", "encoding"
    layout = {name: getattr(options, name) for name in names}
    on_error = "nan" if options.keep_going else "raise"
    return {"regions": regions, "on_error": on_error} | layout | _reading(options)


def read_sheet(options: Namespace, arguments: Keywords) -> pd.DataFrame:
    """Call `read_cohort`, and refuse a sheet of which nothing can be measured."""
    try:
        cohort = read_cohort(options.input, **arguments)
    except FileNotFoundError as error:
        error.add_note("Or pass --keep-going to go on without them.")
        raise
    if not region_columns(cohort):
        raise ValueError(f"No row of '{options.input}' can be measured. Mend them.")
    if getattr(options, "pyradiomics", None):
        _refuse_label_channels(cohort)
    return cohort


def _reading(options: Namespace) -> Keywords:
    return {
        "series": options.series,
        "times": _numbers_or_column(options.times, "--times"),
        "spacing": _numbers_or_column(options.pixel_size, "--pixel-size"),
        "align": options.align,
        "channel": int(options.channel) if str(options.channel).isdecimal() else options.channel,
        "suv": options.suv,
    }


def input_files(options: Namespace, cohort: pd.DataFrame) -> list[Path]:
    """List every file that is read."""
    regions = [region for cells in region_columns(cohort).values() for region in cells if region]
    sources = [source for region in regions for source in (region.image, region.mask)]
    return [options.input, *(source for source in sources if isinstance(source, Path))]


def named_cases(cohort: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of Regions. Without ids, each row goes by its first path."""
    regions = cohort[list(region_columns(cohort))]
    if cohort.index.name is not None:
        return regions
    paths = cohort.drop(columns=regions.columns).iloc[:, 0]
    return regions.set_axis(pd.Index(paths.map(str), name=paths.name))


def refuse_mixed_modalities(cohort: pd.DataFrame, options: Namespace) -> None:
    """Refuse rows whose intensities no one setting suits."""
    # Other words in such a column, as "surgery", are not about the scan.
    found = sorted(set(_modalities(cohort)) & _MODALITIES)
    # Side by side they are not mixed, and only a setting in one modality's units harms the others.
    in_units = any(value is not None for value in (options.bin_width, options.lower, options.upper))
    if in_units and "layout" in cohort:
        names = list(region_columns(cohort))
        kinds = {name.upper().partition("_")[0] for name in names}
        if len(kinds) > 1 and kinds & (_MODALITIES - {"MR", "MRI"}):
            found = names
    if len(found) > 1:
        raise ValueError(
            f"The sheet has several modalities, {', '.join(found)}, and one run has one set of "
            f"settings. Choose one, as in --modality {found[0]}, or list those that the same "
            "settings suit."
        )


def one_case(options: Namespace) -> pd.DataFrame:
    """Return the Region of one image and its mask."""
    reading = _reading(options)
    for flag, value in ("--times", reading["times"]), ("--pixel-size", reading["spacing"]):
        if isinstance(value, str):
            raise ValueError(f"Without a sheet, {flag} takes numbers; got {value!r}.")
    if isinstance(reading["channel"], str) and reading["channel"] not in CHANNELS:
        raise ValueError(f"--channel takes {', '.join(CHANNELS)} or a number from 0.")
    reading["spacing"] = picture_spacing(options.input, reading["spacing"])
    region = Region(options.input, options.mask, label=options.label, **reading)
    return pd.DataFrame({"region": [region]}, pd.Index([options.input.name], name="image"))


def _numbers_or_column(words: list[str] | None, flag: str) -> list[float] | float | str | None:
    if words is None:
        return None
    try:
        numbers = list(map(float, words))
    except ValueError:
        if len(words) == 1:
            return words[0]
        raise ValueError(f"{flag} takes numbers, or the name of one column; got {words}.") from None
    if flag == "--pixel-size" and (len(numbers) > 3 or not all(0 < n < 1e6 for n in numbers)):
        raise ValueError(f"{flag} takes one, two or three sizes in mm, above 0; got {words}.")
    return numbers if len(numbers) > 1 else numbers[0]


def _label_column(header: list[str], options: Namespace) -> str | None:
    """Return the column of labels that `scan` wrote, or that PyRadiomics would use."""
    if {"layout", "mask_labels"} <= set(header):
        return "mask_labels"
    if not getattr(options, "pyradiomics", None):
        return None
    if "Label" in header:
        return "Label"
    alike = [name for name in header if name.casefold() == "label"]  # often the outcome
    if alike:
        warnings.warn(
            f"The column {alike[0]!r} is only copied, as PyRadiomics reads 'Label' alone. If it "
            f"chooses each mask's label, pass --label {alike[0]}.",
            stacklevel=1,
        )
    return None


def _refuse_label_channels(cohort: pd.DataFrame) -> None:
    if set(map(str, cohort.get("Label_channel", ()))) - {"", "0", "0.0"}:
        raise ValueError(
            "The column 'Label_channel' is not read. Remove it, and name each row's segment in "
            "the column 'Label'."
        )


def _modalities(cohort: pd.DataFrame) -> list[str]:
    names = [name for name in cohort if name.casefold() == "modality"]
    return [str(cell).upper() for cell in cohort[names[0]]] if names else []


def of_modalities(cohort: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """Keep the rows of these modalities, or else the columns of Regions that are named so."""
    asked = {name.upper() for name in wanted}
    by_row = _modalities(cohort)
    by_column = {name: name.upper() for name in region_columns(cohort) if name != "region"}
    if by_row and asked <= set(by_row):
        return cohort[[modality in asked for modality in by_row]]
    if asked <= set(by_column.values()):
        return cohort.drop(columns=[name for name, own in by_column.items() if own not in asked])
    present = sorted({*by_row, *by_column} - {""})
    raise ValueError(f"The sheet has the modalities {present}, and --modality names {wanted}.")
