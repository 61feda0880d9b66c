"""PNG and TIFF files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ._itk import grey
from ._volume import UnreadableError, Volume, check_size

SUFFIXES = (".png", ".tif", ".tiff")


def read_picture(path: Path, as_mask: bool = False) -> Volume:
    """Read a picture with axes (row, column, page).

    In a mask, palette indices are labels, one colour on black is a contour, and transparent
    pixels are outside.
    """
    from PIL import Image, ImageSequence

    with warnings.catch_warnings():
        # Pillow only warns of a TIFF that ends early, and drops the pages that follow.
        warnings.filterwarnings("error", category=UserWarning, module="PIL")
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            picture = Image.open(path, formats=["PNG", "TIFF"])
        except Image.DecompressionBombError as error:
            raise UnreadableError(
                f"it is past the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels for a "
                "picture. If the header is right, crop it."
            ) from error
        with picture:
            check_size([*picture.size, getattr(picture, "n_frames", 1)])
            if picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile[0][3]):
                pages = _deep_colour_pages(path, picture)
            else:
                pages = [_pixels(page, as_mask) for page in ImageSequence.Iterator(picture)]
    to_grey = _painted if as_mask else grey
    pages = [to_grey(page) if page.ndim == 3 else page for page in pages]
    if len({page.shape for page in pages}) > 1:
        raise UnreadableError("its pages differ in size. Save the image without thumbnails.")
    data = pages[0] if len(pages) == 1 else np.stack(pages, axis=-1)
    return Volume(data, np.eye(4), "picture")


def _pixels(page: Any, as_mask: bool) -> np.ndarray:
    if page.mode not in ("P", "RGB", "RGBA", "LA") and len(page.getbands()) > 1:
        raise UnreadableError(f"it is a {page.mode} colour image. Convert it to grey.")
    pixels = np.asarray(page.convert("RGBA") if page.mode == "P" and not as_mask else page)
    return pixels.view(np.uint8) > 0 if pixels.dtype == bool else pixels


def _deep_colour_pages(path: Path, picture: Any) -> list[np.ndarray]:
    """Read 16-bit channels, which Pillow would cut to 8 bits."""
    import SimpleITK

    pixels = SimpleITK.GetArrayFromImage(
        SimpleITK.ReadImage(path, imageIO=f"{picture.format}ImageIO")
    )
    return list(pixels) if pixels.ndim == 4 else [pixels]


def _painted(channels: np.ndarray) -> np.ndarray:
    if channels.shape[-1] in (2, 4):
        channels = channels[..., :-1] * (channels[..., -1:] > 0)
    painted = channels.any(axis=-1)
    colours = channels[painted]
    return channels.max(axis=-1) if (colours == colours[:1]).all() else grey(channels)
