"""A region's whole distribution of intensities as a predictor."""

from ._classifier import QuantletClassifier
from ._enhancement import EnhancementPatternMap
from ._transformers import QuantileFeatures, QuantletTransformer

__all__ = ["EnhancementPatternMap", "QuantileFeatures", "QuantletClassifier", "QuantletTransformer"]
