"""Keeping the features that a repeated scan would reproduce."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.tables import patients_of
from .._utils.validation import check_number
from ..preprocessing import Perturb
from ..region import as_frame
from ._base import BaseSelector, check_sizes


def intraclass_correlation(X: Any, groups: ArrayLike | None = None) -> pd.Series:
    """Return each column's ICC(1,1): the share of its variance that lies between patients.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_scans, n_features)
        Features of repeated scans. Patients may have different numbers of them. Those with one,
        and values that are missing, are left out.
    groups : array-like of shape (n_scans,), default=None
        The patient of each row; by default the index of `X`.

    Returns
    -------
    Series
        NaN for a column that is constant, or that fewer than two patients have twice.

    Examples
    --------
    >>> from skradiomics.feature_selection import intraclass_correlation
    >>> intraclass_correlation([[1, 1], [1, 2], [5, 1], [5, 2]], groups=list("AABB")).tolist()
    [1.0, -1.0]
    """
    table = pd.DataFrame(X).astype(float)
    patients = patients_of(X, groups, len(table))
    if np.count_nonzero(np.bincount(patients) > 1) < 2:
        raise ValueError(
            "An ICC needs at least two patients with several rows each. Give each row's patient "
            "as the index of X or as groups; to perturb single scans, give RobustnessFilter an "
            "extractor."
        )
    table = table.where(np.isfinite(table)).set_axis(patients)
    table = table.where(table.groupby(level=0).transform("count") > 1)
    table -= table.min()  # a constant then has a variance of exactly 0
    by_patient = table.groupby(level=0)
    counts, means = by_patient.count(), by_patient.mean()
    n_patients, n_scans = (counts > 0).sum(), counts.sum()
    between = (counts * (means - table.mean()) ** 2).sum() / (n_patients - 1)
    within = ((table - by_patient.transform("mean")) ** 2).sum() / (n_scans - n_patients)
    scans_each = (n_scans - (counts**2).sum() / n_scans) / (n_patients - 1)
    return ((between - within) / (between + (scans_each - 1) * within)).where(n_patients > 1)


class RobustnessFilter(BaseSelector):
    """Keep the features whose ICC holds across repeated or perturbed training scans.

    With an `extractor` it takes Regions and stands in that extractor's place: it perturbs each
    training case several times to choose the features, and then gives those of the scans as they
    are. Without one it takes a table in which each patient's rows are repeated scans.

    Parameters
    ----------
    extractor : transformer, default=None
        From Regions to features; it may be a Pipeline that resamples first.
    threshold : float, default=0.75
        The least ICC(1,1) of a feature that is kept.
    perturb : Perturb, default=None
        None is ``Perturb()``. Its `random_state` seeds the repeats.
    n_repeats : int, default=5
        How many perturbed copies of each case are measured.
    min_features : int, default=1
        Keep at least this many, even if they miss `threshold`.

    Attributes
    ----------
    icc_ : Series
        The ICC of each feature, by name.
    support_ : ndarray of bool
        Those that are kept.
    extractor_ : transformer
        The fitted `extractor`, if one was given.

    Examples
    --------
    >>> from skradiomics import RadiomicsExtractor
    >>> from skradiomics.datasets import make_lesions
    >>> from skradiomics.feature_selection import RobustnessFilter
    >>> X, _ = make_lesions(10, random_state=0)
    >>> robust = RobustnessFilter(RadiomicsExtractor(["stat"]), n_repeats=2).fit(X)
    >>> bool(robust.icc_["stat_mean"] > 0.9), "stat_mean" in robust.transform(X)
    (True, True)
    """

    def __init__(
        self,
        extractor: Any = None,
        *,
        threshold: float = 0.75,
        perturb: Perturb | None = None,
        n_repeats: int = 5,
        min_features: int = 1,
    ) -> None:
        self.extractor = extractor
        self.threshold = threshold
        self.perturb = perturb
        self.n_repeats = n_repeats
        self.min_features = min_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = self.extractor is None
        return tags

    def fit(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Measure each feature's ICC.

        Parameters
        ----------
        X : Regions, or a table of shape (n_scans, n_features)
        y : default=None
            Passed to the extractor.
        groups : array-like of shape (n_scans,), default=None
            For a table, the patient of each row; by default the index of `X`.

        Returns
        -------
        self
        """
        check_number(self.threshold, "threshold", at_most=1)
        check_number(self.n_repeats, "n_repeats", at_least=2, integer=True)
        check_sizes(self.min_features)
        if self.extractor is None:
            table = self._read(X)
            scans = pd.DataFrame(table, patients_of(X, groups, len(table)))
            scans.columns = getattr(self, "feature_names_in_", scans.columns)
        else:
            frame = as_frame(X)
            validate_data(self, frame, skip_check_array=True)
            self.extractor_ = clone(self.extractor).set_output(transform="pandas").fit(X, y)
            perturb = Perturb() if self.perturb is None else self.perturb
            seeds = check_random_state(perturb.random_state).randint(2**31, size=self.n_repeats)
            copies = (
                clone(perturb).set_params(random_state=int(s)).fit_transform(frame) for s in seeds
            )
            # In one call, so that each scan is decoded once for all its copies.
            scans = self.extractor_.transform(pd.concat(copies))
            scans.index = np.tile(np.arange(len(frame)), self.n_repeats)
        self.icc_ = intraclass_correlation(scans)
        merit = self.icc_.fillna(-np.inf).to_numpy()
        self._keep(merit >= self.threshold, merit, self.min_features)
        return self

    def transform(self, X: Any) -> Any:
        """Return the robust features of `X`."""
        if self.extractor is None:
            return super().transform(X)
        check_is_fitted(self, "support_")
        return self.extractor_.transform(X).loc[:, self.support_]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the robust features."""
        if self.extractor is None:
            return super().get_feature_names_out(input_features)
        check_is_fitted(self, "support_")
        return self.icc_.index.to_numpy(dtype=object)[self.support_]
