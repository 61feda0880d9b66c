import numpy as np
import pandas as pd

from skradiomics import Region, TriangulationGroupLassoCox
from skradiomics.datasets import make_roi_survival
from skradiomics.triangulation import AlignBreast, BernsteinTransformer
from tests.estimators import Case
from tests.triangulation.test_align import mammogram


def images():
    X, y = make_roi_survival(60, n_triangles=10, random_state=0)
    return pd.DataFrame({"image": list(map(Region, X))}), y


def images_and_age():
    X, y = images()
    return X.assign(age=np.arange(len(X)) % 7), y


def mammograms():
    left, right = (
        [Region(mammogram(height, depth)[0]) for height in range(50, 70, 5)] for depth in (50, 60)
    )
    return pd.DataFrame({"left": left, "right": right}), None


CASES = {
    AlignBreast: Case({"size": 32}, mammograms),
    BernsteinTransformer: Case({"n_triangles": 10}, images),
    TriangulationGroupLassoCox: Case({"n_triangles": 10, "cv": 3}, images_and_age),
}
