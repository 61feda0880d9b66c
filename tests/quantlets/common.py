import numpy as np

from skradiomics import Region
from skradiomics.quantlets import EnhancementPatternMap
from tests.estimators import Case, lesions


def phases():
    X, y = lesions()
    scans = X["region"].map(
        lambda region: (region.image[..., None] ** np.r_[0, 1, 0.8, 0.5], region.mask)
    )
    X["region"] = [Region(image, mask) for image, mask in scans]
    return X.assign(normal=[Region(image, ~mask) for image, mask in scans]), y


CASES = {EnhancementPatternMap: [Case(data=phases), Case({"curve": "cohort"}, phases)]}
