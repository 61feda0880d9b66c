from skradiomics.survival import BestSubsetCox, GroupLassoCox, HorizonClassifier
from tests.estimators import Case, SurvivalModel


class AroundTheHorizon(SurvivalModel):
    """Puts the earliest times before a horizon of 1.5, and the others after it."""

    @staticmethod
    def _survival(y):
        target = SurvivalModel._survival(y)
        if target is not None and len(target):
            finite = abs(target["time"]) < float("inf")
            target["time"][finite] = 1 + (target["time"] > target["time"].min())[finite]
            target["event"] = True
        return target


NO_CLASSIFIER_TAGS = "The check reads the classifier tags of anything that has predict_proba."

CASES = {
    BestSubsetCox: Case({"max_features": 2}, adapter=SurvivalModel),
    GroupLassoCox: Case({"cv": 2}, adapter=SurvivalModel),
    HorizonClassifier: Case(
        {"horizon": 1.5},
        adapter=AroundTheHorizon,
        expected_failures={
            "check_estimator_sparse_array": NO_CLASSIFIER_TAGS,
            "check_estimator_sparse_matrix": NO_CLASSIFIER_TAGS,
        },
    ),
}
