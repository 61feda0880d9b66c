"""Radiomics as scikit-learn estimators."""

from .cohort import read_cohort
from .dce import HaarDCETransformer
from .delta import DeltaFeatures
from .region import Region

__version__ = "0.1.0"

__all__ = ["DeltaFeatures", "HaarDCETransformer", "Region", "read_cohort"]
