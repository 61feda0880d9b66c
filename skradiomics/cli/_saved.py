"""A saved model, and the columns that it takes."""

from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from .._utils.steps import chain
from .._utils.target import obvious_positive
from ..persistence import ModelFileError, load_model, model_info
from ..region import RegionInputMixin
from ._notes import Notes


class Saved(NamedTuple):
    """A model, with the columns of `scans` and the `others` that it uses."""

    model: BaseEstimator
    notes: Notes
    scans: list[str]
    others: list[str]

    @property
    def telling(self) -> list[str]:
        """The columns without which a prediction would say nothing of the patient."""
        measured = [name for name in self.others if name not in self.notes.coding]
        return self.scans or measured or self.others

    @property
    def two_classes(self) -> list[object]:
        """The model's negative and positive class, if it has two and they are known."""
        classes = np.asarray(getattr(self.model, "classes_", [])).tolist()
        if self.notes.classes or len(classes) != 2:
            return list(self.notes.classes)
        noted = self.notes.pos_label
        if noted is None:  # a classifier with a threshold of its own says which class that is for
            noted = getattr(list(chain(self.model))[-1], "pos_label", None)
            noted = getattr(self.model, "pos_label", noted)
        place = classes.index(noted) if noted in classes else obvious_positive(classes)
        return [] if place is None else [classes[1 - place], classes[place]]

    def threshold(self, options: Namespace) -> float | None:
        """Return that of the flag, or else the file's, which is for the file's own horizon."""
        if options.threshold is not None:
            return float(options.threshold)
        return self.notes.threshold if options.horizon in (None, self.notes.horizon) else None


def open_model(options: Namespace) -> Saved:
    """Load a model, and find out which columns it takes."""
    model = load_model(options.model, options.trusted, check_scans=not options.force)
    try:
        info = model_info(options.model)
        notes, measured = Notes.read(info.notes), list(info.scans.index)
    except ModelFileError:  # it is a joblib file, or load_model would have refused it
        notes, measured = Notes(), []
    first = next(chain(model))
    if not (hasattr(model, "predict") and hasattr(first, "feature_names_in_")):
        raise ValueError(
            f"The model in '{options.model}' does not predict from named columns. Save a whole "
            "Pipeline that was fitted on a DataFrame."
        )
    used = _used_columns(first)
    scans = [name for name in used if name in (notes.kinds or measured)]
    scans = scans or [name for name in used if _takes_regions(first, name)]
    return Saved(model, notes, scans, [name for name in used if name not in scans])


def _used_columns(first: BaseEstimator) -> list[str]:
    names = list(first.feature_names_in_)
    if not isinstance(first, ColumnTransformer):
        return names
    taken = {name for _, columns in _branches(first) for name in columns}
    return [name for name in names if name in taken]


def _branches(step: ColumnTransformer) -> list[tuple[BaseEstimator | str, list[str]]]:
    """Return each transformer that is in use, and the names of its columns."""
    names = pd.Series(step.feature_names_in_, step.feature_names_in_)
    found = []
    for _, transformer, key in step.transformers_:
        keys = [key.start, key.stop] if isinstance(key, slice) else pd.Series(key).tolist()
        by_name = any(isinstance(one, str) for one in keys)
        chosen = (names.loc if by_name else names.iloc)[key if isinstance(key, slice) else keys]
        if transformer != "drop":
            found.append((transformer, list(chosen)))
    return found


def _takes_regions(step: BaseEstimator, name: str) -> bool:
    """Say whether a column goes straight to a step on Regions."""
    if isinstance(step, ColumnTransformer):
        inner = [branch for branch, columns in _branches(step) if name in columns]
    else:
        inner = [branch for _, branch in getattr(step, "transformer_list", ())]
    firsts = (first for branch in inner for first in list(chain(branch))[:1])
    return isinstance(step, RegionInputMixin) or any(_takes_regions(one, name) for one in firsts)
