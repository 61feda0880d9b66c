from skradiomics import DeltaFeatures
from tests.estimators import Case

CASES = {
    DeltaFeatures: Case(
        {"n_timepoints": 2, "unpaired": "passthrough"},
        expected_failures={
            "check_dataframe_column_names_consistency": "Columns pair by name, in any order."
        },
    )
}
