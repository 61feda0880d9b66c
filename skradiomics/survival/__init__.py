"""One Cox likelihood, and the models that are built on it."""

from ._folds import survival_folds
from ._group_lasso import GroupLassoCox
from ._likelihood import CoxLikelihood
from ._target import check_survival_target

__all__ = ["CoxLikelihood", "GroupLassoCox", "check_survival_target", "survival_folds"]
