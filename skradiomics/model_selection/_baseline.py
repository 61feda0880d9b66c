"""The model that knows only how large each lesion is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from .._utils.target import Target
from ..parts import whole_tumor
from ..region import Cases, Region, as_frame, region_columns
from ..survival import GroupLassoCox, HorizonClassifier


def log_volumes(X: Any, n_jobs: int | None) -> pd.DataFrame | None:
    """Return the log volume of each Region in X, or None if it holds none."""
    if isinstance(X, pd.DataFrame):
        X = X.loc[:, X.dtypes == np.dtype(object)]
    if issparse(X) or (isinstance(X, np.ndarray) and X.dtype != object):
        return None
    try:
        frame = as_frame(X)
    except (TypeError, ValueError):  # it is some other kind of input, for the models to judge
        return None
    if not (columns := region_columns(frame)):
        return None
    contoured = {
        name: cells
        for name, cells in columns.items()
        if any(r and r.mask is not None for r in cells)
    }
    volumes = {}
    for name, regions in (contoured or columns).items():
        present = [i for i, region in enumerate(regions) if region]
        ids = list(map(repr, frame.index[present]))
        # A bad case is for the models to refuse or let pass.
        cases = Cases([regions[i] for i in present], ids, n_jobs=n_jobs, on_error="nan")
        volumes[name] = pd.Series(cases.measure(_volume), present, dtype=float)
    return np.log(pd.DataFrame(volumes, range(len(frame))))


def volume_model(outcome: Target) -> Pipeline:
    """Return a logistic or Cox model for those volumes."""
    model = LogisticRegression()
    if outcome.survival:
        model = (
            GroupLassoCox(alpha=0)
            if outcome.horizon is None
            else HorizonClassifier(horizon=outcome.horizon)
        )
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), model)


def _volume(region: Region) -> float:
    return whole_tumor(region).volume
