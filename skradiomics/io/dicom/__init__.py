"""DICOM series, structure sets and segmentations."""

from ._contours import Contours, References
from ._files import is_dicom, list_files, quiet, read_header
from ._image import read_series, uids_of
from ._open import contours_in, open_contours

__all__ = [
    "Contours",
    "References",
    "contours_in",
    "is_dicom",
    "list_files",
    "open_contours",
    "quiet",
    "read_header",
    "read_series",
    "uids_of",
]
