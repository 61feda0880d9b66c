"""One Cox likelihood, and the models that are built on it."""

from .._utils.target import check_survival_target, status_at
from ._base import BaseCox as BaseCox
from ._best_subset import BestSubsetCox
from ._cutpoint import optimal_cutpoint
from ._folds import survival_folds
from ._group_lasso import GroupLassoCox
from ._horizon import HorizonClassifier
from ._inference import cox_summary, likelihood_ratio_test
from ._likelihood import CoxLikelihood
from ._metrics import check_times as check_times
from ._metrics import concordance_score, horizon_auc_score, integrated_auc_score
from ._metrics import fold_concordance as fold_concordance
from ._metrics import fold_horizon_auc as fold_horizon_auc
from ._metrics import fold_integrated_auc as fold_integrated_auc
from ._newton import CoxFitter as CoxFitter
from ._newton import independent_rows as independent_rows
from ._newton import warn_of_separation as warn_of_separation
from ._table import Coding as Coding
from ._table import as_table as as_table

__all__ = [
    "BestSubsetCox",
    "CoxLikelihood",
    "GroupLassoCox",
    "HorizonClassifier",
    "check_survival_target",
    "concordance_score",
    "cox_summary",
    "horizon_auc_score",
    "integrated_auc_score",
    "likelihood_ratio_test",
    "optimal_cutpoint",
    "status_at",
    "survival_folds",
]
