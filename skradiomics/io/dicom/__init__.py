"""DICOM series, structure sets and segmentations."""

from ._contours import Contours, References
from ._files import is_dicom, list_files, quiet, read_header, uids_of
from ._image import read_series
from ._index import SeriesIndex
from ._open import contours_in, find_contours

__all__ = [
    "Contours",
    "References",
    "SeriesIndex",
    "contours_in",
    "find_contours",
    "is_dicom",
    "list_files",
    "quiet",
    "read_header",
    "read_series",
    "uids_of",
]
