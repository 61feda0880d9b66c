"""What is being predicted, and how to split patients by it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .._validation import check_number, listing
from ..survival import check_survival_target, status_at
from ._pairs import LeavePairOut, comes_first
from ._survival_split import StratifiedSurvivalKFold

Split = tuple[np.ndarray, np.ndarray]
UNKNOWN = -1


@dataclass(frozen=True)
class Outcome:
    """Class labels, survival, or survival up to a horizon.

    Attributes
    ----------
    y : ndarray
        As the estimators take it.
    labels : ndarray of int
        The class from 0; whether there was an event; or the status at the horizon, which is
        `UNKNOWN` for a patient censored before it.
    horizon : float or None
    """

    y: np.ndarray
    labels: np.ndarray
    horizon: float | None

    @classmethod
    def read(cls, y: Any, horizon: float | None) -> "Outcome":
        """Check a target."""
        if np.asarray(y).dtype.names:
            event, _ = check_survival_target(y)
            if horizon is None:
                return cls(np.asarray(y), event.astype(int), None)
            had_event, known = status_at(y, horizon)
            return cls(np.asarray(y), np.where(known, had_event, UNKNOWN), horizon)
        if np.ndim(y) == 1 and (gaps := pd.isna(pd.Series(y))).any():
            raise ValueError(f"Cases {listing(gaps.index[gaps])} have no outcome. Leave them out.")
        if isinstance(y, pd.Series):  # a column that once had gaps can hold its labels as objects
            y = y.infer_objects()
        if horizon is not None or type_of_target(y, "y") not in ("binary", "multiclass"):
            raise ValueError(
                "y must be class labels or, as any horizon needs, a survival target from "
                "sksurv.util.Surv.from_arrays(event, time)."
            )
        y = column_or_1d(y)
        return cls(y, np.unique(y, return_inverse=True)[1], None)

    @property
    def survival(self) -> bool:
        """Whether `y` is a survival target."""
        return self.y.dtype.names is not None

    @property
    def timed(self) -> bool:
        """Whether patients are ranked by their times, and not put in classes."""
        return self.survival and self.horizon is None

    def take(self, rows: np.ndarray) -> "Outcome":
        """Return the outcome of some rows."""
        return replace(self, y=self.y[rows], labels=self.labels[rows])

    def can_rank(self, rows: np.ndarray) -> bool:
        """Say whether these rows hold patients whose outcomes are known to differ."""
        if self.timed:
            return bool(
                comes_first(*check_survival_target(self.y[rows], allow_all_censored=True)).any()
            )
        return len(set(self.labels[rows]) - {UNKNOWN}) > 1

    def fewest(self, patients: np.ndarray) -> int:
        """Count the patients of the rarest class, or those with an event."""
        needed = [1] if self.timed else range(max(self.labels.max(), 1) + 1)
        return min(len(np.unique(patients[self.labels == label])) for label in needed)

    def strata(self, patients: np.ndarray) -> np.ndarray:
        """Give each patient the rarest label among their rows."""
        counts = np.bincount(self.labels - UNKNOWN)[self.labels - UNKNOWN]
        commonest_first = np.lexsort((-counts, self.labels != UNKNOWN))
        strata = np.empty(patients.max() + 1, dtype=int)
        strata[patients[commonest_first]] = self.labels[commonest_first]
        return strata

    def for_our_splitters(self) -> np.ndarray:
        """Return `y`, with a status at a horizon as times that order just the known cases."""
        if self.horizon is None:
            return self.y
        times = np.choose(self.labels - UNKNOWN, [0.0, 2.0, 1.0])
        return np.rec.fromarrays([self.labels == 1, times])


def make_splits(
    cv: Any,
    outcome: Outcome,
    patients: np.ndarray,
    groups: Any = None,
    n_repeats: int = 1,
    random_state: Any = 0,
) -> list[Split]:
    """Split rows as `cv` says, in such a way that each patient stays whole."""
    rows = np.arange(len(patients))
    if cv is None or isinstance(cv, Integral):
        n_splits = 5 if cv is None else int(cv)
        check_number(n_splits, "cv", at_least=2, integer=True)
        if (fewest := outcome.fewest(patients)) < 2:
            raise ValueError(
                f"The rarest outcome occurs in {fewest} of {patients.max() + 1} patients, which is "
                "too few for folds. Add patients or, if this is a training fold, do not tune."
            )
        n_splits, rng = min(n_splits, fewest), check_random_state(random_state)
        if not outcome.timed:
            return list(_deal(outcome.strata(patients), patients, n_splits, n_repeats, rng))
        cv = StratifiedSurvivalKFold(n_splits, n_repeats=n_repeats, random_state=rng)
    if isinstance(cv, StratifiedSurvivalKFold | LeavePairOut):
        return list(cv.split(rows, outcome.for_our_splitters(), patients))
    if isinstance(cv, PredefinedSplit):
        return list(cv.split())
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be a number, a splitter or a list of splits; got {cv!r}.")
    if not hasattr(cv, "split"):
        return [(rows[train], rows[test]) for train, test in cv]
    if hasattr(cv, "get_metadata_routing") and not cv.get_metadata_routing().consumes(
        "split", ["groups"]
    ):
        strata = outcome.strata(patients)
        return [
            (rows[np.isin(patients, train)], rows[np.isin(patients, test)])
            for train, test in cv.split(strata, strata)
        ]
    return list(cv.split(rows, outcome.labels, patients if groups is None else groups))


def _deal(
    strata: np.ndarray, patients: np.ndarray, n_splits: int, n_repeats: int, rng: Any
) -> Iterator[Split]:
    """Deal the patients to the folds like cards, one stratum after another."""
    for _ in range(n_repeats):
        fold = np.empty(len(strata), dtype=int)
        fold[np.lexsort((rng.permutation(len(strata)), strata))] = np.arange(len(strata)) % n_splits
        for k in range(n_splits):
            yield np.flatnonzero(fold[patients] != k), np.flatnonzero(fold[patients] == k)
