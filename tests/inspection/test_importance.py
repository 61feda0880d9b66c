import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sksurv.svm import FastSurvivalSVM

from skradiomics import DeltaFeatures, RadiomicsExtractor, TriangulationGroupLassoCox
from skradiomics.datasets import make_lesions, make_roi_survival
from skradiomics.feature_selection import RobustnessFilter
from skradiomics.inspection import describe_model, feature_importance
from skradiomics.inspection._importance import _donors
from skradiomics.preprocessing import Resample
from skradiomics.quantlets import QuantletClassifier
from skradiomics.survival import GroupLassoCox, HorizonClassifier

from .cohorts import NUMBERS, cohort

X, Y = cohort()
S, LR, P = StandardScaler, LogisticRegression, make_pipeline


@pytest.mark.parametrize(
    ("last", "outcome", "theirs", "metric"),
    [
        (LR(), "two", "roc_auc", "AUC"),
        (LR(), "three", "roc_auc_ovr", "AUC"),
        (Ridge(), "number", "r2", "r2"),
        (GroupLassoCox(alpha=0.01), "survival", None, "concordance"),
        (
            # Its default tolerance is so near to rounding that the line search can fail and warn.
            FastSurvivalSVM(rank_ratio=0, fit_intercept=True, tol=1e-4, random_state=0),
            "survival",
            None,
            "concordance",
        ),
        (HorizonClassifier(horizon=400), "survival", None, "AUC at 400"),
    ],
)
def test_agrees_with_scikit_learn_on_a_table(last, outcome, theirs, metric):
    model, y = P(S(), last).fit(X[NUMBERS], Y[outcome]), Y[outcome]
    ours = feature_importance(model, X[NUMBERS], y, n_repeats=60)
    other = permutation_importance(
        model, X[NUMBERS], y, scoring=theirs, n_repeats=15, random_state=0
    )
    ours = ours.loc[NUMBERS]
    error = 4 * ours["std"] * np.sqrt(1 / 15 + 1 / 60)
    assert (np.abs(ours["importance"] - other.importances_mean) <= error).all()
    assert ours.attrs["metric"] == metric


def test_correlated_features_go_together_and_unused_ones_are_left_out():
    table = X.assign(diameter=X["morph_volume"] ** (1 / 3))
    columns = [("n", S(), ["morph_volume", "diameter", "age"]), ("t", OneHotEncoder(), ["stage"])]
    model = P(ColumnTransformer(columns), LR()).fit(table, Y["two"])
    found = feature_importance(model, table, Y["two"])
    assert set(found["features"]) == {("morph_volume", "diameter"), ("age",), ("stage",)}
    assert found.index[0] == "morph_volume"
    pd.testing.assert_frame_equal(found, feature_importance(model, table, Y["two"]))
    assert (
        len(feature_importance(model, table, Y["two"], correlation=None, scoring="accuracy")) == 4
    )


def test_a_feature_that_a_step_uses_only_sometimes_is_found():
    def choose(x):
        return np.where(x["age"].between(55.1, 69.9), x["pet__stat_mean"], 7 + 1e-9 * x["age"])[
            :, None
        ]

    table = X[NUMBERS]
    model = P(FunctionTransformer(choose), LR()).fit(table, Y["two"])
    assert feature_importance(model, table, Y["two"]).index[0] == "pet__stat_mean"


def test_a_patient_s_rows_come_from_one_other_patient():
    patients = np.random.default_rng(0).integers(20, size=70)
    donors = _donors(patients, 50, np.random.RandomState(0))
    assert all(pd.Series(patients[row]).groupby(patients).nunique().max() == 1 for row in donors)
    assert set(donors.ravel()) == set(range(70))


def test_copies_of_each_patient_change_nothing():
    model, rows = P(S(), LR()).fit(X[NUMBERS], Y["two"]), np.repeat(np.arange(len(X)), 3)
    once = feature_importance(model, X[NUMBERS], Y["two"], n_repeats=100)
    thrice = feature_importance(model, X[NUMBERS].iloc[rows], Y["two"][rows], n_repeats=100)
    assert_allclose(thrice["std"].iloc[:2], once["std"].iloc[:2], rtol=0.25)


@pytest.fixture(scope="module")
def lesions():
    regions, y = make_lesions(24, random_state=0)
    return pd.DataFrame(
        {"ct": list(np.ravel(regions)), "age": X["age"][:24] + 9 * np.asarray(y)}
    ), y


def branch(family):
    return P(RadiomicsExtractor(families=[family]), S(), SelectKBest(k=2))


def test_regions_are_measured_once_and_shuffled_as_their_table_is(lesions, monkeypatch):
    table, y = lesions
    image = P(Resample(2), branch("stat"))
    columns = ColumnTransformer([("ct", image, ["ct"]), ("rest", S(), ["age"])])
    model = P(columns, LR()).fit(table, y).set_params(columntransformer__n_jobs=2)
    extractor = model[0]["ct"][1][0]
    features = extractor.transform(model[0]["ct"][0].transform(table[["ct"]])).add_prefix("ct__")
    features = features.join(table["age"])
    flat = [("ct", P(S(), SelectKBest(k=2)), list(features)[:-1]), ("rest", S(), ["age"])]
    expected = feature_importance(P(ColumnTransformer(flat), LR()).fit(features, y), features, y)
    calls, transform = [], extractor.transform
    monkeypatch.setattr(extractor, "transform", lambda X: calls.append(1) or transform(X))
    found = feature_importance(model, table, y)
    assert len(calls) == 1
    pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index())


@pytest.mark.parametrize(
    "kind", ["list", "union", "vote", "quantlets", "robust", "shared", "delta"]
)
def test_models_on_regions(lesions, kind):
    table, y = lesions
    given = list(table["ct"]) if kind in ("list", "union") else table[["ct"]]
    if kind == "list":
        model = P(branch("stat"), RandomForestClassifier(5, random_state=0))
    elif kind == "union":
        model = P(make_union(branch("stat"), branch("loc")), LR())
    elif kind == "vote":
        members = [(name, P(branch(name), LR())) for name in ("stat", "loc")]
        model = VotingClassifier(members, voting="soft")
    elif kind == "robust":
        model = P(RobustnessFilter(RadiomicsExtractor(["stat"]), n_repeats=2), S(), LR())
    elif kind == "quantlets":
        model, given = QuantletClassifier(C=5), table
    else:
        given = pd.DataFrame({"pre": table["ct"], "post": np.roll(table["ct"], 1)})
        extractor = RadiomicsExtractor(families=["loc"])
        model = P(extractor, DeltaFeatures(kind="absolute"), S(), LR())
        if kind == "shared":
            frozen = FrozenEstimator(extractor.fit(list(table["ct"])))
            model = P(ColumnTransformer([(name, frozen, name) for name in given]), S(), LR())
    found = feature_importance(model.fit(given, y), given, y, n_repeats=3, groups=range(24))
    assert found.attrs["score"] == pytest.approx(roc_auc_score(y, model.predict_proba(given)[:, 1]))
    assert set(found["features"].sum()) == set(describe_model(model)["feature"])
    assert found["importance"].iloc[0] > 0


def test_images_of_a_triangulated_model():
    images, y = make_roi_survival(80, n_triangles=10, random_state=0)
    model = TriangulationGroupLassoCox(n_triangles=10, alpha="aic").fit(images, y)
    found = feature_importance(model, images, y, n_repeats=2)
    assert found.attrs["score"] == pytest.approx(model.score(images, y))
    assert found["importance"].iloc[0] > 0


def test_labels_that_the_model_does_not_know_are_refused():
    model = P(S(), LR()).fit(X[NUMBERS].to_numpy(), Y["two"])
    assert feature_importance(model, X[NUMBERS].to_numpy(), Y["two"]).index[0] in ("x0", "x1")
    with pytest.raises(ValueError, match="knows the classes"):
        feature_importance(model, X[NUMBERS].to_numpy(), Y["two"] == "benign")
