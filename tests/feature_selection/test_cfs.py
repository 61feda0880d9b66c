from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import normalized_mutual_info_score

from skradiomics.feature_selection import CFSSelector
from skradiomics.feature_selection._uncertainty import discretize


def test_iris_gives_its_well_known_bins_and_the_petals():
    X, y = load_iris(return_X_y=True)
    cuts = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]
    expected = [np.digitize(column, cut) for column, cut in zip(X.T, cuts, strict=True)]
    np.testing.assert_array_equal(discretize(X, y), expected)
    selector = CFSSelector().fit(X, y)
    assert selector.get_support(indices=True).tolist() == [2, 3]
    length, width, between = (
        normalized_mutual_info_score(*pair) for pair in combinations([y, *expected[2:]], 2)
    )
    assert selector.merit_ == pytest.approx((length + width) / np.sqrt(2 + 2 * between))


@pytest.mark.parametrize("seed", range(3))
def test_the_searches_find_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(600, 3))
    X = hidden @ rng.uniform(-0.3, 1, (3, 8)) + 0.5 * rng.normal(size=(600, 8))
    y = (hidden.sum(axis=1) > 0).astype(np.intp)
    codes = [*discretize(X, y), y]
    r = np.array([[normalized_mutual_info_score(a, b) for a in codes] for b in codes])
    merit, subset = max(
        (r[-1, list(s)].sum() / np.sqrt(r[np.ix_(s, s)].sum()), s)
        for k in range(1, 9)
        for s in combinations(range(8), k)
    )
    for search in ("best_first", "genetic"):
        selector = CFSSelector(search, locally_predictive=False).fit(X, y)
        assert tuple(selector.get_support(indices=True)) == subset
        assert selector.merit_ == pytest.approx(merit)
    np.testing.assert_allclose(selector.relevances_, r[-1, :-1], atol=1e-12)


def test_best_first_backs_out_of_the_greedy_choice():
    rng = np.random.default_rng(0)
    parts = rng.integers(2, size=(4000, 2))
    y = 2 * parts[:, 0] + parts[:, 1]
    X = np.column_stack([np.where(rng.random(4000) < 0.11, rng.integers(4, size=4000), y), parts])
    greedy, best = (
        CFSSelector(search, locally_predictive=False).fit(X, y)
        for search in ("greedy", "best_first")
    )
    assert greedy.support_[0]
    assert best.support_.tolist() == [False, True, True]
    assert best.merit_ > greedy.merit_


def test_a_weak_independent_column_is_locally_predictive():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    y = 4 * X[:, 0] + X[:, 1] > 0
    assert CFSSelector(locally_predictive=False).fit(X, y).get_support(True).tolist() == [0]
    assert CFSSelector().fit(X, y).get_support(True).tolist() == [0, 1]
