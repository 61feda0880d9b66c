"""Files and in-memory images as arrays with geometry."""

from ._align import bounding_box, move_mask
from ._labels import Label
from ._nifti import write_nifti
from ._read import Source, as_source, content_of, describe, read_pair, read_volume
from ._volume import MAX_VOXELS, Volume, check_size, spacing_of

__all__ = [
    "MAX_VOXELS",
    "Label",
    "Source",
    "Volume",
    "as_source",
    "bounding_box",
    "check_size",
    "content_of",
    "describe",
    "move_mask",
    "read_pair",
    "read_volume",
    "spacing_of",
    "write_nifti",
]
