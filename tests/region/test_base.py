import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from skradiomics import Region
from skradiomics.preprocessing import Resample
from skradiomics.region import FailedCaseWarning
from tests.helpers import Mean, phantom

IMAGE, MASK = phantom()


def flat(*levels):
    return [Region(np.full((2, 2), float(level))) for level in levels]


class Centred(Mean):
    """Learns the training cases' mean, to show which columns share a fitted state."""

    def learn(self, cases, y):
        self.centre_ = np.mean([measured["mean"] for measured in cases.measure()])

    def name_features(self):
        return ["centred"]

    def tabulate(self, measurements, cases):
        return [[measured["mean"] - self.centre_] for measured in measurements]


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        pd.DataFrame,
        lambda regions: np.array(regions)[:, None],
        lambda regions: [(region.image, region.mask) for region in regions],
        lambda regions: pd.Series([(region.image, region.mask) for region in regions]),
    ],
)
def test_forms_of_x(form):
    table = Mean().fit_transform(form([Region(IMAGE + i, MASK) for i in range(3)]))
    expected = {"mean": IMAGE[MASK > 0].mean() + np.arange(3), "count": float(MASK.sum())}
    assert_frame_equal(table, pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (Region(IMAGE), r"pass \[Region"),
        ([], "at least one"),
        (np.ones((5, 3)), "Wrap each image"),
        (["a.nii", "b.nii"], "read_cohort"),
        ([Region(IMAGE), "b.nii"], "Case 1 has a str"),
        (pd.DataFrame({"ct": flat(1), "age": 60}), r"age.*ColumnTransformer.*\['ct'\]"),
    ],
)
def test_bad_x(X, message):
    with pytest.raises(ValueError, match=message):
        Mean().fit(X)


def test_columns_must_be_those_of_the_fit():
    X = pd.DataFrame({"a": flat(1), "b": flat(2)})
    with pytest.raises(ValueError, match=r"fitted on \['a', 'b'\]"):
        Mean().fit(X).transform(X[["b", "a"]])


def test_visits_share_a_state_within_their_sequence():
    X = pd.DataFrame({"pre": flat(1, 3), "post": flat(5, 7)})
    assert Centred().fit_transform(X).to_dict("list") == {
        "pre__centred": [-3, -1],
        "post__centred": [1, 3],
    }
    X = pd.DataFrame({"pre__t1": flat(1), "pre__t2": flat(10), "post__t1": flat(3)})
    fitted = Centred().fit(X)
    assert fitted.transform(X).iloc[0].to_dict() == {
        "pre__t1__centred": -1,
        "pre__t2__centred": 0,
        "post__t1__centred": 1,
    }
    assert fitted.estimators_["t2"].centre_ == 10


def test_a_missed_visit_is_nan_for_that_visit_alone():
    X = pd.DataFrame({"pre": flat(1, 2), "post": [*flat(3), np.nan]})
    model = make_pipeline(Resample(1), Mean()).fit(X)
    assert_array_equal(model.transform(X), [[1, 4, 3, 4], [2, 4, np.nan, np.nan]])
    assert_array_equal(model.transform(X[1:]), [[2, 4, np.nan, np.nan]])


def test_a_patient_without_one_modality_is_nan_in_that_branch():
    X = pd.DataFrame({"ct": flat(1, 2), "mr": [*flat(3), None]})
    branches = [(name, make_pipeline(Resample(1), Mean()), [name]) for name in X]
    model = ColumnTransformer(branches).fit(X)
    assert_array_equal(model.transform(X), [[1, 4, 3, 4], [2, 4, np.nan, np.nan]])
    assert_array_equal(model.transform(X[1:]), [[2, 4, np.nan, np.nan]])


def test_other_columns_pass_through_preprocessing_with_their_types():
    X = pd.DataFrame({"age": [60, 70], "ct": flat(1, 2), "site": pd.Categorical(["a", "b"])})
    X.index = ["P", "P"]
    assert_frame_equal(Resample().fit_transform(X).drop(columns="ct"), X.drop(columns="ct"))
    columns = ColumnTransformer([("ct", Mean(), ["ct"])], remainder="passthrough")
    table = make_pipeline(Resample(), columns).set_output(transform="pandas").fit_transform(X)
    assert list(table) == ["ct__mean", "ct__count", "remainder__age", "remainder__site"]


BAD = pd.Series(
    [Region(IMAGE, MASK * 0), Region(IMAGE, MASK), Region("lost.nii")], ["P1", "P2", "P3"]
)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_bad_case_is_refused_with_its_id(n_jobs):
    extractor = Mean(n_jobs=n_jobs).fit(BAD[1:2])
    with pytest.raises(ValueError, match="Case 'P1': The mask is empty"):
        extractor.transform(BAD[:2])
    with pytest.raises(FileNotFoundError, match=r"Case 'P3'.*lost\.nii"):
        extractor.transform(BAD[1:])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_bad_cases_can_be_rows_of_nan_with_one_warning(n_jobs):
    with pytest.warns(FailedCaseWarning, match=r"2 cases.*\n- 'P1'.*empty.*\n- 'P3'.*lost") as seen:
        table = Mean(on_error="nan", n_jobs=n_jobs).fit_transform(BAD)
    assert len(seen) == 1
    assert table.isna().all(axis=1).to_dict() == {"P1": True, "P2": False, "P3": True}


def test_a_bug_in_measure_keeps_its_type_and_names_the_case():
    class Broken(Mean):
        def measure(self, region):
            return {}["absent"]

    with pytest.raises(KeyError, match="case 'P2'"):
        Broken().fit(BAD[1:2])


def test_every_case_must_have_the_same_features():
    class Varying(Mean):
        def measure(self, region):
            return {f"x{region.intensities()[0]:g}": 1}

    with pytest.raises(ValueError, match="Case 1 has the features x2"):
        Varying().fit_transform(flat(1, 2))


def test_progress_bar(capsys):
    Mean().fit_transform(flat(1, 2, 3))
    assert capsys.readouterr().err == ""
    Mean(verbose=True).fit_transform(flat(1, 2, 3))
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"on_error": "skip"}, {"n_jobs": 0}, {"memory": 3}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        Mean(**options).fit(flat(1))


def test_visits_share_a_state_behind_the_prefix_of_a_column_transformer():
    X = pd.DataFrame({"pre": flat(1, 3), "post": flat(5, 7)})
    model = make_pipeline(ColumnTransformer([("ct", Resample(), ["pre", "post"])]), Centred())
    assert model.set_output(transform="pandas").fit_transform(X).to_dict("list") == {
        "ct__pre__centred": [-3, -1],
        "ct__post__centred": [1, 3],
    }
    assert set(Centred().fit(X.set_axis(["pre__t1", "pre__t2"], axis=1)).estimators_) == {
        "t1",
        "t2",
    }
