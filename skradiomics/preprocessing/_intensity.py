"""Steps that choose or rescale intensities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._utils.validation import check_number, check_option
from ..region import BaseRegionPreprocessor, Margin, Patch, Reader, Region


class Resegment(BaseRegionPreprocessor):
    """Leave voxels out by their intensity. The contour, and so every shape feature, stays whole.

    Parameters
    ----------
    lower : float, default=None
        The lowest value kept. Bins of a fixed width start here.
    upper : float, default=None
        The highest value kept.
    n_sigma : float, default=None
        Of the voxels in that range, keep those within this many standard deviations of their mean.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import Resegment
    >>> X = [Region(np.array([[-900, 40], [60, 1200]]))]
    >>> soft_tissue = Resegment(-100, upper=400).fit_transform(X)["region"][0]
    >>> soft_tissue.intensities(), soft_tissue.volume
    (array([40., 60.]), 4.0)
    """

    def __init__(
        self,
        lower: float | None = None,
        upper: float | None = None,
        *,
        n_sigma: float | None = None,
    ) -> None:
        self.lower = lower
        self.upper = upper
        self.n_sigma = n_sigma

    def _range(self) -> tuple[float | None, float | None]:
        return (
            None if self.lower == -np.inf else self.lower,
            None if self.upper == np.inf else self.upper,
        )

    def _check_parameters(self) -> None:
        lower, upper = self._range()
        check_number(lower, "lower", optional=True)
        check_number(upper, "upper", at_least=lower, optional=True)
        check_number(self.n_sigma, "n_sigma", above=0, optional=True)

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        patch = read(margin)
        patch.require_static()
        lower, upper = self._range()
        patch = patch.replace(
            lower=max((x for x in (lower, patch.lower) if x is not None), default=None),
            upper=min((x for x in (upper, patch.upper) if x is not None), default=None),
        ).with_mask(patch.mask)
        if self.n_sigma is None or not patch.intensity_mask.any():
            return patch
        values = patch.intensities()
        values -= values.min()  # a constant region then has a deviation of exactly 0
        counted = patch.intensity_mask.copy()
        counted[patch.intensity_mask] = abs(values - values.mean()) <= self.n_sigma * values.std()
        return patch.replace(intensity_mask=counted)


class Normalize(BaseRegionPreprocessor):
    """Put each scan's intensities on a common scale, as MR in arbitrary units needs.

    Each case is scaled by its own statistics; nothing is learned from the cohort.

    Parameters
    ----------
    method : {"zscore", "percentiles", "ratio"}, default="zscore"
        Subtract the mean and divide by the standard deviation; map two percentiles to 0 and 1,
        without clipping; or divide by the mean.
    reference : str or dict, default="image"
        Where the statistics are taken: the whole "image", the Region's own "mask", or the name
        of a column of `X` whose Regions outline a reference tissue, such as muscle. With several
        Region columns, a dict gives each its reference column. Reference columns are not output.
    percentiles : tuple of float, default=(1, 99)
        Those of ``method="percentiles"``.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import Normalize
    >>> image, labels = np.array([[10, 30], [40, 60]]), np.array([[1, 1], [2, 2]])
    >>> X = pd.DataFrame(
    ...     {"tumour": [Region(image, labels, label=2)], "muscle": [Region(image, labels, label=1)]}
    ... )
    >>> Normalize("ratio", reference="muscle").fit_transform(X)["tumour"][0].intensities()
    array([2., 3.])
    """

    def __init__(
        self,
        method: str = "zscore",
        *,
        reference: str | Mapping[str, str] = "image",
        percentiles: tuple[float, float] = (1, 99),
    ) -> None:
        self.method = method
        self.reference = reference
        self.percentiles = percentiles

    def _check_parameters(self) -> None:
        check_option(self.method, "method", ("zscore", "percentiles", "ratio"))
        if np.shape(self.percentiles) != (2,):
            raise ValueError(f"percentiles must be two numbers; got {self.percentiles!r}.")
        low, high = self.percentiles
        check_number(low, "The first of percentiles", at_least=0)
        check_number(high, "The second of percentiles", above=low, at_most=100)

    def _companion(self) -> str | Mapping[str, str] | None:
        return None if self.reference in ("image", "mask") else self.reference

    def _learn(self, frame: pd.DataFrame, targets: dict[str, list[Region | None]]) -> None:
        if isinstance(self._companion(), str) and len(targets) > 1:
            raise ValueError(
                f"One reference cannot scale the different scans in {list(targets)}. Give each "
                "its own, as in reference={'pre': 'pre_muscle', 'post': 'post_muscle'}."
            )

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        patch = read(margin)
        if context:
            values = context[0].intensities()
        elif self.reference == "mask":
            values = patch.intensities()
        else:
            values = read(Margin(np.inf)).image
            values = values[np.isfinite(values)]
        if self.method == "ratio":
            shift, scale = 0.0, values.mean()
        elif self.method == "zscore":
            shift, scale = values.mean(), values.std() * (np.ptp(values) > 0)
        else:
            shift, high = np.percentile(values, self.percentiles)
            scale = high - shift
        if not scale > 0:
            problem = "mean is not positive" if self.method == "ratio" else "values have no spread"
            raise ValueError(
                f"{self!r} cannot scale by a reference whose {problem}. Choose another reference "
                "or method."
            )
        return patch.replace(
            image=(patch.image - shift) / scale,
            lower=None if patch.lower is None else (patch.lower - shift) / scale,
            upper=None if patch.upper is None else (patch.upper - shift) / scale,
        )
