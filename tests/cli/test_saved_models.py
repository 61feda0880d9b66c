"""validate and predict on models that were saved from Python, at a hospital with other habits."""

import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sksurv.util import Surv

from skradiomics import RadiomicsExtractor, read_cohort
from skradiomics.model_selection import compare, validate
from skradiomics.parts import TumorBurden, collect_lesions
from skradiomics.persistence import save_model
from skradiomics.survival import BestSubsetCox

from .helpers import run, save

AGE = np.arange(40.0, 80)
SICK = np.random.default_rng(0).uniform(30, 110, 40) < AGE
TABLE = pd.DataFrame({"patient": range(40), "age": AGE, "sick": SICK * 1, "months": 90 - AGE})
TABLE["response"] = np.where(SICK, "advanced", "controlled")  # the positive class sorts first


@pytest.fixture(autouse=True)
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("s.csv", index=False)


def saved(outcome, **notes):
    model = LogisticRegression().fit(TABLE[["age"]], TABLE[outcome])
    save_model(model, "m.skr", notes=notes)
    return model


def test_a_survival_model_opens_where_nothing_else_was_imported():
    y = Surv.from_arrays(SICK, np.random.default_rng(0).exponential(90 - AGE))
    model = make_pipeline(StandardScaler(), BestSubsetCox()).fit(TABLE[["age"]], y)
    save_model(model, "m.skr", notes={"horizon": 20, "threshold": 0.2})
    subprocess.run([sys.executable, "-m", "skradiomics", "predict", "m.skr", "s.csv"], check=True)
    risks = np.array([1 - curve(20) for curve in model.predict_survival_function(TABLE[["age"]])])
    written = pd.read_csv("risk.csv")
    assert_allclose(written["risk_by_20"], risks)
    assert list(written["predicted"] == "higher risk") == list(risks >= 0.2)

    joblib.dump(model, "m.joblib")
    code = "import joblib; joblib.load('m.joblib').predict_survival_function"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("flag", "threshold"), [("", 0.25), ("--threshold 0.6", 0.6)])
def test_the_noted_threshold_is_on_the_noted_class(flag, threshold):
    model = saved("response", threshold=0.25, pos_label="advanced")
    high = model.predict_proba(TABLE[["age"]])[:, 0] >= threshold
    assert run(f"predict m.skr s.csv {flag}") == 0
    assert list(pd.read_csv("risk.csv")["predicted"] == "advanced") == list(high)
    assert run(f"validate m.skr s.csv --outcome response {flag}") == 0
    report = Path("validation/report.html").read_text(encoding="utf-8")
    assert f"{high[SICK].mean():.2f} (" in report.split("Sensitivity", 1)[1]


def test_a_threshold_for_an_unknown_class_predicts_none(capsys):
    saved("response", threshold=0.25)
    assert run("predict m.skr s.csv") == 0
    assert "predicted" not in pd.read_csv("risk.csv")
    assert run("predict m.skr s.csv --threshold 0.3") == 1
    assert "'pos_label'" in capsys.readouterr().err


def test_positive_names_what_the_model_predicts(capsys):
    saved("response", pos_label="advanced")
    assert run("validate m.skr s.csv --outcome response --positive controlled") == 1
    assert "was its negative class" in capsys.readouterr().err

    saved("sick")
    TABLE.assign(well=1 - SICK).to_csv("s.csv", index=False)
    assert run("validate m.skr s.csv --outcome well --positive 0") == 0
    assert list(pd.read_csv("validation/predictions.csv")["observed"]) == list(TABLE["sick"])


def lesion_sheet(own_scans=False):
    lines = []
    for patient in range(12):
        for lesion in range(1 + patient % 3):
            mask = np.zeros((12, 8, 8), np.uint8)
            mask[4 * lesion : 4 * lesion + 2, : 2 + patient // 2, :3] = 1
            image = f"i{patient}_{lesion * own_scans}.nii"
            save(image, np.full(mask.shape, 1.0 + patient + lesion * own_scans))
            save(f"m{patient}_{lesion}.nii", mask)
            lines.append((patient, lesion, image, f"m{patient}_{lesion}.nii", patient % 2))
    columns = ["patient", "lesion", "image", "mask", "outcome"]
    pd.DataFrame(lines, columns=columns).to_csv("s.csv", index=False)
    return read_cohort("s.csv", row="lesion")


def test_a_model_that_pools_lesions_never_takes_one_for_a_patient():
    rows = lesion_sheet()
    patients = collect_lesions(rows)
    model = make_pipeline(TumorBurden(), StandardScaler(), LogisticRegression())
    X, y = rows[["region"]], rows["outcome"]
    with pytest.raises(ValueError, match="Gather them with collect_lesions"):
        compare({"burden": model}, X, y, cv=2, n_repeats=1)
    compare({"burden": model}, X.reset_index(drop=True), y.to_numpy(), X.index, cv=2, n_repeats=1)

    save_model(model.fit(patients[["region"]], patients["outcome"]), "m.skr")
    expected = model.predict_proba(patients[["region"]])[:, 1]
    assert run("predict m.skr s.csv --row lesion -j 1") == 0
    assert_allclose(pd.read_csv("risk.csv")["probability_1"], expected)
    assert run("validate m.skr s.csv --row lesion --outcome outcome -j 1") == 0
    assert_allclose(pd.read_csv("validation/predictions.csv")["model_risk"], expected)


def test_rows_on_other_scans_may_be_visits_and_copies_are_no_lesions():
    rows = lesion_sheet(own_scans=True)
    model = make_pipeline(TumorBurden(), StandardScaler(), LogisticRegression())
    with pytest.warns(UserWarning, match="Unless these are visits"):
        compare({"burden": model}, rows[["region"]], rows["outcome"], cv=2, n_repeats=1)
    twice = pd.concat([rows[rows["lesion"] == 0]] * 2)
    compare({"burden": model}, twice[["region"]], twice["outcome"], cv=2, n_repeats=1)


def test_times_in_another_unit_and_a_marker_that_is_no_log_hazard():
    months = np.random.default_rng(0).exponential(90 - AGE)
    model = BestSubsetCox().fit(TABLE[["age"]], Surv.from_arrays(SICK, months))
    in_years = Surv.from_arrays(SICK, months / 12)
    with pytest.warns(UserWarning, match="in the unit of training"):
        validate({"cox": model}, TABLE[["age"]], in_years, horizon=np.median(months) / 12 * 2)
    result = validate({"size": AGE**3, "score": AGE / 20}, None, in_years)
    assert list(result.calibration_summary.index) == ["score"]


def test_a_column_of_ages_is_not_listed_as_missing_files():
    save("m.nii", np.ones((2, 2, 2)))
    sheet = pd.DataFrame({"Age at scan": [46, 70], "PET file": "m.nii", "Contour": "m.nii"})
    sheet.to_csv("s.csv", index=False)
    with pytest.raises(FileNotFoundError, match=r"'Age at scan' .* holds numbers.* regions="):
        read_cohort("s.csv")
    assert len(read_cohort("s.csv", regions={"region": ("PET file", "Contour")})) == 2


def test_a_threshold_is_on_the_score_of_a_classifier_without_probabilities():
    model = SVC().fit(TABLE[["age"]], TABLE["response"])
    save_model(model, "m.skr", notes={"threshold": -0.9, "pos_label": "advanced"})
    assert run("predict m.skr s.csv") == 0
    high = -model.decision_function(TABLE[["age"]]) >= -0.9
    assert list(high) != list(model.predict(TABLE[["age"]]) == "advanced")
    assert list(pd.read_csv("risk.csv")["predicted"] == "advanced") == list(high)


def test_a_validation_says_whose_risk_it_wrote():
    model = saved("response")
    chances = model.predict_proba(TABLE[["age"]])
    assert run("validate m.skr s.csv --outcome response") == 0
    written = pd.read_csv("validation/predictions.csv")
    assert set(written["risk_of"]) == {"controlled"}
    assert_allclose(written["model_risk"], chances[:, 1])

    fixed = FixedThresholdClassifier(model, threshold=0.2, pos_label="advanced")
    save_model(fixed.fit(TABLE[["age"]], TABLE["response"]), "m.skr")
    assert run("validate m.skr s.csv --outcome response -o own") == 0
    assert_allclose(pd.read_csv("own/predictions.csv")["model_risk"], chances[:, 0])


def mr_model(*names):
    """Save a model that takes no NaN, and return its sheet and its probabilities."""
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"patient": range(12), "outcome": [0, 1] * 6, "mask": "m.nii"})
    save("m.nii", np.ones((4, 4, 4), np.uint8))
    for name in "t1c", "flair":
        sheet[name] = [f"{name}{patient}.nii" for patient in range(12)]
        for path in sheet[name]:
            save(path, rng.gamma(5, size=(4, 4, 4)))
    sheet.to_csv("s.csv", index=False)
    X = read_cohort("s.csv", {name: (name, "mask") for name in names})[list(names)]
    branch = make_pipeline(RadiomicsExtractor("stat"), StandardScaler(), PCA(2))
    branches = make_column_transformer(*((branch, [name]) for name in names))
    model = make_pipeline(branches, LogisticRegression()).fit(X, sheet["outcome"])
    save_model(model, "m.skr")
    return sheet, model.predict_proba(X)[:, 1]


@pytest.mark.parametrize("names", [["flair"], ["t1c", "flair"]])
def test_columns_that_are_named_as_the_models_are_its_scans(names):
    _, expected = mr_model(*names)
    assert run("predict m.skr s.csv -j 1") == 0
    assert_allclose(pd.read_csv("risk.csv")["probability_1"], expected)


def test_another_mr_sequence_is_refused(capsys):
    sheet, expected = mr_model("flair")
    sheet.rename(columns={"t1c": "t1c_image", "mask": "t1c_mask"}).to_csv("s.csv", index=False)
    assert run("predict m.skr s.csv -j 1") == 1
    assert "names another MR sequence" in capsys.readouterr().err
    sheet.rename(columns={"flair": "T2_FLAIR_image"}).to_csv("s.csv", index=False)
    assert run("predict m.skr s.csv -j 1") == 0
    assert_allclose(pd.read_csv("risk.csv")["probability_1"], expected)


def test_keep_going_goes_on_with_a_model_that_takes_no_nan(capsys):
    sheet, expected = mr_model("t1c", "flair")
    save("empty.nii", np.zeros((4, 4, 4), np.uint8))
    sheet.loc[0, "mask"], sheet.loc[3, "flair"], sheet.loc[5, "t1c"] = "empty.nii", "gone.nii", None
    sheet.to_csv("s.csv", index=False)
    assert run("predict m.skr s.csv -j 1 --keep-going") == 3
    expected[[0, 3, 5]] = np.nan
    assert_allclose(pd.read_csv("risk.csv")["probability_1"], expected)
    assert set(pd.read_csv("risk.csv", dtype=str)["predicted"].dropna()) <= {"0", "1"}
    assert run("validate m.skr s.csv --outcome outcome -j 1 --keep-going") == 3
    assert len(pd.read_csv("validation/predictions.csv")) == 9


@pytest.mark.parametrize("mask", [None, "gone.nii"])
def test_a_patient_is_not_scored_without_one_of_their_lesions(mask):
    patients = collect_lesions(lesion_sheet())
    model = make_pipeline(TumorBurden(), StandardScaler(), LogisticRegression())
    save_model(model.fit(patients[["region"]], patients["outcome"]), "m.skr")
    expected = model.predict_proba(patients[["region"]])[:, 1]
    sheet = pd.read_csv("s.csv")
    sheet.loc[1, "mask"], expected[1] = mask, np.nan
    sheet.to_csv("s.csv", index=False)
    assert run("predict m.skr s.csv --row lesion -j 1 --keep-going") == 3
    assert_allclose(pd.read_csv("risk.csv")["probability_1"], expected)
