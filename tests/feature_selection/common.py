from skradiomics.feature_selection import ImportanceSelector, UnivariateCoxSelector
from tests.estimators import Case, SurvivalTarget

CASES = {
    ImportanceSelector: [
        Case({"n_estimators": 5}),
        Case({"method": "ablation", "n_estimators": 1}),
        Case({"method": "l1"}),
    ],
    UnivariateCoxSelector: Case(adapter=SurvivalTarget),
}
