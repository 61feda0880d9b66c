"""Files and in-memory images as arrays with geometry."""

from ._align import move_mask
from ._atomic import replacing
from ._labels import Label
from ._nifti import write_nifti
from ._read import Options, content_of, read_pair, reading
from ._source import Source, as_source, describe, format_of
from ._volume import MAX_VOXELS, Volume, check_size, spacing_of

__all__ = [
    "MAX_VOXELS",
    "Label",
    "Options",
    "Source",
    "Volume",
    "as_source",
    "check_size",
    "content_of",
    "describe",
    "format_of",
    "move_mask",
    "read_pair",
    "reading",
    "replacing",
    "spacing_of",
    "write_nifti",
]
