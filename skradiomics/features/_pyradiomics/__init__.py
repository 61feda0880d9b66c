"""PyRadiomics' names, settings and definitions. Every difference from IBSI lives in this folder."""

from ._extractor import PyRadiomicsExtractor

__all__ = ["PyRadiomicsExtractor"]
