"""Which voxels of a mask file belong to the region."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._utils.box import bounding_box
from .._utils.validation import listing
from ._align import cut
from ._volume import Segment, Volume

Label: TypeAlias = float | str | tuple[float | str, ...] | None

_FEW = 16  # more distinct values than a contour tool usually writes
_FULL_SCALES = (1.0, 100.0, 255.0)


def select(mask: Volume, label: Label, image: Volume) -> Volume:
    """Return the chosen voxels of `mask` as booleans, cut to their bounding box."""
    data = mask.data if (mask.slope, mask.intercept) == (1, 0) else mask.values()
    if mask.segments:
        layers = data.reshape(*mask.shape, -1)
        chosen = choose_segments(mask.segments, label)
        if max(segment.layer for segment in chosen) >= layers.shape[3]:
            raise ValueError("The mask names a layer that it does not hold. Export it again.")
        data = np.logical_or.reduce([layers[..., s.layer] == s.number for s in chosen])
        label = None
    if data.ndim == 4:
        raise ValueError(
            f"The mask has {data.shape[3]} frames or channels. Give a 2D or 3D mask; if this is "
            "the image, image and mask are swapped."
        )
    box = _box(data.view(bool) if data.itemsize == 1 else data != 0)
    data = data[box]
    if label is None and (top := data.max()) != 0:
        inside = data == top
        if np.count_nonzero(inside) == np.count_nonzero(data):
            return cut(mask, box, inside)
    inside = _inside(data, label, mask.frame == "picture", image)
    return cut(cut(mask, box, inside), _box(inside))


def choose_segments(segments: Sequence[Segment], label: Label) -> list[Segment]:
    """Pick segments by name or number; without a label there must be only one."""
    present = listing((f"{s.name!r} ({s.number})" for s in segments), 40)
    if not segments:
        raise ValueError("The mask is empty: it holds no closed contour. Check the export.")
    if label is None:
        if len(segments) != 1:
            raise ValueError(f"The mask holds several segments: {present}. Choose with label=.")
        return list(segments)
    chosen = []
    for wanted in _as_tuple(label):
        found = [s for s in segments if s.name == wanted]
        found = found or [s for s in segments if s.number == _number(wanted)]
        if len(found) != 1:
            problem = "names several segments" if found else "is not in the mask"
            raise ValueError(f"Label {wanted!r} {problem}. Choose by name or number: {present}.")
        chosen += found
    return chosen


def _box(inside: np.ndarray) -> tuple[slice, ...]:
    box = bounding_box(inside)
    if box is None:
        raise ValueError("The mask is empty. Check the contour, or leave the case out.")
    return box


def _inside(data: np.ndarray, label: Label, picture: bool, image: Volume) -> np.ndarray:
    if data.dtype.kind == "f":
        data = np.nan_to_num(data, posinf=0, neginf=0)
        rounded = np.rint(data)
        if rounded.any() and np.abs(data - rounded).max() < 1e-3:  # labels through a scale slope
            data = rounded
    values = np.unique(data[data != 0]).astype(float)
    if len(values) == 0 or (len(values) == 1 and label is None):
        return data != 0
    present = listing((f"{value:g}" for value in values), 40)
    if (label is None or len(values) > _FEW) and _looks_like_mask(image, len(values)):
        raise ValueError(
            f"The image and the mask look swapped: the mask has {len(values)} different values "
            "and the image only a few. Give the image first."
        )
    if label is not None:
        labels = _as_tuple(label)
        for wanted in labels:
            if _number(wanted) not in values:
                raise ValueError(f"Label {wanted!r} is not in the mask. Choose from: {present}.")
        return np.isin(data, [_number(wanted) for wanted in labels])
    smoothed = picture and len(values) > _FEW and values[-1] == 255
    if smoothed or (values != np.rint(values)).any():
        for full in _FULL_SCALES:
            # Cubic interpolation overshoots at an edge, by less than a half.
            reached = full == 1 or values[-1] > 0.98 * full
            if reached and values[0] > -0.5 * full and values[-1] < 1.5 * full:
                return data >= full / 2
    raise ValueError(f"The mask holds several labels: {present}. Choose with label=.")


def _looks_like_mask(image: Volume, n_mask_values: int) -> bool:
    values = np.unique(image.data)
    most = _FEW if n_mask_values > 4 * _FEW else 2
    return 1 < len(values) <= most and values[0] == 0


def _as_tuple(label: Label) -> tuple[float | str | None, ...]:
    return label if isinstance(label, tuple) else (label,)


def _number(label: float | str | None) -> float:
    if isinstance(label, str):
        # A column of labels with an empty cell is often saved as 1.0, 2.0.
        return float(label) if re.fullmatch(r"\s*\d+(\.0*)?\s*", label) else np.nan
    return np.nan if label is None else label
