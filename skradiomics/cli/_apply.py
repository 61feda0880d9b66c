"""The commands that use a saved model on new patients."""

import re
import warnings
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from .. import model_selection
from .._utils.validation import listing
from ..cohort import read_clinical, read_outcome, spellings, write_sheet
from ..region import FailedCaseWarning, holding_failures
from ..report import validation_report
from ._cases import Rows
from ._input import input_files
from ._messages import count
from ._new_cases import model_input, read_new_cases
from ._notes import digest_of
from ._output import TABLES, check_folder, check_output, keep_if_edited
from ._predictions import prediction_table
from ._results import held_out_table, with_keys
from ._saved import Saved, open_model
from ._steps import set_on_steps, set_running

_NAME = "model"
_CODE = re.compile(r"yes|no|-?\d+")
_NOT_NEW = (
    "These are the patients that the model was trained on. So they are not held out, and every "
    "score is too high. The study's own report has the honest ones."
)


def validate(options: Namespace) -> bool:
    """Write the report and the predictions of a model on patients whose outcomes are known."""
    saved = open_model(options)
    outcome, time = _outcome_columns(saved, options)
    needed = [name for name in (outcome, time, options.site) if name]
    rows = read_new_cases(saved, needed, options)
    rows.require(needed, options.keep_going)
    _outcome(saved, rows, outcome, time, options)  # so that a slip is refused before any work
    if (options.output / "study.py").exists():
        raise ValueError(f"'{options.output}' holds a study. Choose another folder with -o.")
    folder = check_folder(options.output, ("report.html", "predictions.csv"), options.input)
    rows.leave_out(_unmeasured(saved, rows, options), "they cannot be measured")

    X = model_input(saved, rows, options)
    y = _outcome(saved, rows, outcome, time, options)
    site = read_clinical(rows.table[[options.site]])[options.site] if options.site else None
    horizon = options.horizon or saved.notes.horizon
    result = model_selection.validate(
        {_NAME: saved.model}, X, y, site=site, horizon=horizon, threshold=saved.threshold(options)
    )
    if digest_of(rows, y) == saved.notes.cohort:
        rows.notes.insert(0, _NOT_NEW)
        warnings.warn(_NOT_NEW, stacklevel=1)
    report = validation_report(result, notes=rows.notes)
    keep_if_edited(folder / "predictions.csv", folder / "report.html")
    table = held_out_table(result)
    if is_classifier(saved.model) and len(saved.model.classes_) == 2 and not saved.two_classes:
        positive = result.settings["pos_label"]  # without one, scikit-learn takes the last
        table["risk_of"] = saved.model.classes_[1] if positive is None else positive
    write_sheet(with_keys(table, rows, options), folder / "predictions.csv")
    report.save(folder / "report.html")
    print(result, f"Wrote report.html and predictions.csv to {options.output}.", sep="\n")
    return not options.failed


def predict(options: Namespace) -> bool:
    """Write a model's prediction for each case."""
    saved = open_model(options)
    rows = read_new_cases(saved, [], options)
    inputs = [options.model, *input_files(options, rows.table)]
    output = check_output(options.output, TABLES, inputs)
    is_sound = ~_unmeasured(saved, rows, options)
    if not is_sound.any():
        raise ValueError("No case can be measured.")
    X = model_input(saved, rows, options)[is_sound]
    table = prediction_table(saved, X, options).set_axis(np.flatnonzero(is_sound))
    # Beside an empty row, the class 1 would otherwise be written as 1.0.
    table = table.astype(dict.fromkeys(table.select_dtypes(["integer", "bool"]), object))
    table = with_keys(table.reindex(range(len(is_sound))), rows, options)
    write_sheet(table, output)
    if len(table) == 1:
        print(table.to_string())
    print(f"Wrote the predictions for {count(len(X), 'case')} to {options.output}.")
    return not options.failed


def _outcome_columns(saved: Saved, options: Namespace) -> tuple[str, str | None]:
    outcome, time = options.outcome or saved.notes.outcome, options.time or saved.notes.time
    is_survival = not (is_classifier(saved.model) or is_regressor(saved.model))
    if outcome is None or (is_survival and time is None):
        flags = "--outcome and --time" if is_survival else "--outcome"
        raise ValueError(f"Name the outcome's column with {flags}.")
    if time and not is_survival:
        raise ValueError("The model does not predict survival. Leave out --time.")
    return outcome, time


def _outcome(
    saved: Saved, rows: Rows, outcome: str, time: str | None, options: Namespace
) -> pd.Series | np.ndarray:
    """Read the outcome, under the names of the model's own classes."""
    column = rows.table[outcome]
    named = options if options.positive or options.negative else saved.notes
    read = partial(read_outcome, column, positive=named.positive, negative=named.negative)
    if time:
        return read(rows.table[time])
    if is_regressor(saved.model):
        return read_outcome(column, task="regression")
    if saved.notes.classes or (saved.two_classes and (named.positive or named.negative)):
        y = pd.Series(read(task="classification"))
        return _as_two_classes(y, saved.two_classes) if hasattr(y, "cat") else y

    # The model's classes are as they were typed, so they are spelled by the same rules.
    classes = saved.model.classes_.tolist()
    if len(classes) == 2 and (named.positive or named.negative):
        # Nothing says which of the model's classes is positive, so the flags do.
        known = spellings(pd.Series(classes, dtype=object))
        if not set(spellings(column)) <= set(known):
            raise _other_classes(column.name, set(column), classes)
        return pd.Series(read()).cat.rename_categories(dict(zip(known, classes, strict=True)))
    y = _as_classes(column, classes)
    return y.astype(pd.CategoricalDtype(saved.two_classes, True)) if saved.two_classes else y


def _as_two_classes(y: pd.Series, classes: list[object]) -> pd.Series:
    """Rename the sheet's negative and positive as the model's, which they must not contradict."""
    negative, positive = spellings(pd.Series(classes, dtype=object))
    # A column of yes and no, or of 1 and 2, may ask the opposite question. A name keeps its sense.
    names = {word for word in negative.split(" or ") if not _CODE.fullmatch(word)}
    if turned := names & set(y.cat.categories[1].split(" or ")):
        raise ValueError(
            f"The model gives the risk of {positive!r}, and {listing(map(repr, turned))} was its "
            "negative class. Name with --positive the values that mean its positive one."
        )
    return y.cat.rename_categories(classes)


def _as_classes(column: pd.Series, classes: list[object]) -> pd.Series:
    """Give each cell the model's class that is spelled like it."""
    both = pd.concat([pd.Series(classes, dtype=object), column.astype(object)], ignore_index=True)
    words = spellings(both)
    by_word = dict(zip(words[: len(classes)], classes, strict=True))
    strangers = set(words) - set(by_word)
    if strangers:
        raise _other_classes(column.name, strangers, classes)
    return pd.Series([by_word[word] for word in words[len(classes) :]], column.index)


def _other_classes(outcome: str, found: set[object], classes: list[object]) -> ValueError:
    return ValueError(
        f"The column {outcome!r} holds {listing(map(repr, found))}, and the model has "
        f"{listing(map(repr, classes))}. Code the outcome as it was in training."
    )


def _unmeasured(saved: Saved, rows: Rows, options: Namespace) -> np.ndarray:
    """Measure the scans, and mark the rows that fail. Those would be imputed, and not refused."""
    X = model_input(saved, rows, options)
    failed = X[saved.telling].isna().all(axis=1).to_numpy(copy=True)
    if failed.any():
        message = f"{listing(map(repr, X.index[failed]))} have no value that the model takes."
        if not options.keep_going:
            raise ValueError(f"Cases {message} Fill them in, or pass --keep-going to go on.")
        warnings.warn(f"Cases {message}", FailedCaseWarning, stacklevel=1)
    if rows.has_scans:
        set_running(saved.model, options, None)
        failed |= _failing(saved, X, ~failed, options)
        set_on_steps(saved.model, verbose=False, on_error="raise")
    return failed


def _failing(saved: Saved, X: pd.DataFrame, tried: np.ndarray, options: Namespace) -> np.ndarray:
    """Predict the `tried` rows, and mark and list those that fail."""
    failed = np.zeros(len(X), bool)
    lines = []
    # A step that takes no NaN stops at a failed row, perhaps before another branch has measured.
    while len(left := np.flatnonzero(tried & ~failed)):
        with holding_failures() as failures:
            error = _error_of(saved, X.iloc[left])
        failed[left[[failure.row for failure in failures]]] = True
        lines += [failure.line for failure in failures]
        if error is None:
            break
        if failures:
            continue
        has_gap = left[X.iloc[left].isna().any(axis=1)]
        if not len(has_gap) or "NaN" not in str(error):
            raise error
        gaps = f"Cases {listing(map(repr, X.index[has_gap]))} lack a value that the model needs."
        if not options.keep_going:
            raise ValueError(f"{gaps} Fill them in, or pass --keep-going to go on.") from error
        failed[has_gap] = True
        lines.append(gaps)
    if lines:
        listed = "\n- ".join(["These cases cannot be measured:", *dict.fromkeys(lines)])
        warnings.warn(listed, FailedCaseWarning, stacklevel=1)
    return failed


def _error_of(saved: Saved, X: pd.DataFrame) -> ValueError | None:
    try:
        saved.model.predict(X)
    except ValueError as error:
        return error
    return None
