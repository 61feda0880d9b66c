"""The ellipsoidal model of PET uptake, its metabolic gradients, and SUV summaries."""

from ._gradients import EllipsoidGradientTransformer, fit_ellipsoid, gradient_map
from ._model import EllipsoidFit
from ._suv import SUVFeatures

__all__ = [
    "EllipsoidFit",
    "EllipsoidGradientTransformer",
    "SUVFeatures",
    "fit_ellipsoid",
    "gradient_map",
]
