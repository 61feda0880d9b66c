"""Lazy steps from a Region to a Region."""

from ._intensity import Normalize, Resegment
from ._lesions import split_lesions
from ._resample import Resample
from ._ring import Ring
from ._surround import Surround
from ._threshold import ThresholdSegment

__all__ = [
    "Normalize",
    "Resample",
    "Resegment",
    "Ring",
    "Surround",
    "ThresholdSegment",
    "split_lesions",
]
