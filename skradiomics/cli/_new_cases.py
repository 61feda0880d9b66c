"""The cases that a saved model is given."""

import warnings
from argparse import Namespace

import pandas as pd

from .._utils.scan_kinds import mr_sequence_in
from .._utils.steps import chain
from .._utils.validation import listing
from ..cohort import UnlikeTrainingError, header_key, read_clinical, region_pairs, scan_dicom
from ..io import ALL
from ..parts import collect_lesions, find_ungathered, pools_lesions
from ._cases import NO_SIZE, Rows, header_of, lacks_size, read_measured, read_scans
from ._familiar import refuse_unfamiliar
from ._input import Keywords, one_case
from ._modality import stated_kind
from ._saved import Saved
from ._workers import settle_jobs


def read_new_cases(saved: Saved, columns: list[str], options: Namespace) -> Rows:
    """Read a sheet, a DICOM folder or one image, with the model's columns and some more."""
    _read_as_in_training(saved, options)
    if options.mask or options.input.is_dir():
        if saved.others or columns or len(saved.scans) > 1:
            wanted = listing(map(repr, [*saved.scans, *saved.others, *columns]))
            raise ValueError(f"One scan is not enough. Give a sheet with the columns for {wanted}.")
        rows = Rows(one_case(options) if options.mask else _of_folder(saved, options), ["region"])
        if not options.pixel_size and lacks_size(rows):
            raise ValueError(NO_SIZE)
    elif saved.scans:
        others = list(dict.fromkeys(saved.others + columns))
        rows = read_scans(options, others, saved.notes.baseline, _pairs_by_name(saved, options))
    else:
        rows = _of_table(saved, columns, options)
    settle_jobs(options, rows.table)
    _name_scans(saved, rows, options)
    if options.row and pools_lesions(saved.model):
        _gather_lesions(saved, rows, columns, options)
    return rows


def _pairs_by_name(saved: Saved, options: Namespace) -> Keywords | None:
    """Pair columns like ``t1c, flair, mask``, which only the model shows to be scans."""
    if options.columns:
        return None
    header = header_of(options, ["*image*", "*mask*", *saved.scans])
    if region_pairs(header):
        return None
    scans = set(map(header_key, saved.scans))
    typed = {f"{name}_image" if header_key(name) in scans else name: name for name in header}
    pairs = region_pairs(list(typed))
    return {name: (typed[image], mask) for name, (image, mask, _) in pairs.items()} or None


def _gather_lesions(saved: Saved, rows: Rows, columns: list[str], options: Namespace) -> None:
    """Give each patient one row, if their rows are contours of one scan and agree otherwise."""
    one_scan, several_scans = find_ungathered(rows.table[rows.measured])
    patients = collect_lesions(rows.table) if one_scan and not several_scans else None
    if patients is not None and {*saved.others, *columns} <= set(patients):
        if saved.notes.baseline is None:  # or a lesion may have vanished between visits
            lacks_one = rows.table[rows.measured].isna().any(axis=1)
            patients.loc[patients.index.isin(rows.table.index[lacks_one]), rows.measured] = None
        rows.keep(~rows.table.index.duplicated())
        rows.table = patients.drop(columns=options.row, errors="ignore")
        rows.notes.append("Each patient's lesions were pooled, as the model does.")
    elif one_scan or several_scans:
        warnings.warn(
            "The model takes each row for all of a patient's lesions. So if --row tells lesions "
            "apart, and not visits, join each patient's in one mask.",
            stacklevel=1,
        )


def _read_as_in_training(saved: Saved, options: Namespace) -> None:
    """Take the study's label, channel and column of rows, where the flags give none."""
    trained = saved.notes.reading
    label = trained.get("label")
    if saved.scans and label is not None and options.label not in (None, label):
        if str(label).casefold() == ALL and not options.force:
            raise ValueError("The model measures each label of a mask. Leave out --label.")
        warnings.warn(
            f"The model was trained with --label {label}, and now has --label {options.label}. "
            "Check that these are the same structure.",
            stacklevel=1,
        )
    options.label = options.label or label
    options.channel = options.channel or trained.get("channel")
    options.suv = options.suv and trained.get("suv", True)
    row = trained.get("row")
    is_sheet = not (options.mask or options.input.is_dir())
    if row and is_sheet and not options.row:
        header = header_of(options, [row, *saved.others, "*image*", *(options.columns or ())])
        options.row = row if header_key(row) in map(header_key, header) else None


def _of_table(saved: Saved, columns: list[str], options: Namespace) -> Rows:
    notes = saved.notes
    # Nothing says which columns of a model from Python are text.
    clinical = [name for name in saved.others if name in notes.coding or not notes.outcome]
    features = [name for name in saved.others if name not in clinical]
    if notes.baseline and options.row:  # each visit is a row, whose columns lack its name
        features = list(dict.fromkeys(name.partition("__")[2] for name in features))
    header = set(map(header_key, header_of(options, [*features, *clinical, *columns])))
    absent = [name for name in [*features, *clinical] if header_key(name) not in header]
    if absent:
        raise ValueError(
            f"The model takes {listing(map(repr, absent))}, which '{options.input}' lacks. Add "
            "them, measured and named as they were in training."
        )
    rows = read_measured(options, features, list(dict.fromkeys(clinical + columns)), notes.baseline)
    absent = [name for name in saved.others if name not in rows.table]
    if absent:
        raise ValueError(f"No row gives {listing(map(repr, absent))}. Name the visits as before.")
    return rows


def model_input(saved: Saved, rows: Rows, options: Namespace) -> pd.DataFrame:
    """Return the model's columns, with the clinical ones spelled as they were in training."""
    coding = {name: own for name, own in saved.notes.coding.items() if name in saved.others}
    if options.force:  # categories are still spelled as before, but numbers may have any range
        coding = {name: own if "levels" in own else {} for name, own in coding.items()}
    order = [
        name
        for name in next(chain(saved.model)).feature_names_in_
        if name in saved.scans + saved.others
    ]
    try:
        clinical = read_clinical(rows.table[list(coding)], like=coding)
    except UnlikeTrainingError as error:
        error.add_note("If the values are right, pass --force.")
        raise
    X = rows.table[order].assign(**clinical)
    if not options.force:
        refuse_unfamiliar(X[saved.others], saved.model, saved.notes)
    return X


def _of_folder(saved: Saved, options: Namespace) -> pd.DataFrame:
    """Return a row for each contour in a DICOM export that --label and --modality allow."""
    found = scan_dicom(options.input, suv=options.suv, verbose=not options.quiet)
    if (found["problem"] != "").any():
        options.failed = True
    found = found[(found["problem"] == "") & found["mask"].notna()]
    for flag, column in ("modality", "modality"), ("label", "roi"):
        wanted = getattr(options, flag)
        if wanted:
            present = listing(map(repr, found[column].unique()))
            names = {name.casefold() for name in ([wanted] if isinstance(wanted, str) else wanted)}
            found = found[found[column].str.casefold().isin(names)]
            if found.empty:
                raise ValueError(f"--{flag} names {wanted!r}, and the contours have {present}.")
    if found.empty:
        raise ValueError(
            f"'{options.input}' holds no RTSTRUCT or SEG. Give the image and its mask."
        )
    if not options.label and found["roi"].nunique() > 1:
        raise ValueError(
            f"'{options.input}' has the contours {listing(map(repr, found['roi'].unique()), 30)}. "
            "Choose the lesion's with --label."
        )
    return found[["date", "modality", "roi", "region"]].rename_axis("patient")


def _name_scans(saved: Saved, rows: Rows, options: Namespace) -> None:
    """Give the columns of Regions the model's names, and refuse scans of another kind."""
    if not saved.scans:
        return
    if len(saved.scans) == len(rows.measured) == 1:
        names = dict(zip(rows.measured, saved.scans, strict=True))
        rows.table, rows.measured = rows.table.rename(columns=names), saved.scans
        rows.headers = {names[old]: header for old, header in rows.headers.items() if old in names}
    absent = [name for name in saved.scans if name not in rows.measured]
    if absent:
        remedy = "Name the sheet's columns as they were in training."
        if len(saved.scans) == 1:
            remedy = "Choose its image and mask with --columns."
        raise ValueError(
            f"The model takes the scans {listing(map(repr, absent))}, and the sheet has "
            f"{listing(map(repr, rows.measured))}. {remedy}"
        )
    if not (options.force or options.columns):
        _refuse_other_sequences(saved, rows)
    for name, trained_on in saved.notes.kinds.items():
        if name in saved.scans and trained_on != "any" and not options.force:
            kind = stated_kind(rows, name, options)
            if kind and kind.name != trained_on:
                raise ValueError(
                    f"The model was trained on {trained_on}, and these are {kind.name}, going "
                    f"by {kind.source}. Give it {trained_on}, or pass --force to go on."
                )


def _refuse_other_sequences(saved: Saved, rows: Rows) -> None:
    """Go by the columns' names, as the values of one MR sequence can pass for another's."""
    for name, header in rows.headers.items():
        trained_on = saved.notes.headers.get(name, name)
        sequences = {mr_sequence_in(trained_on), mr_sequence_in(header)} - {""}
        if name in saved.scans and len(sequences) > 1:
            raise ValueError(
                f"The model was trained on {trained_on!r}, and the sheet's images are in "
                f"{header!r}, which names another MR sequence. Choose the right image and its "
                "mask with --columns."
            )
