"""What `study` stores beside a model, so that `validate` and `predict` can read a new sheet."""

import hashlib
from argparse import Namespace
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from .._utils.validation import check_number
from ._cases import Rows
from ._input import Keywords
from ._modality import Kind

_KEY = "study"


@dataclass(frozen=True)
class Notes:
    """The defaults stand for a model that was saved from Python.

    Attributes
    ----------
    kinds : dict
        The kind of scan in each column of Regions.
    headers : dict
        The sheet's name for the images of each.
    coding : dict
        That of the clinical columns, for ``read_clinical``.
    positive, negative : list of str or None
        As the flags gave them.
    classes : list of str
        Of two, with the positive last.
    pos_label : label or None
        The positive class of a model that was saved from Python.
    baseline : str or None
        The first visit, if the model measures change.
    reading : dict
        The flags that chose what was measured, such as the label.
    ranges : dict
        Those of a table's features.
    cohort : str
        One digest of all the ids and outcomes together, from which no patient can be told.
    """

    outcome: str | None = None
    time: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    positive: list[str] | None = None
    negative: list[str] | None = None
    classes: list[str] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    coding: dict[str, dict[str, list]] = field(default_factory=dict)
    baseline: str | None = None
    reading: Keywords = field(default_factory=dict)
    ranges: dict[str, list[float]] = field(default_factory=dict)
    cohort: str = ""
    pos_label: object = None

    @classmethod
    def of(
        cls,
        rows: Rows,
        kinds: dict[str, Kind],
        clinical: pd.DataFrame,
        y: pd.Series | np.ndarray,
        threshold: float | None,
        options: Namespace,
    ) -> "Notes":
        """Note a study's columns and choices."""
        has_two_classes = isinstance(y.dtype, pd.CategoricalDtype)
        return cls(
            outcome=options.outcome,
            time=options.time,
            horizon=options.horizon,
            threshold=threshold,
            positive=options.positive,
            negative=options.negative,
            classes=list(pd.Categorical(y).categories) if has_two_classes else [],
            kinds={name: kind.name for name, kind in kinds.items()},
            headers={name: rows.headers[name] for name in kinds if name in rows.headers},
            coding=clinical.attrs["coding"],
            baseline=options.delta,
            reading={name: getattr(options, name) for name in ("label", "channel", "suv", "row")},
            ranges={} if rows.has_scans else _ranges(rows.table[rows.measured]),
            cohort=digest_of(rows, y),
        )

    @classmethod
    def read(cls, stored: Keywords) -> "Notes":
        """Read the notes of a model's file: a study's, or those that a user gave `save_model`."""
        if _KEY in stored:
            own = stored[_KEY]
            return cls(**{name: own[name] for name in cls.__dataclass_fields__ if name in own})
        threshold, horizon = stored.get("threshold"), stored.get("horizon")
        for name, value in ("threshold", threshold), ("horizon", horizon):
            check_number(value, f"The {name} in the model's notes", optional=True)
        return cls(threshold=threshold, horizon=horizon, pos_label=stored.get("pos_label"))

    def stored(self) -> dict[str, object]:
        """Return them for `save_model`."""
        return {_KEY: asdict(self)}


def digest_of(rows: Rows, y: pd.Series | np.ndarray) -> str:
    """Return what is the same for the same patients with the same outcomes, in any order."""
    pairs = sorted(map(repr, zip(rows.table.index.tolist(), y.tolist(), strict=True)))
    return hashlib.sha256("".join(pairs).encode()).hexdigest()[:16]


def _ranges(features: pd.DataFrame) -> dict[str, list[float]]:
    ends = features.astype(float).agg(["min", "max"]).dropna(axis=1)
    return {name: [float(f"{end:.3g}") for end in own] for name, own in ends.items()}
