import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neuroCombat import neuroCombat
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skradiomics import RadiomicsExtractor
from skradiomics.datasets import make_lesions
from skradiomics.harmonization import ComBat

FEATURES = list("uvwxyz")


def cohort(n=300, seed=0):
    """Site b is older, and its features are shifted and twice as noisy. Age adds 0.1 a year."""
    rng = np.random.default_rng(seed)
    b = np.arange(n) % 2
    age = rng.normal(50 + 10 * b, 10)
    values = 0.1 * age[:, None] + b[:, None] * (3 + rng.normal(size=6))
    values += rng.normal(size=(n, 6)) * (1 + b[:, None])
    return pd.DataFrame(values, columns=FEATURES).assign(site=np.where(b, "b", "a"), age=age)


@pytest.fixture(scope="module")
def lungs(data):
    table = pd.read_csv(data / "nsclc_multicentre/features.csv.gz").copy()
    return table, table.filter(regex="^(original|squareroot|log)")


@pytest.mark.parametrize(
    ("covariates", "reference"), [([], None), (["pixel_mm", "surv2yr"], None), ([], "Maastro")]
)
def test_it_agrees_with_neurocombat(lungs, covariates, reference, monkeypatch):
    monkeypatch.setitem(vars(np), "int", int)  # neuroCombat still uses this alias
    table, features = lungs
    features = features.loc[:, features.std() > 0]
    known = table[["cohort", *covariates]]
    options = {"categorical_cols": covariates[1:], "continuous_cols": covariates[:1]}
    with warnings.catch_warnings(action="ignore"):
        expected = neuroCombat(features.T, known, "cohort", ref_batch=reference, **options)[
            "data"
        ].T
    X = features.join(known.astype(dict.fromkeys(covariates[1:], "category")))
    found = ComBat("cohort", covariates=covariates, reference=reference).fit_transform(X)
    assert (abs(found[features.columns] - expected) / features.std()).max(axis=None) < 1e-4


def test_the_cohort_becomes_hard_to_recognise(lungs):
    table, features = lungs
    steps = StandardScaler(), LogisticRegression(C=0.01, max_iter=1000)
    options = {"cv": StratifiedKFold(shuffle=True, random_state=0), "scoring": "balanced_accuracy"}
    before = cross_val_score(make_pipeline(*steps), features, table["cohort"], **options)
    X = features.assign(site=table["cohort"])
    after = cross_val_score(make_pipeline(ComBat(), *steps), X, table["cohort"], **options)
    assert before.mean() == pytest.approx(0.38, abs=0.02)
    assert after.mean() < 0.22


def test_site_effects_go_and_a_covariates_stay_in_new_patients():
    both = cohort(4000)
    found = ComBat(covariates="age").fit(both[:2000]).transform(both[2000:])
    assert list(found) == [*FEATURES, "age"]
    rest = found[FEATURES].sub(0.1 * found["age"], axis=0).groupby(both["site"])
    assert_allclose(*rest.mean().to_numpy(), atol=0.3)
    assert_allclose(*rest.std().to_numpy(), rtol=0.12)


@given(gain=st.floats(1e-6, 1e6), shift=st.floats(-100, 100))
def test_units_do_not_matter(gain, shift):
    X = cohort(40)
    expected = ComBat(covariates="age").fit_transform(X)["u"]
    found = ComBat(covariates="age").fit_transform(X.assign(u=(X["u"] + shift) * gain))["u"]
    assert_allclose(found / gain - shift, expected, atol=1e-7)


def test_the_reference_site_is_untouched():
    X = cohort()
    found = ComBat(reference="a").fit_transform(X)
    assert_frame_equal(found[::2], X.drop(columns="site")[::2], check_exact=True)


def test_an_unseen_site_is_refused_by_name_or_left_as_it_is():
    new = cohort(4).assign(site=["a", "Oslo", "b", "Oslo"])
    with pytest.raises(ValueError, match="sites 'Oslo'"):
        ComBat().fit(cohort()).transform(new)
    found = ComBat(unseen="passthrough").fit(cohort()).transform(new)
    assert (found["u"] == new["u"]).tolist() == [False, True, False, True]


def test_awkward_tables():
    X = cohort(7).assign(site=list("aaabbbc"), flat=0.1, marker=[1, 1, 1, 2, 2, 2, 5])
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(7, 50))).add_prefix("n")
    found = ComBat().fit_transform(X.join(wide).assign(twin=X["u"]))
    assert np.isfinite(found).all(axis=None)
    assert (found["flat"] == 0.1).all()
    assert_allclose(found["marker"], 2)
    assert_allclose(found["twin"], found["u"])
    one_site = X.assign(site="a")
    assert_allclose(ComBat().fit_transform(one_site), one_site.drop(columns="site"))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 3)), {}, "set_output"),
        (cohort(), {"site": "centre"}, "0 columns named 'centre'"),
        (cohort().assign(sex="F"), {}, "columns sex hold something else"),
        (cohort().assign(u=np.nan), {}, "u"),
        (cohort(2).assign(site=["a", None]), {}, "Cases 1 have no site"),
        (cohort(4).assign(coil=list("xyxy")), {"covariates": "coil"}, "confounded"),
        (cohort(), {"reference": "c"}, "not among"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        ComBat(**options).fit(X)


def test_after_an_image_transformer():
    X, y = make_lesions(40, signal="size", random_state=0)
    X["site"] = np.arange(40) % 2
    columns = make_column_transformer(
        (RadiomicsExtractor(["morph"]), ["region"]), remainder="passthrough"
    )
    model = make_pipeline(columns, ComBat(), StandardScaler(), LogisticRegression())
    model.set_output(transform="pandas")
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").mean() > 0.8
