"""Cross-validation folds for survival targets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from .._utils.tables import patients_of
from .._utils.target import check_survival_target
from .._utils.validation import check_number
from ..survival import survival_folds


class StratifiedSurvivalKFold(BaseCrossValidator):
    """Shuffled folds that share out the events, early and late, and keep each patient whole.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds: at most the number of patients with an event, as every fold gets one.
    n_repeats : int, default=1
        How many times to split, each time with another shuffle.
    random_state : int, RandomState or None, default=0
        Seeds the shuffles.

    Examples
    --------
    >>> import numpy as np
    >>> from sksurv.util import Surv
    >>> from skradiomics.model_selection import StratifiedSurvivalKFold
    >>> y = Surv.from_arrays(np.arange(12) < 3, np.arange(1, 13))
    >>> folds = StratifiedSurvivalKFold(3).split(np.zeros((12, 1)), y)
    >>> [(len(test), int(y["event"][test].sum())) for _, test in folds]
    [(4, 1), (4, 1), (4, 1)]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        check_number(n_splits, "n_splits", at_least=2, integer=True)
        check_number(n_repeats, "n_repeats", at_least=1, integer=True)
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state

    def split(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Yield the row numbers of each training set and test set.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The rows to split.
        y : structured array of shape (n_samples,)
            Events and times, as in scikit-survival.
        groups : array-like of shape (n_samples,), optional
            The patient of each row. By default the index of `X`, if it has one.

        Yields
        ------
        train, test : ndarray of int
        """
        event, time = check_survival_target(y)
        check_consistent_length(X, time)
        patients = patients_of(X, groups, len(time))
        rng = check_random_state(self.random_state)
        for _ in range(self.n_repeats):
            yield from survival_folds(
                event, self.n_splits, time=time, groups=patients, random_state=rng
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds times the number of repeats."""
        return self.n_splits * self.n_repeats
