"""Change between visits."""

from ._features import DeltaFeatures
from ._visits import pivot_visits

__all__ = ["DeltaFeatures", "pivot_visits"]
