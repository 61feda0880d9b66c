"""From whatever the user has to an image and a mask on one grid."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import _itk, dicom
from ._align import align, pair_by_index, union
from ._labels import Label, choose_segments, select
from ._nifti import from_nibabel, read_nifti
from ._picture import read_picture
from ._source import Source, describe, format_of
from ._volume import UnreadableError, Volume, scaling


class Options(NamedTuple):
    """How to read a pair; see the parameters of Region."""

    label: Label = None
    spacing: tuple[float, ...] | None = None
    times: tuple[float, ...] | None = None
    series: tuple[str, ...] | None = None
    suv: bool = True


def content_of(source: Source) -> tuple[list[Path], object]:
    """Return the files that a source is read from, and what of it is held in memory."""
    match format_of(source):
        case "nifti" | "picture":
            return [source], None
        case "itk_file":
            return [source, *_itk.detached_data(source)], None
        case "dicom":
            return dicom.list_files(source), None
        case "array":
            return [], source
        case "nibabel" if isinstance(getattr(source.dataobj, "file_like", None), str):
            proxy = source.dataobj
            held = source.affine, source.header.binaryblock, proxy.slope, proxy.inter
            return [Path(proxy.file_like).absolute()], held
    return [], _read_volume(source, "image", Options())


def read_pair(
    image_source: Source, mask_source: Source, options: Options
) -> tuple[Volume, np.ndarray, np.ndarray]:
    """Return the image, the mask's bounding box as booleans, and that box's first index."""
    if mask_source is not None and format_of(mask_source) == "dicom":
        with reading(mask_source, "mask"):
            contours = dicom.open_contours(mask_source)
        if contours is not None:
            return _read_contoured(image_source, mask_source, contours, options)
    image = _read_image(image_source, options)
    if mask_source is None:
        return image, np.ones(image.shape, dtype=bool), np.zeros(3, dtype=int)
    return _paired(image, _read_volume(mask_source, "mask", Options(suv=False)), options.label)


@contextlib.contextmanager
def reading(source: Source, role: str) -> Iterator[None]:
    """Turn any failure to read a source into an error that names it."""
    for path in source if isinstance(source, tuple) else [source]:
        if isinstance(path, Path) and not path.exists():
            raise FileNotFoundError(f"The {role} {describe(path)} does not exist. Check the path.")
    try:
        with dicom.quiet() if format_of(source) == "dicom" else contextlib.nullcontext():
            yield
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


def _paired(image: Volume, mask: Volume, label: Label) -> tuple[Volume, np.ndarray, np.ndarray]:
    if image.frame != "world" or mask.frame != "world":
        image, mask = pair_by_index(image, mask)
    return image, *align(select(mask, label, image), image)


def _read_contoured(
    image_source: Source, mask_source: Source, contours: dicom.Contours, options: Options
) -> tuple[Volume, np.ndarray, np.ndarray]:
    chosen = choose_segments(contours.segments, options.label)
    with reading(mask_source, "mask"):
        references = contours.references(chosen)
    image = _read_image(image_source, options, references)
    if image.uids and not references.best({"image": image.uids}):
        raise ValueError(
            f"The mask {describe(mask_source)} belongs to another scan: neither its frame of "
            "reference nor its referenced slices are the image's. Give the series that it was "
            "drawn on; scan_dicom finds it."
        )
    on_image = not image.uids.isdisjoint(references.slices | references.series)
    with reading(mask_source, "mask"):
        masks = [contours.draw(segment, image, on_image) for segment in chosen]
    if image.frame != "world" and masks[0].frame == "world":
        raise ValueError(
            f"The mask {describe(mask_source)} is in patient coordinates, and the image has no "
            "position. Give the image as DICOM, NIfTI, NRRD or MHA."
        )
    masks = [mask for mask in masks if mask.data.any()] or masks
    return image, *union([_paired(image, mask, None)[1:] for mask in masks])


def _read_image(
    source: Source, options: Options, references: dicom.References | None = None
) -> Volume:
    image = _read_volume(source, "image", options, references)
    if options.spacing is not None:
        if image.frame == "world":
            raise ValueError(
                f"The image {describe(source)} records its own voxel size. Leave out spacing=; "
                "to change the voxel size, use Resample."
            )
        if len(options.spacing) == 2 and image.shape[2] > 1:
            raise ValueError(
                f"spacing has 2 values, but the image has shape {image.data.shape}. Give 3 values; "
                "a colour picture must first be converted to grey."
            )
        image = replace(image, affine=scaling(options.spacing))
    if options.times is not None:
        if image.data.shape[3:] != (len(options.times),):
            raise ValueError(
                f"times has {len(options.times)} values, but the image has shape "
                f"{image.data.shape}. Give one time for each frame along the fourth axis."
            )
        image = replace(image, times=np.array(options.times))
    return image


def _read_volume(
    source: Source, role: str, options: Options, references: dicom.References | None = None
) -> Volume:
    with reading(source, role):
        match format_of(source):
            case "array":
                return source if isinstance(source, Volume) else Volume(source, np.eye(4), "array")
            case "nibabel":
                return from_nibabel(source)
            case "itk":
                return _itk.from_itk(source)
            case "nifti":
                return read_nifti(source)
            case "itk_file":
                return _itk.read_itk(source)
            case "picture":
                return read_picture(source, as_mask=role == "mask")
        if isinstance(source, Path) and source.is_file() and not dicom.is_dicom(source):
            raise UnreadableError(
                "its format is not supported. Give DICOM, NIfTI (.nii, .nii.gz), NRRD, MHA, PNG "
                "or TIFF."
            )
        return dicom.read_series(source, options.series, options.suv, references)
