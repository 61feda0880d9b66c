"""Splines over an irregular domain, and the Cox model that selects regions with them."""

from ._cox import TriangulationGroupLassoCox
from ._transformer import BernsteinTransformer

__all__ = ["BernsteinTransformer", "TriangulationGroupLassoCox"]
