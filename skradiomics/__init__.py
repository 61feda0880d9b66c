"""Radiomics as scikit-learn estimators."""

from .cohort import read_cohort
from .dce import HaarDCETransformer
from .delta import DeltaFeatures
from .ellipsoid import EllipsoidGradientTransformer
from .features import RadiomicsExtractor
from .quantlets import QuantletTransformer
from .region import Region
from .triangulation import TriangulationGroupLassoCox

__version__ = "0.1.0"

__all__ = [
    "DeltaFeatures",
    "EllipsoidGradientTransformer",
    "HaarDCETransformer",
    "QuantletTransformer",
    "RadiomicsExtractor",
    "Region",
    "TriangulationGroupLassoCox",
    "read_cohort",
]
