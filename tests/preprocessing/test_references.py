import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skradiomics import Region
from skradiomics.preprocessing import Normalize, Ring, Surround, ThresholdSegment
from tests.helpers import apply

IMAGE = np.random.default_rng(0).uniform(1, 9, (24, 12, 12))
LABELS = np.zeros(IMAGE.shape)
LABELS[4:8, 4:8, 4:8], LABELS[16:20, 4:8, 4:8] = 1, 2
LESION, MUSCLE = (Region(IMAGE, LABELS, label=label) for label in (1, 2))
RATIO = Normalize("ratio", reference="muscle")


@pytest.mark.parametrize("step", [Ring(0, 2), Surround(), ThresholdSegment(0.8)], ids=repr)
def test_a_reference_keeps_its_contour_when_the_lesions_is_redrawn(step):
    X = pd.DataFrame({"lesion": [LESION], "muscle": [MUSCLE]})
    found = make_pipeline(Normalize("ratio"), step, RATIO).fit_transform(X)["lesion"][0]
    assert_allclose(
        found.intensities(), apply(step, LESION).intensities() / IMAGE[LABELS == 2].mean()
    )


def test_a_reference_can_be_redrawn_on_purpose():
    core = apply(Ring(None, -1), MUSCLE)
    found = RATIO.fit_transform(pd.DataFrame({"lesion": [LESION], "muscle": [core]}))["lesion"][0]
    assert_allclose(found.intensities(), IMAGE[LABELS == 1] / IMAGE[17:19, 5:7, 5:7].mean())
