"""Selectors of a table's columns, for class labels and for survival targets."""

from ._boruta import BorutaSelector
from ._cfs import CFSSelector
from ._correlation import CorrelationFilter
from ._importance import ImportanceSelector, olden_importance
from ._stepwise import StepwiseSelector
from ._univariate import UnivariateCoxSelector

__all__ = [
    "BorutaSelector",
    "CFSSelector",
    "CorrelationFilter",
    "ImportanceSelector",
    "StepwiseSelector",
    "UnivariateCoxSelector",
    "olden_importance",
]
