"""The Cox model that finds the regions of an image that predict survival."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.target import check_survival_target
from .._utils.validation import listing
from ..survival import GroupLassoCox
from ._input import as_table
from ._transformer import BernsteinTransformer


class TriangulationGroupLassoCox(BaseEstimator):
    """Cox regression on aligned 2D images, which selects whole triangles of their domain.

    The log hazard is the sum over pixels of the image times a coefficient image, plus a linear
    term in any covariates. The coefficient image is a polynomial on each triangle, and a group
    lasso sets most triangles to zero. The method is that of "Identifying regions of interest in
    mammogram images".

    `X` is an (n, height, width) array or memory map; a list of 2D arrays, paths or Regions; or a
    DataFrame with one column of those, whose other columns are unpenalised numeric covariates.

    Parameters
    ----------
    mask : 2D array, path or Region, optional
        The domain. By default it is learned from the training images, or is what `mesh` covers.
    n_triangles : int, default=80
        The number of triangles to aim for.
    degree : int, default=2
        The degree of the polynomials.
    alpha : float, "cv", "aic" or "bic", default="cv"
        The penalty, or how to choose it, in each stage.
    cv : int, splitter or iterable of (train, test), default=10
        The folds of ``alpha="cv"``. A number gives event-stratified folds.
    adaptive : bool, default=True
        Whether to fit a second stage, in which each triangle's weight is divided by its norm in
        the first. False is the paper's model, which selects many more triangles of noise.
    alphas : array-like of float, optional
        The penalties of the path, as in :class:`GroupLassoCox`.
    mesh : (vertices, triangles), optional
        A mesh to use in place of `n_triangles`, as in :class:`BernsteinTransformer`.
    random_state : int, RandomState or None, default=0
        Seeds the folds.
    n_jobs : int, optional
        The number of joblib workers that compute the images' features.
    memory : path or DiskCache, optional
        A folder that keeps each image's features for other workers and later runs.
    verbose : bool, default=False
        Whether to show a progress bar over the images.

    Attributes
    ----------
    coef_image_ : ndarray of shape (height, width)
        The log hazard ratio for one unit of intensity in each pixel; 0 outside `roi_`.
    roi_ : ndarray of bool, of shape (height, width)
        The pixels of the selected triangles.
    selected_triangles_ : ndarray of int
        The selected triangles, in rising order.
    entry_order_ : ndarray of int
        The triangles that enter the first stage's path, earliest and so most important first.
    entry_alphas_ : ndarray of float
        The penalty at which each triangle of `entry_order_` is first selected.
    covariate_coef_ : Series
        The log hazard ratio of each covariate, by name.
    alpha_ : float
        The penalty of the last stage.
    alphas_ : ndarray of float
        The penalties of its path.
    unique_times_ : ndarray of float
        The times at which the predicted curves are given.
    transformer_ : BernsteinTransformer
        Holds the domain, the mesh and each pixel's triangle.
    cox_ : GroupLassoCox
        The model on the covariates and then the features.

    Examples
    --------
    >>> from skradiomics.datasets import make_roi_survival
    >>> from skradiomics.triangulation import TriangulationGroupLassoCox
    >>> X, y, truth = make_roi_survival(400, n_triangles=20, random_state=0, return_truth=True)
    >>> model = TriangulationGroupLassoCox(n_triangles=20, cv=5).fit(X, y)
    >>> bool((model.roi_ == truth.roi).all())
    True
    >>> model.score(X, y) > 0.8
    True
    """

    def __init__(
        self,
        mask: Any = None,
        *,
        n_triangles: int = 80,
        degree: int = 2,
        alpha: float | str = "cv",
        cv: Any = 10,
        adaptive: bool = True,
        alphas: ArrayLike | None = None,
        mesh: tuple[ArrayLike, ArrayLike] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.mask = mask
        self.n_triangles = n_triangles
        self.degree = degree
        self.alpha = alpha
        self.cv = cv
        self.adaptive = adaptive
        self.alphas = alphas
        self.mesh = mesh
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Mesh the domain, choose the penalty and select triangles.

        Parameters
        ----------
        X : array, list or DataFrame
            The training images, and any covariates.
        y : structured array of shape (n_samples,)
            Events and times, as in scikit-survival.
        groups : array-like of shape (n_samples,), optional
            The patient of each row, whose rows stay in one fold of ``alpha="cv"``. By default the
            index of `X`, if it repeats.

        Returns
        -------
        self
        """
        cox = GroupLassoCox(
            alpha=self.alpha,
            alphas=self.alphas,
            adaptive=self.adaptive,
            cv=self.cv,
            random_state=self.random_state,
        )
        cox._check_parameters()  # before the images are read, which can take minutes
        images, covariates = self._split(X, reset=True)
        check_consistent_length(images, check_survival_target(y)[0], groups)
        self.transformer_ = BernsteinTransformer(
            self.mask,
            n_triangles=self.n_triangles,
            degree=self.degree,
            mesh=self.mesh,
            n_jobs=self.n_jobs,
            memory=self.memory,
            verbose=self.verbose,
        ).fit(images)
        n_covariates = covariates.shape[1]
        cox.set_params(groups=np.append(np.full(n_covariates, -1), self.transformer_.groups_))
        self.cox_ = cox.fit(self._join(images, covariates), y, groups)

        self.alpha_, self.alphas_, self.unique_times_ = cox.alpha_, cox.alphas_, cox.unique_times_
        self.entry_order_, self.entry_alphas_ = cox.entry_order_, cox.entry_alphas_
        self.selected_triangles_ = cox.selected_groups_
        self.covariate_coef_ = pd.Series(cox.coef_[:n_covariates], covariates.columns)
        self.coef_image_ = self.transformer_.spline_image(cox.coef_[n_covariates:])
        self.roi_ = np.isin(self.transformer_.labels_, self.selected_triangles_)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict the risk, a log hazard ratio: higher means an earlier event.

        Parameters
        ----------
        X : array, list or DataFrame
            Images, and the covariates seen in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        features = self._features(X)
        return self.cox_.predict(features)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Predict the probability of being free of the event, as a function of time.

        See :meth:`GroupLassoCox.predict_survival_function`.
        """
        features = self._features(X)
        return self.cox_.predict_survival_function(features, return_array)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Predict cumulative hazards.

        See :meth:`GroupLassoCox.predict_cumulative_hazard_function`.
        """
        features = self._features(X)
        return self.cox_.predict_cumulative_hazard_function(features, return_array)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's concordance between the predicted risks and `y`.

        See :meth:`GroupLassoCox.score`.
        """
        features = self._features(X)
        return self.cox_.score(features, y, sample_weight)

    def _features(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "cox_")
        return self._join(*self._split(X, reset=False))

    def _split(self, X: Any, reset: bool) -> tuple[pd.Series, pd.DataFrame]:
        """Return the column of images, and the covariates."""
        table = validate_data(self, as_table(X), reset=reset, skip_check_array=True)
        numeric = np.array([is_numeric_dtype(dtype) for dtype in table.dtypes], dtype=bool)
        if np.count_nonzero(~numeric) != 1:
            raise ValueError(
                "X must have one column of images, and numbers in the others. Its columns that "
                f"are not numeric are: {listing(table.columns[~numeric]) or 'none'}. Encode "
                "categories as numbers, with pandas.get_dummies or OneHotEncoder."
            )
        covariates = table.loc[:, numeric].astype(np.float64)
        bad = ~np.isfinite(covariates.to_numpy())
        if bad.any():
            raise ValueError(
                f"Cases {listing(table.index[bad.any(axis=1)])} have missing or infinite values of "
                f"{listing(covariates.columns[bad.any(axis=0)])}. Impute them, or leave them out."
            )
        return table.iloc[:, int(numeric.argmin())], covariates

    def _join(self, images: pd.Series, covariates: pd.DataFrame) -> pd.DataFrame:
        features = np.hstack([covariates, self.transformer_.transform(images)])
        return pd.DataFrame(features, images.index, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
