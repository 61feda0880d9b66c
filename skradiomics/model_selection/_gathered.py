"""Keeping a model that pools a patient's lesions from being scored on single lesions."""

import warnings
from collections.abc import Mapping

from sklearn.base import BaseEstimator

from .._utils.target import Target
from .._utils.types import TableLike
from .._utils.validation import listing
from ..parts import find_ungathered, pools_lesions
from ._cohort import varies_within
from ._ids import as_table


def check_gathered(
    models: Mapping[str, BaseEstimator], X: TableLike | None, outcome: Target
) -> None:
    """Refuse rows that are plainly one patient's lesions, and warn of those that may be."""
    pooling = [name for name, model in models.items() if pools_lesions(model)]
    frame = as_table(X) if pooling else None
    # Rows with outcomes of their own are meant to be scored on their own.
    if frame is None or varies_within(outcome, frame.index.factorize(use_na_sentinel=False)[0]):
        return
    one_scan, several_scans = find_ungathered(frame)
    cause = f"The model {pooling[0]!r} takes each row for all of a patient's lesions, and cases"
    if one_scan:
        raise ValueError(
            f"{cause} {listing(map(repr, one_scan))} have several contours of one scan in rows of "
            "their own. Gather them with collect_lesions. If they are several readers' contours, "
            "pass X.reset_index(drop=True) and groups=X.index."
        )
    if several_scans:
        warnings.warn(
            f"{cause} {listing(map(repr, several_scans))} have several rows. Unless these are "
            "visits, gather them with collect_lesions.",
            stacklevel=3,
        )
