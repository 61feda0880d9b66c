"""Contrast curves of dynamic MR."""

from ._concentration import concentration_to_signal as concentration_to_signal
from ._concentration import parker_aif, signal_to_concentration
from ._curves import normalize_curves
from ._haar import HaarDCETransformer
from ._tofts import blood_volume_labels, fit_tofts, tofts_curves

__all__ = [
    "HaarDCETransformer",
    "blood_volume_labels",
    "fit_tofts",
    "normalize_curves",
    "parker_aif",
    "signal_to_concentration",
    "tofts_curves",
]
