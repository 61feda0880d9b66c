"""Splitters and scorers."""

from ._scorers import concordance_scorer, horizon_auc_scorer, integrated_auc_scorer
from ._survival_split import StratifiedSurvivalKFold

__all__ = [
    "StratifiedSurvivalKFold",
    "concordance_scorer",
    "horizon_auc_scorer",
    "integrated_auc_scorer",
]
