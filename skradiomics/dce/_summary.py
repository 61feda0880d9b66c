"""One row for each Region, from the features of its voxels' curves."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from .._utils.validation import check_number
from ..region import BaseRegionExtractor, Region, TrainingCases
from ._haar import HaarDCETransformer
from ._voxels import curves_for, draw_curves, stack_curves


class CurveSummary(BaseRegionExtractor):
    """Summarise the features of a 4D Region's curves by their mean, spread and percentiles.

    Parameters
    ----------
    transformer : transformer, default=None
        Turns curves into features, such as ``PCA(4)``. A clone is fitted on the training
        patients' curves. None is the paper's ``HaarDCETransformer((1, 5, 9, 18))``.
    percentiles : sequence of float, default=(10, 50, 90)
        Those to give besides the mean and the standard deviation.
    max_voxels : int, default=2000
        The most curves of each training Region to fit the transformer on; None is all. Every
        voxel is summarised.
    n_jobs, memory, on_error, verbose
        As in :class:`~skradiomics.region.BaseRegionExtractor`.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.pipeline import make_pipeline
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import CurveSummary, NormalizeDCE
    >>> X, _, _ = make_dce(2, random_state=0)
    >>> list(make_pipeline(NormalizeDCE(), CurveSummary(PCA(1))).fit_transform(X))
    ['pca0_mean', 'pca0_std', 'pca0_p10', 'pca0_p50', 'pca0_p90']
    """

    def __init__(
        self,
        transformer: Any = None,
        *,
        percentiles: Sequence[float] = (10, 50, 90),
        max_voxels: int | None = 2000,
        n_jobs: int | None = None,
        memory: Any = None,
        on_error: str = "raise",
        verbose: bool = False,
    ) -> None:
        super().__init__(n_jobs=n_jobs, memory=memory, on_error=on_error, verbose=verbose)
        self.transformer = transformer
        self.percentiles = percentiles
        self.max_voxels = max_voxels

    def measure(self, region: Region) -> np.ndarray:
        """Return one case's statistics, feature by feature."""
        features = self._features(curves_for(self.transformer_, region.load(dynamic=True)))
        levels = np.percentile(features, list(self.percentiles), axis=0)
        levels = levels.reshape(-1, features.shape[1])
        return np.vstack([features.mean(axis=0), features.std(axis=0), levels]).T.ravel()

    def _features(self, curves: Any) -> np.ndarray:
        return np.asarray(self.transformer_.transform(curves), dtype=float)

    def _check_parameters(self) -> None:
        check_number(self.max_voxels, "max_voxels", at_least=1, integer=True, optional=True)
        if np.ndim(self.percentiles) != 1 or len(set(self.percentiles)) < len(self.percentiles):
            raise ValueError(f"percentiles must be different numbers; got {self.percentiles!r}.")
        for level in self.percentiles:
            check_number(level, "Each of percentiles", at_least=0, at_most=100)

    def _learn(self, cases: TrainingCases, y: Any) -> list[str]:
        drawn = cases.measure(partial(draw_curves, self.max_voxels))
        good = [i for i, value in enumerate(drawn) if value is not None]
        curves = stack_curves([drawn[i][0] for i in good], [cases.names[i] for i in good])
        chosen = HaarDCETransformer((1, 5, 9, 18)) if self.transformer is None else self.transformer
        self.transformer_ = clone(chosen)
        self.transformer_.fit(curves)
        try:
            features = self.transformer_.get_feature_names_out()
        except AttributeError:
            features = [f"curve{i}" for i in range(self._features(curves).shape[1])]
        statistics = ["mean", "std", *(f"p{level:g}" for level in self.percentiles)]
        return [f"{feature}_{statistic}" for feature in features for statistic in statistics]
