"""Telling a file of contours from a mask that is stored as an image."""

from pathlib import Path

from ..._utils.validation import listing
from .._volume import UnreadableError
from ._contours import Contours
from ._files import Header, is_dicom, list_files, read_header
from ._rtstruct import StructureSet
from ._seg import Segmentation


def find_contours(source: Path | tuple[Path, ...]) -> Header | None:
    """Return the one RTSTRUCT or SEG in a file or folder, if there is one."""
    headers = map(read_header, filter(is_dicom, list_files(source)))
    found = [header for header in headers if header.kind == "contours"]
    if len(found) > 1:
        names = listing(header.path.name for header in found)
        raise UnreadableError(f"it holds several files of contours: {names}. Give one of them.")
    return found[0] if found else None


def contours_in(header: Header) -> Contours:
    """Open an RTSTRUCT or SEG."""
    return (Segmentation if "SegmentSequence" in header.dataset else StructureSet)(header)
