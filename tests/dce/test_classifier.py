import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.svm import SVC

from skradiomics.dce import VoxelClassifier


def voxels(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    chance = expit(4 * (X[:, 0] + np.sin(2 * X[:, 1]) - 0.5))
    return X, rng.random(n) < chance, chance


@pytest.mark.parametrize("max_exact", [5000, 0])
def test_it_matches_the_exact_machine_and_is_calibrated(max_exact):
    (X, y, _), (new, labels, chance) = voxels(1500, 0), voxels(5000, 1)
    model, peer = VoxelClassifier(max_exact=max_exact).fit(X, y), SVC(C=200, gamma=0.2).fit(X, y)
    assert model.exact_ == bool(max_exact)
    assert model.score(new, labels) == pytest.approx(peer.score(new, labels), abs=0.01)
    assert (model.predict(new) == peer.predict(new)).mean() > 0.98
    assert abs(model.predict_proba(new)[:, 1] - chance).mean() < 0.06


def test_many_voxels_come_close_to_the_best_possible():
    (X, y, _), (new, _, chance) = voxels(40_000, 0), voxels(5000, 1)
    model = VoxelClassifier(n_components=100).fit(X, y)
    assert (model.predict(new) == (chance > 0.5)).mean() > 0.98


def test_calibration_on_other_patients_exposes_what_does_not_carry_over():
    patients = np.arange(24).repeat(20)
    rng = np.random.default_rng(0)
    X = 20 * rng.normal(size=(24, 3))[patients] + 0.1 * rng.normal(size=(480, 3))
    y = patients % 2
    by_voxel, by_patient = VoxelClassifier().fit(X, y), VoxelClassifier().fit(X, y, patients)
    assert by_voxel.predict_proba(X)[y == 1, 1].min() > 0.95
    assert not np.allclose(by_patient.predict_proba(X), by_voxel.predict_proba(X), atol=0.05)
    by_index = VoxelClassifier().fit(pd.DataFrame(X, patients), y)
    assert_array_equal(by_index.predict_proba(X), by_patient.predict_proba(X))


def test_one_patient_or_one_with_all_of_a_class():
    X, y, _ = voxels(200, 0)
    for groups in (np.zeros(200), y):
        assert VoxelClassifier().fit(X, y, groups).score(X, y) > 0.8
    with pytest.raises(ValueError, match="only one class"):
        VoxelClassifier().fit(X, np.zeros(200))
