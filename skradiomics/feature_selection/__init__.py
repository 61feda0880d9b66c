"""Selectors of a table's columns, for class labels and for survival targets."""

from ._importance import ImportanceSelector, olden_importance
from ._univariate import UnivariateCoxSelector

__all__ = ["ImportanceSelector", "UnivariateCoxSelector", "olden_importance"]
