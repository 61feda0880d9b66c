import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skradiomics.datasets import make_dce


def test_another_protocol_scans_the_same_patients():
    X, y, truth = make_dce(2, noise=0, random_state=0)
    other, same_y, same_truth = make_dce(2, interval=6, scale=50, noise=0, random_state=0)
    assert y.equals(same_y)
    assert_array_equal(truth["onset"], same_truth["onset"])
    for fine, coarse in zip(X["region"], other["region"], strict=True):
        assert_allclose(coarse.intensities(), 50 * fine.intensities()[:, ::2], rtol=1e-6)


def test_the_truth_describes_the_scans():
    _, y, truth = make_dce(12, interval=1, noise=0, random_state=0)
    for patient in truth.itertuples():
        curve = patient.artery.intensities().mean(axis=0)
        enhancement = curve / curve[0] - 1
        assert enhancement.max() == pytest.approx(patient.peak, rel=0.01)
        assert (enhancement > patient.peak / 10).argmax() == pytest.approx(patient.onset, abs=1.1)
    low = np.array([(region.intensities() < 0.076).mean() for region in truth["blood_volume"]])
    assert 0.05 < low[y == 0].mean() < low[y == 1].mean() - 0.1 < 0.6


@pytest.mark.parametrize("name", ["n_samples", "interval", "scale", "noise"])
def test_bad_parameters(name):
    with pytest.raises(ValueError, match=name):
        make_dce(**{name: -1})
