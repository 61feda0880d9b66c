"""Regions, their cache, and the base classes of the estimators that take them.

The names that `__all__` leaves out serve the package's other layers.
"""

from ._cache import DiskCache, clear_cache
from ._cache import remember as remember
from ._cases import Cases as Cases
from ._cases import FailedCaseWarning
from ._extractor import BaseRegionExtractor
from ._extractor import TrainingCases as TrainingCases
from ._fingerprint import fingerprint as fingerprint
from ._input import as_frame as as_frame
from ._input import region_columns as region_columns
from ._input import sequence_of as sequence_of
from ._patch import Margin as Margin
from ._patch import Patch
from ._preprocessor import BaseRegionPreprocessor
from ._region import Reader as Reader
from ._region import Region

__all__ = [
    "BaseRegionExtractor",
    "BaseRegionPreprocessor",
    "DiskCache",
    "FailedCaseWarning",
    "Patch",
    "Region",
    "clear_cache",
]
