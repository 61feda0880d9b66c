import numpy as np

from skradiomics.survival import GroupLassoCox, HorizonClassifier
from tests.estimators import Case, SurvivalModel


class AroundTheHorizon(SurvivalModel):
    """Puts the lowest times before a horizon of 1.5, and the others after it."""

    @staticmethod
    def _survival(y):
        target = SurvivalModel._survival(y)
        if target is not None and len(target):
            target["time"] -= np.min(target["time"], where=np.isfinite(target["time"]), initial=9e9)
            target["time"] += 1
            target["event"] = True
        return target


CASES = {
    GroupLassoCox: Case({"cv": 2}, adapter=SurvivalModel),
    HorizonClassifier: Case({"horizon": 1.5}, adapter=AroundTheHorizon),
}
