import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skradiomics.survival import survival_folds


@given(st.integers(0, 10**6), st.integers(2, 10), st.integers(10, 60))
def test_folds_share_events_and_rows_evenly(seed, n_splits, n_events):
    event = np.random.default_rng(seed).permutation(83) < n_events
    folds = survival_folds(event, n_splits, random_state=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(83))
    assert all(sorted([*train, *test]) == list(range(83)) for train, test in folds)
    assert np.ptp([event[test].sum() for _, test in folds]) <= 1
    assert np.ptp([len(test) for _, test in folds]) <= 1


@given(st.integers(0, 10**6))
def test_a_patient_stays_in_one_fold_and_each_fold_has_an_event(seed):
    patient = np.random.default_rng(seed).permutation(np.repeat(range(20), np.arange(20) % 4 + 1))
    event = patient < 5
    for train, test in survival_folds(event, 5, groups=patient.astype(str), random_state=seed):
        assert not set(patient[train]) & set(patient[test])
        assert event[test].any()


def test_the_seed_decides_the_folds():
    a, b, c = (survival_folds(np.ones(40), 2, random_state=s)[0][1].tolist() for s in (0, 0, 1))
    assert a == b != c


def test_impossible_folds_are_refused():
    with pytest.raises(ValueError, match="there are 2"):
        survival_folds([1, 1, 1, 0], 3, groups=[0, 0, 1, 2])
    with pytest.raises(ValueError, match="1 missing"):
        survival_folds([1, 1, 1], 2, groups=["a", None, "b"])
