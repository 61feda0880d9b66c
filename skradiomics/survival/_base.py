"""What every fitted Cox model can do: predict risks and curves, and score itself."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils.manual import ManualLinkMixin
from .._utils.types import Floats
from ._likelihood import CoxLikelihood
from ._metrics import fold_concordance


class BaseCox(ManualLinkMixin, BaseEstimator):
    """A linear Cox model. A subclass's `fit` ends by calling `_set_model`."""

    def _set_model(self, coef: Floats, X: Floats, likelihood: CoxLikelihood) -> None:
        self.coef_ = coef
        self.unique_times_, self._log_baseline = likelihood.log_baseline_hazard(X @ coef)
        _let_pipelines_predict_curves()

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        _let_pipelines_predict_curves()

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the risk ``X @ coef_``, a log hazard ratio: higher means an earlier event.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self, "coef_")
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_

    def predict_cumulative_hazard_function(
        self, X: ArrayLike, return_array: bool = False
    ) -> NDArray:
        """Predict cumulative hazards, from Breslow's estimate of the baseline.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        return_array : bool, default=False
            Whether to return the values at `unique_times_` in place of functions.

        Returns
        -------
        ndarray
            One :class:`sksurv.functions.StepFunction` a row, defined from 0 to the last training
            time, or an array of shape (n_samples, n_unique_times).
        """
        hazard = self._cumulative_hazard(X)
        return hazard if return_array else self._as_functions(hazard, start=0.0)

    def predict_survival_function(self, X: ArrayLike, return_array: bool = False) -> NDArray:
        """Predict the probability of being free of the event, as a function of time.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        return_array : bool, default=False
            Whether to return the values at `unique_times_` in place of functions.

        Returns
        -------
        ndarray
            One :class:`sksurv.functions.StepFunction` a row, defined from 0 to the last training
            time, or an array of shape (n_samples, n_unique_times).
        """
        survival = np.exp(-self._cumulative_hazard(X))
        return survival if return_array else self._as_functions(survival, start=1.0)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's concordance between the predicted risks and `y`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict.
        y : structured array of shape (n_samples,)
            Events and times.
        sample_weight : array-like of shape (n_samples,), optional
            A pair of rows counts with the product of their weights.

        Returns
        -------
        float
            If no pair can be compared, 0.5 with a warning: every candidate of a search then gets
            the same score on that fold, and the other folds rank them.
        """
        return fold_concordance(y, self.predict(X), sample_weight=sample_weight)

    def _cumulative_hazard(self, X: ArrayLike) -> Floats:
        """Return H(t | x) = H0(t) exp(x · coef), by row and time; it stops short of overflow."""
        log_hazard = self.predict(X)[:, None] + self._log_baseline
        return np.exp(np.minimum(log_hazard, np.log(np.finfo(np.float64).max / 2)))

    def _as_functions(self, curves: Floats, start: float) -> NDArray[np.object_]:
        from ._step_function import StepFunctionFromZero

        return np.array([StepFunctionFromZero(self.unique_times_, row, start) for row in curves])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _let_pipelines_predict_curves() -> None:
    """Import scikit-survival, which is what gives a Pipeline its `predict_survival_function`."""
    import sksurv  # noqa: F401
