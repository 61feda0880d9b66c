"""Finding DICOM files, and telling what each one holds."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._volume import UnreadableError

_CONTOUR_CLASSES = {
    "1.2.840.10008.5.1.4.1.1.481.3",  # RT Structure Set
    "1.2.840.10008.5.1.4.1.1.66.4",  # Segmentation
    "1.2.840.10008.5.1.4.1.1.66.7",  # Label Map Segmentation
}


class Header(NamedTuple):
    """A file's dataset, whose pixels are read only when they are asked for."""

    path: Path
    dataset: Any
    kind: Literal["image", "contours", "other"]

    def text(self, keyword: str) -> str:
        """Return an attribute as text, which is empty if it is absent."""
        value = self.dataset.get(keyword)
        return "" if value is None else str(value).strip()


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence pydicom's remarks on non-standard values, which quote those values."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")
        yield


def list_files(source: Path | tuple[Path, ...]) -> list[Path]:
    """List the files of a source, through subfolders and links to them, without hidden ones."""
    if isinstance(source, tuple) or not source.is_dir():
        return list(source) if isinstance(source, tuple) else [source]
    files, seen = [], set(source.resolve().parents)
    for parent, folders, names in os.walk(source, followlinks=True):
        place = Path(parent).resolve()
        if place in seen:  # a second link, or a loop
            folders.clear()
            continue
        seen.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if file.is_file())


def is_dicom(path: Path) -> bool:
    """Say whether a file is named as DICOM, or begins as one with or without its preamble."""
    if path.suffix.lower() in (".dcm", ".dicom", ".ima"):
        return True
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0")


def read_header(path: Path) -> Header:
    """Read a DICOM file up to its bulk data."""
    import pydicom

    try:
        dataset: Any = pydicom.dcmread(path, defer_size=4096, force=True)
        sop_class = dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit = dataset.original_encoding[0]
            dataset.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2" + ("" if implicit else ".1")
        has_pixels = any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat"))
        if "Image Storage" in sop_class.name and not has_pixels:
            raise EOFError
    except Exception as error:
        raise UnreadableError(
            f"its file '{path.name}' is truncated or damaged. Copy or export it again."
        ) from error
    if sop_class in _CONTOUR_CLASSES:
        return Header(path, dataset, "contours")
    return Header(path, dataset, "image" if has_pixels else "other")


def uids_of(headers: Sequence[Header]) -> frozenset[str]:
    """Return the identifiers by which a contour can refer to these files."""
    keywords = "SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"
    return frozenset(header.text(keyword) for header in headers for keyword in keywords) - {""}
