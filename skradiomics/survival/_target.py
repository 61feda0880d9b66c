"""Checks of survival targets."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._validation import listing


def check_survival_target(
    y: ArrayLike, *, allow_all_censored: bool = False
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Check a survival target, and split it into events and times.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        As in scikit-survival: a boolean field (True for an event), then the time of the event or
        of censoring. The fields may have any names.
    allow_all_censored : bool, default=False
        Whether to accept a target without events, on which no model can be fitted.

    Returns
    -------
    event : ndarray of bool
    time : ndarray of float

    Examples
    --------
    >>> from sksurv.util import Surv
    >>> from skradiomics.survival import check_survival_target
    >>> check_survival_target(Surv.from_arrays([True, False], [3, 5]))
    (array([ True, False]), array([3., 5.]))
    """
    remedy = "Build it with sksurv.util.Surv.from_arrays(event, time)."
    if y is None:
        raise ValueError(f"This model requires y to be passed, but the target y is None. {remedy}")
    y = np.asarray(y)
    fields = y.dtype.names or ()
    if len(fields) != 2 or y.ndim != 1:
        raise ValueError(
            "y must be a 1D structured array with two fields, the event and the time; got shape "
            f"{y.shape} and dtype {y.dtype}. {remedy}"
        )
    event, time = y[fields[0]], y[fields[1]]
    if event.dtype.kind != "b" or time.dtype.kind not in "fiu":
        raise ValueError(
            "The first field of y must be boolean (the event) and the second numeric (the time); "
            f"got {y.dtype}. {remedy}"
        )
    bad = np.flatnonzero(~np.isfinite(time) | (time < 0))
    if bad.size:
        raise ValueError(
            f"The time in y is missing, infinite or negative in rows {listing(bad)}. "
            "Correct or remove these rows."
        )
    if not (allow_all_censored or event.any()):
        raise ValueError(
            f"All {len(y)} samples are censored, so there is nothing to fit. Check that True "
            "marks an event in y, and that every training fold holds events."
        )
    return np.array(event), time.astype(np.float64)
