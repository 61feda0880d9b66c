"""Removing the effects of site and scanner from features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._utils.names import around
from ._utils.tables import refuse_gaps
from ._utils.validation import check_input_features, check_option, listing

__all__ = ["ComBat"]


class ComBat(TransformerMixin, BaseEstimator):
    """Give each site's features a common mean and spread, by parametric empirical Bayes.

    The effects are learned from the training rows alone. `X` is a DataFrame: its site column is
    dropped, covariates and constant columns pass unchanged, and every other column is adjusted.
    The site and covariates are found by name, with or without prefixes such as ``remainder__``.

    Parameters
    ----------
    site : str, default="site"
        The column that names each row's site, scanner or protocol.
    covariates : str or list of str, default=None
        Columns whose effects are preserved, such as age. Text and categorical columns are
        categories. Never name the outcome: a new patient's is not known.
    reference : label, default=None
        A site that stays as it is, and to which the others are moved.
    unseen : {"error", "passthrough"}, default="error"
        Whether a site that `fit` did not see is refused, or left unadjusted.

    Attributes
    ----------
    sites_ : Index
        The sites seen in `fit`.
    shift_, scale_ : DataFrame of shape (n_sites, n_adjusted_features)
        Each site's additive effect, in the feature's units, and its multiplicative one.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    References
    ----------
    "Adjusting batch effects in microarray expression data using empirical Bayes methods".

    Examples
    --------
    >>> import pandas as pd
    >>> from skradiomics.harmonization import ComBat
    >>> X = pd.DataFrame({"site": list("aaabbb"), "entropy": [1, 2, 3, 11, 12, 13]})
    >>> ComBat(reference="a").fit_transform(X)["entropy"].round(2).tolist()
    [1.0, 2.0, 3.0, 1.18, 2.0, 2.82]
    """

    def __init__(
        self,
        site: str = "site",
        *,
        covariates: str | Sequence[str] | None = None,
        reference: Any = None,
        unseen: str = "error",
    ) -> None:
        self.site = site
        self.covariates = covariates
        self.reference = reference
        self.unseen = unseen

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate each site's effects.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_features)
        y : ignored, default=None

        Returns
        -------
        self
        """
        check_option(self.unseen, "unseen", ("error", "passthrough"))
        X = self._validate(X, reset=True)
        wanted = [self.covariates] if isinstance(self.covariates, str) else self.covariates
        self._site, *covariates = (_find(X, name) for name in [self.site, *(wanted or ())])
        self._shares = {
            name: None if _is_numeric(X[name]) else X[name].value_counts(normalize=True)
            for name in covariates
        }
        self.sites_ = pd.Index(_complete(X, self._site).unique().tolist(), name="site")
        if self.reference is not None and self.reference not in self.sites_:
            raise ValueError(
                f"The reference site {self.reference!r} is not among the training sites: "
                f"{listing(self.sites_)}."
            )
        names = X.columns.drop([self._site, *covariates])
        values = _numbers(X[names])
        varying = np.ptp(values, axis=0) > 0
        reference = None if self.reference is None else self.sites_.get_loc(self.reference)
        sites = self.sites_.get_indexer(X[self._site])
        self._centre, self._coef, shift, scale = fit_combat(
            values[:, varying], sites, self._design(X), reference
        )
        self.shift_, self.scale_ = (
            pd.DataFrame(v, self.sites_, names[varying]) for v in (shift, scale)
        )
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Remove the sites' effects.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_features)

        Returns
        -------
        DataFrame of shape (n_samples, n_features - 1)
        """
        check_is_fitted(self)
        X = self._validate(X, reset=False)
        sites = self.sites_.get_indexer(_complete(X, self._site))
        if self.unseen == "error" and (sites < 0).any():
            new = X[self._site][sites < 0].unique().tolist()
            raise ValueError(
                f"ComBat did not see the sites {listing(map(repr, new))} in fit, only "
                f"{listing(map(repr, self.sites_))}. Train on some of their patients, "
                "or set unseen='passthrough' to leave them unadjusted."
            )
        values = _numbers(X[self.shift_.columns])
        expected = self._centre + self._design(X) @ self._coef
        shift, scale = self.shift_.to_numpy()[sites], self.scale_.to_numpy()[sites]
        kept = (sites < 0)[:, None] | ((shift == 0) & (scale == 1))
        values = np.where(kept, values, expected + (values - expected - shift) / scale)
        adjusted = pd.DataFrame(values, X.index, self.shift_.columns)
        others = X.drop(columns=self.shift_.columns).infer_objects()
        return pd.concat([adjusted, others], axis=1)[self.get_feature_names_out()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the input's names, without the site column."""
        names = check_input_features(self, input_features)
        return names[names != self._site]

    def _validate(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            raise ValueError(
                "ComBat finds the site column by name, and X has no names. Give a DataFrame; in a "
                "Pipeline, call .set_output(transform='pandas')."
            )
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _design(self, X: pd.DataFrame) -> np.ndarray:
        """Encode the covariates; a category that `fit` did not see counts as the average one."""
        columns = [np.empty((len(X), 0))]
        for name, shares in self._shares.items():
            column = _complete(X, name)
            if shares is None:
                columns.append(_numbers(column.to_frame()))
            else:
                shares = shares[shares > 0]
                codes = np.vstack([np.eye(len(shares)), shares])
                columns.append(codes[shares.index.get_indexer(column), 1:])
        return np.hstack(columns)


def fit_combat(
    values: np.ndarray, sites: np.ndarray, covariates: np.ndarray, reference: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the common mean, the covariates' coefficients, and each site's shift and scale."""
    counts = np.bincount(sites)
    means = np.eye(len(counts))[sites].T / counts[:, None]
    within = covariates - (means @ covariates)[sites]
    used = np.ptp(covariates, axis=0) > 0
    spread = covariates[:, used].std(axis=0)
    standard = within[:, used] / spread
    if used.any() and np.linalg.matrix_rank(standard, tol=1e-8) < used.sum():
        raise ValueError(
            "The covariates are confounded with the sites or with each other, so their effects "
            "cannot be told apart. Leave out a covariate that is constant within each site."
        )
    coef = np.zeros((covariates.shape[1], values.shape[1]))
    coef[used] = np.linalg.lstsq(standard, values - (means @ values)[sites])[0] / spread[:, None]
    values = values - covariates @ coef
    site_means = means @ values
    squares = means @ np.square(values - site_means[sites])
    weights = counts / counts.sum() if reference is None else np.eye(len(counts))[reference]
    centre, variance = weights @ site_means, weights @ squares
    shift, scale = site_means - centre, np.ones_like(squares)
    # A feature that is constant within each site has no spread to match, and is only shifted.
    noisy = variance > np.square(1e-12 * np.abs(values).max(axis=0, initial=0))
    deviation = np.sqrt(variance[noisy])
    for site, count in enumerate(counts):
        if site != reference and noisy.any() and len(counts) > 1:
            mean, spread2 = _shrink(
                shift[site, noisy] / deviation, squares[site, noisy] / variance[noisy], count
            )
            shift[site, noisy], scale[site, noisy] = mean * deviation, np.sqrt(spread2)
    return centre, coef, shift, scale


def _shrink(mean: np.ndarray, square: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one site's posterior means and variances, under priors that all features share.

    `mean` and `square` are the site's mean and mean squared deviation, in standard units. The
    priors are normal and inverse gamma, with the moments that the features have.
    """
    ddof = min(len(mean) - 1, 1)
    observed = square * count / max(count - 1, 1)
    m, s2 = observed.mean(), observed.var(ddof=ddof)
    centre, tau2 = mean.mean(), mean.var(ddof=ddof)
    if m < 1e-12:  # one row, or equal rows, say nothing about the spread
        return (count * tau2 * mean + centre) / (count * tau2 + 1), np.ones(len(mean))
    variance = np.where(observed > 0, observed, m)
    for _ in range(1000):
        shrunk = (count * tau2 * mean + variance * centre) / (count * tau2 + variance)
        total = count * (square + (mean - shrunk) ** 2)
        previous, variance = variance, ((total / 2 + m) * s2 + m**3) / ((count / 2 + 1) * s2 + m**2)
        if np.allclose(variance, previous, rtol=1e-12, atol=0):
            break
    return shrunk, variance


def _find(X: pd.DataFrame, name: str) -> str:
    found = [name] if name in X.columns else [c for c in X.columns if around(str(c), name)]
    if len(found) != 1:
        raise ValueError(
            f"X has {len(found)} columns named {name!r}, and ComBat needs one. Its columns are "
            f"{listing(found or X.columns)}. Pass that column round the image transformers with "
            "ColumnTransformer(..., remainder='passthrough')."
        )
    return found[0]


def _is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column.infer_objects())


def _complete(X: pd.DataFrame, name: str) -> pd.Series:
    if (missing := X[name].isna()).any():
        raise ValueError(f"Cases {listing(X.index[missing])} have no {name}. Fill it in.")
    return X[name]


def _numbers(table: pd.DataFrame) -> np.ndarray:
    table = table.infer_objects()
    if text := [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]:
        raise ValueError(
            f"ComBat adjusts numbers, and the columns {listing(text)} hold something else. Name "
            "them in covariates=, or drop them."
        )
    values = table.to_numpy(dtype=float, na_value=np.nan)
    refuse_gaps(~np.isfinite(values), table.columns)
    return values
