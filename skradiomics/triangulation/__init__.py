"""Splines over an irregular domain, and the Cox model that selects regions with them."""

from ._align import AlignBreast
from ._cox import TriangulationGroupLassoCox
from ._transformer import BernsteinTransformer

__all__ = ["AlignBreast", "BernsteinTransformer", "TriangulationGroupLassoCox"]
