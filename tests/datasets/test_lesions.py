import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

from skradiomics import read_cohort
from skradiomics.datasets import make_lesions


def test_files_hold_the_same_cohort_and_are_not_overwritten(tmp_path):
    X, y = make_lesions(3, spacing=(2, 2, 4), random_state=1)
    make_lesions(3, spacing=(2, 2, 4), folder=tmp_path, random_state=1)
    cohort = read_cohort(tmp_path / "cohort.csv")
    assert cohort["outcome"].to_dict() == y.to_dict()
    for region, saved in zip(X["region"], cohort["region"], strict=True):
        assert_array_equal(saved.intensities(), region.intensities())
        assert saved.volume == region.volume
    with pytest.raises(FileExistsError):
        make_lesions(3, folder=tmp_path)


@pytest.mark.parametrize(
    ("signal", "differs", "same"),
    [
        ("necrosis", lambda v: -v.max() / v.min(), [len]),
        ("distribution", stats.skew, [len, np.mean, np.var]),
        ("size", len, [np.mean]),
    ],
)
def test_classes_differ_only_as_stated(signal, differs, same):
    X, y = make_lesions(200, signal=signal, random_state=0)
    samples = [region.intensities() for region in X["region"]]
    assert roc_auc_score(y, list(map(differs, samples))) > 0.7
    for statistic in same:
        assert roc_auc_score(y, list(map(statistic, samples))) == pytest.approx(0.5, abs=0.1)
