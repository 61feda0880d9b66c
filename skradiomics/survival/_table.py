"""Reading a table of covariates: its patients, its gaps and its categories."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ._folds import number_patients
from ._likelihood import Indices


def patients_of(X: Any, groups: ArrayLike | None, n_samples: int) -> Indices:
    """Number each row's patient from 0: by `groups`, or else by the index of `X`."""
    if groups is None and isinstance(X, pd.DataFrame | pd.Series):
        return X.index.factorize(use_na_sentinel=False)[0]
    return number_patients(groups, n_samples)
