"""One Cox likelihood, and the models that are built on it."""

from ._best_subset import BestSubsetCox
from ._cutpoint import optimal_cutpoint
from ._folds import split_rows as split_rows
from ._folds import survival_folds
from ._group_lasso import GroupLassoCox
from ._horizon import HorizonClassifier
from ._inference import cox_summary, likelihood_ratio_test
from ._likelihood import CoxLikelihood
from ._metrics import check_times as check_times
from ._metrics import concordance_score, horizon_auc_score, integrated_auc_score, status_at
from ._newton import CoxFitter as CoxFitter
from ._newton import independent_rows as independent_rows
from ._table import find_columns as find_columns
from ._table import patients_of as patients_of
from ._table import refuse_gaps as refuse_gaps
from ._target import check_survival_target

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
