"""From whatever the user has to an image and a mask on one grid."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from . import _itk, _picture
from ._align import align, pair_by_index
from ._labels import Label, select
from ._nifti import from_nibabel, read_nifti
from ._volume import UnreadableError, Volume, scaling

Source: TypeAlias = Any
"""An absolute Path, an ndarray, a Volume, or a nibabel or SimpleITK image."""


def as_source(value: object, role: str) -> Source:
    """Check what a user gave as an image or mask, without reading it."""
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser().absolute()
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"The {role} is a masked array. Give its data and its mask separately.")
    if isinstance(value, np.ndarray | Volume) or _is_nibabel(value) or _is_itk(value):
        return value
    if isinstance(value, list) or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    raise TypeError(
        f"The {role} must be a path, an array, or a nibabel or SimpleITK image; got "
        f"{type(value).__name__}."
    )


def describe(source: Source) -> str:
    """Name a source in a message."""
    if isinstance(source, Path):
        return repr(str(source))
    if isinstance(source, np.ndarray | Volume):
        return f"<array {'×'.join(map(str, source.shape))}>"
    return f"<{type(source).__name__}>"


def content_of(source: Source) -> tuple[list[Path], object]:
    """Return the files that a source is read from, and what of it is held in memory."""
    if isinstance(source, Path):
        detached = _itk.detached_data(source) if source.suffix.lower() in _itk.READERS else []
        return [source, *detached], None
    if _is_nibabel(source) and isinstance(getattr(source.dataobj, "file_like", None), str):
        proxy = source.dataobj
        held = source.affine, source.header.binaryblock, proxy.slope, proxy.inter
        return [Path(proxy.file_like).absolute()], held
    return [], source if isinstance(source, np.ndarray | Volume) else read_volume(source)


def read_volume(source: Source, role: str = "image") -> Volume:
    """Read one image or mask; any failure names it."""
    if isinstance(source, Path) and not source.exists():
        raise FileNotFoundError(f"The {role} {describe(source)} does not exist. Check the path.")
    try:
        return _read(source, role)
    except MemoryError:
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        reason = str(error)
        if not isinstance(error, UnreadableError):
            detail = reason.strip().rpartition("\n")[2]
            reason = (
                f"it is damaged, or not of the format that its name says ({detail}). Copy or "
                "export it again."
            )
        raise ValueError(f"Cannot read the {role} {describe(source)}: {reason}") from error


def read_pair(
    image_source: Source, mask_source: Source, label: Label, spacing: tuple[float, ...] | None
) -> tuple[Volume, np.ndarray, np.ndarray]:
    """Return the image, the mask's bounding box as booleans, and that box's first index."""
    image = read_volume(image_source)
    if spacing is not None:
        if image.frame == "world":
            raise ValueError(
                f"The image {describe(image_source)} records its own voxel size. Leave out "
                "spacing=; to change the voxel size, use Resample."
            )
        if len(spacing) == 2 and image.shape[2] > 1:
            raise ValueError(
                f"spacing has 2 values, but the image has shape {image.data.shape}. Give 3 values; "
                "a colour picture must first be converted to grey."
            )
        image = replace(image, affine=scaling(spacing))
    if mask_source is None:
        return image, np.ones(image.shape, dtype=bool), np.zeros(3, dtype=int)
    mask = read_volume(mask_source, "mask")
    if image.frame != "world" or mask.frame != "world":
        image, mask = pair_by_index(image, mask)
    return image, *align(select(mask, label, image), image)


def _read(source: Source, role: str) -> Volume:
    if isinstance(source, Volume):
        return source
    if isinstance(source, np.ndarray):
        return Volume(source, np.eye(4), "array")
    if _is_nibabel(source):
        return from_nibabel(source)
    if _is_itk(source):
        return _itk.from_itk(source)
    if source.name.lower().endswith((".nii", ".nii.gz")):
        return read_nifti(source)
    if source.suffix.lower() in _itk.READERS:
        return _itk.read_itk(source)
    if source.suffix.lower() in _picture.SUFFIXES:
        return _picture.read_picture(source, as_mask=role == "mask")
    raise UnreadableError(
        "its format is not supported. Give a NIfTI (.nii, .nii.gz), NRRD, MHA, PNG or TIFF file."
    )


def _is_nibabel(value: object) -> bool:
    return hasattr(value, "dataobj") and hasattr(value, "affine")


def _is_itk(value: object) -> bool:
    return hasattr(value, "GetPixelIDValue")
