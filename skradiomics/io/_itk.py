"""NRRD and MetaImage files, and SimpleITK images."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ._volume import LPS_TO_RAS, Segment, UnreadableError, Volume, check_size

READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile\s*=)[ \t]*(.*?)\s*$", re.MULTILINE)


def read_itk(path: Path) -> Volume:
    """Read a NRRD or MetaImage file."""
    import SimpleITK

    reader: Any = SimpleITK.ImageFileReader()
    reader.SetImageIO(READERS[path.suffix.lower()])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_size([*reader.GetSize(), reader.GetNumberOfComponents()])
    return from_itk(reader.Execute())


def detached_data(path: Path) -> list[Path]:
    """List the file, if any, that holds the voxels of a NRRD or MetaImage header."""
    with path.open("rb") as file:
        match = _DATA_FILE.search(file.read(2**16))
    if match is None or match[1].upper() == b"LOCAL":
        return []
    name = match[1].decode(errors="surrogateescape")
    if name.startswith("LIST") or re.search(r"%\d*d", name):
        raise ValueError(f"'{path}' spreads its voxels over several files. Save it as one file.")
    return [path.parent / name]


class _Owner:
    """Lends a SimpleITK image's buffer to NumPy, and keeps the image alive while it does."""

    def __init__(self, image: Any) -> None:
        import SimpleITK

        self.image = image
        self.__array_interface__ = SimpleITK.GetArrayViewFromImage(image).__array_interface__


def from_itk(image: Any) -> Volume:
    """View the voxels of a SimpleITK image; the components of a 3D vector image are frames."""
    ndim = image.GetDimension()
    view = np.asarray(_Owner(image))
    data = view.transpose(*reversed(range(ndim)), *range(ndim, view.ndim))
    segments = _segments(image)
    if ndim == 2 and data.ndim == 3:
        data = data[:, :, None] if segments else grey(data)
    n = min(ndim, 3)
    affine = np.eye(4)
    direction = np.reshape(image.GetDirection(), (ndim, ndim))
    affine[:n, :n] = (direction * image.GetSpacing())[:n, :n]
    affine[:n, 3] = image.GetOrigin()[:n]
    return Volume(data, LPS_TO_RAS @ affine, segments=segments)


def grey(channels: np.ndarray) -> np.ndarray:
    """Return the grey values of pixels stored as RGB, RGBA or grey with alpha."""
    colours = channels[..., : 3 if channels.shape[-1] > 2 else 1]
    if channels.shape[-1] > 4 or (colours != colours[..., :1]).any():
        raise UnreadableError("it is a colour image. Convert it to grey, or save one channel.")
    return channels[..., 0]


def _segments(image: Any) -> tuple[Segment, ...]:
    """Read the segments that 3D Slicer lists in a .seg.nrrd header."""
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if "Segment" in key}
    segments: list[Segment] = []
    while (prefix := f"Segment{len(segments)}_") + "Name" in fields:
        # Before Slicer 4.11 each segment had a layer of its own, and these fields were absent.
        number = int(fields.get(prefix + "LabelValue", 1))
        layer = int(fields.get(prefix + "Layer", len(segments)))
        segments.append(Segment(fields[prefix + "Name"], number, layer))
    return tuple(segments)
