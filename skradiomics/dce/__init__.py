"""Contrast curves of dynamic MR."""

from ._curves import normalize_curves
from ._haar import HaarDCETransformer

__all__ = ["HaarDCETransformer", "normalize_curves"]
