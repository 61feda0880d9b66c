"""scikit-learn's own checks, for every public estimator that takes a table."""

import pytest
from sklearn.utils import estimator_checks

from tests.estimators import ON_TABLES

ESTIMATORS = [estimator for estimator, _ in ON_TABLES]
EXPECTED = {repr(estimator): case.expected_failures for estimator, case in ON_TABLES}


@estimator_checks.parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=lambda estimator: EXPECTED[repr(estimator)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
    ],
)
def test_checks_that_scikit_learn_runs_only_on_its_own_estimators(estimator, name, request):
    if reason := EXPECTED[repr(estimator)].get(name):
        request.applymarker(pytest.mark.xfail(reason=reason))
    if hasattr(estimator, "transform") or name == "check_dataframe_column_names_consistency":
        getattr(estimator_checks, name)(type(estimator).__name__, estimator)
    else:
        assert not hasattr(estimator, "get_feature_names_out")
