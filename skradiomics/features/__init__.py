"""The standard radiomics features, as defined by the Image Biomarker Standardisation Initiative."""

from ._catalogue import describe_features
from ._extractor import RadiomicsExtractor

__all__ = ["RadiomicsExtractor", "describe_features"]
