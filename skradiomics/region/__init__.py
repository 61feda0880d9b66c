"""Regions, their cache, and the base classes of the estimators that take them."""

from ._cache import DiskCache, clear_cache
from ._cases import Cases, FailedCaseWarning
from ._extractor import BaseRegionExtractor, TrainingCases
from ._input import as_frame, region_columns, sequence_of
from ._patch import Margin, Patch
from ._preprocessor import BaseRegionPreprocessor
from ._region import Reader, Region

__all__ = [
    "BaseRegionExtractor",
    "BaseRegionPreprocessor",
    "Cases",
    "DiskCache",
    "FailedCaseWarning",
    "Margin",
    "Patch",
    "Reader",
    "Region",
    "TrainingCases",
    "as_frame",
    "clear_cache",
    "region_columns",
    "sequence_of",
]
