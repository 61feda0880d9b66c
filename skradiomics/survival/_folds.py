"""Folds that share out the events."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from .._validation import check_number


def survival_folds(
    event: ArrayLike,
    n_splits: int,
    *,
    time: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Split rows at random into folds with like numbers of events and of rows.

    Parameters
    ----------
    event : array-like of bool, of shape (n_samples,)
        Whether each row ends in an event.
    n_splits : int
        The number of folds: at most the number of patients with an event, as every fold gets one.
    time : array-like of shape (n_samples,), optional
        Each row's time. If given, the folds also share out the early and the late rows.
    groups : array-like of shape (n_samples,), optional
        The patient of each row. A patient's rows stay in one fold.
    random_state : int, RandomState or None, default=None
        Seeds the shuffle.

    Returns
    -------
    list of (train, test)
        Row numbers, usable as the `cv` of any scikit-learn search.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.survival import survival_folds
    >>> event = np.arange(12) < 3
    >>> [(len(test), int(event[test].sum())) for _, test in survival_folds(event, 3)]
    [(4, 1), (4, 1), (4, 1)]
    """
    check_number(n_splits, "n_splits", at_least=2, integer=True)
    event = np.asarray(event, dtype=bool)
    patient = number_patients(groups, len(event))
    events, rows = np.bincount(patient, event), np.bincount(patient)
    if np.count_nonzero(events) < n_splits:
        raise ValueError(
            f"{n_splits} folds need as many patients with an event, and there are "
            f"{np.count_nonzero(events)}. Use fewer folds."
        )
    shuffle = check_random_state(random_state).permutation(len(rows))
    if time is not None:  # shuffle only within runs of n_splits patients who are next in time
        mean_time = np.bincount(patient, np.asarray(time, dtype=np.float64)) / rows
        place = np.argsort(np.lexsort((shuffle, mean_time, -rows, -events)))
        shuffle += place // n_splits * len(rows)
    fold_of = np.empty(len(rows), dtype=np.intp)
    fold_events, fold_rows = np.zeros(n_splits), np.zeros(n_splits)
    for next_largest in np.lexsort((shuffle, -rows, -events)):
        load = (fold_rows, fold_events) if events[next_largest] else (fold_rows,)
        fold = fold_of[next_largest] = np.lexsort(load)[0]
        fold_events[fold] += events[next_largest]
        fold_rows[fold] += rows[next_largest]
    folds = fold_of[patient]
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_splits)]


def split_rows(cv: Any, X: Any, y: ArrayLike, patients: NDArray[np.intp]) -> list[Any]:
    """Split by a user's splitter or list, giving the patients to one that takes groups."""
    splitter = check_cv(cv)
    # A splitter that ignores groups warns when it is given them.
    grouped = "groups" in splitter.get_metadata_routing().consumes("split", ["groups"])
    return list(splitter.split(X, y, patients if grouped else None))


def number_patients(groups: ArrayLike | None, n_samples: int) -> NDArray[np.intp]:
    """Number each row's patient from 0; without `groups` every row is a patient."""
    if groups is None:
        return np.arange(n_samples)
    ids = np.asarray(groups, dtype=object)
    if ids.shape != (n_samples,) or pd.isna(ids).any():
        raise ValueError(
            f"groups must hold one patient id for each of the {n_samples} rows, with none "
            f"missing; got shape {ids.shape}, with {np.sum(pd.isna(ids))} missing."
        )
    return pd.factorize(ids)[0]
