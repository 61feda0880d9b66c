from skradiomics.feature_selection import (
    BorutaSelector,
    CFSSelector,
    ImportanceSelector,
    UnivariateCoxSelector,
)
from tests.estimators import Case, SurvivalTarget

CASES = {
    BorutaSelector: Case({"n_estimators": 3, "max_iter": 2}),
    CFSSelector: [Case(), Case({"search": "genetic", "n_generations": 3})],
    ImportanceSelector: [
        Case({"n_estimators": 5}),
        Case({"method": "ablation", "n_estimators": 1}),
        Case({"method": "l1"}),
    ],
    UnivariateCoxSelector: Case(adapter=SurvivalTarget),
}
