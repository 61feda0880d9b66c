"""Selectors of a table's columns, for class labels and for survival targets."""

from ._boruta import BorutaSelector
from ._cfs import CFSSelector
from ._correlation import CorrelationFilter
from ._importance import ImportanceSelector, olden_importance
from ._robustness import RobustnessFilter, intraclass_correlation
from ._stepwise import StepwiseSelector
from ._univariate import UnivariateCoxSelector

__all__ = [
    "BorutaSelector",
    "CFSSelector",
    "CorrelationFilter",
    "ImportanceSelector",
    "RobustnessFilter",
    "StepwiseSelector",
    "UnivariateCoxSelector",
    "intraclass_correlation",
    "olden_importance",
]
