"""What a file holds, and which files are refused."""

import json
import re
import struct
import zipfile

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.svm import FastKernelSurvivalSVM, FastSurvivalSVM

from skradiomics import RadiomicsExtractor, Region
from skradiomics.features import PyRadiomicsExtractor
from skradiomics.persistence import ModelFileError, load_model, model_info, save_model
from skradiomics.preprocessing import Resample
from skradiomics.region import BaseRegionExtractor, DiskCache
from skradiomics.triangulation import BernsteinTransformer
from tests.persistence.files import all_bytes, members_of, replace_text, rewrite
from tests.persistence.models import CLASSES, IDS, TABLE, TIMES
from tests.persistence.test_scans import MASK, PETS, Y, pet_voxels


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skr"


@pytest.fixture
def saved(path):
    model = make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()).fit(TABLE, CLASSES)
    save_model(model, path)
    return model


def double(X):
    return 2 * X


class Keeps(TransformerMixin, BaseEstimator):
    def __init__(self, thing=None):
        self.thing = thing

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return X


def test_no_id_path_or_voxel_is_stored(tmp_path, path):
    folder = tmp_path / "StMary"
    folder.mkdir()
    (folder / "params.yaml").write_text("featureClass: {shape: [VoxelVolume]}")
    regions = []
    for seed, name in enumerate(IDS[:6]):
        nib.save(nib.Nifti1Image(pet_voxels(seed), np.eye(4)), folder / f"{name}.nii")
        regions.append(Region(folder / f"{name}.nii", MASK))
    X = pd.DataFrame({"pet": regions, "patient": IDS[:6], "sex": list("mf") * 3}, IDS[:6])
    columns = make_column_transformer(
        (RadiomicsExtractor("stat", memory=DiskCache(folder)), ["pet"]),
        (PyRadiomicsExtractor(folder / "params.yaml", memory=str(folder)), ["pet"]),
        (OneHotEncoder(), ["sex"]),
    )
    steps = make_pipeline(columns, StandardScaler(), LogisticRegression(), memory=str(folder))
    splits = list(KFold(2).split(X))
    model = GridSearchCV(steps, {"logisticregression__C": [1]}, cv=splits).fit(X, [0, 1] * 3)
    save_model(model, path)
    stored = all_bytes(path)
    assert not re.search(b"Meier|StMary|" + re.escape(tmp_path.name.encode()), stored)
    voxels = pet_voxels(0)[MASK > 0]
    plain = np.setdiff1d(voxels, np.percentile(voxels, [0, 100]))  # which are features
    raw = b"".join(members_of(path).values())
    assert not any(value.tobytes() in raw for value in plain)
    assert (model.cv, model.estimator.memory) == (splits, str(folder))

    (folder / "params.yaml").unlink()
    loaded = load_model(path)
    assert loaded.cv == 2
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(clone(loaded).fit(X, [0, 1] * 3).best_estimator_[-1].coef_.shape, (1, 21))
    assert model_info(path).checked_whole


@pytest.mark.parametrize(
    "cv", [lambda: KFold(2).split(TABLE), lambda: PredefinedSplit([0, 1] * 30)]
)
def test_no_list_of_rows_is_stored(cv, path):
    save_model(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=cv()).fit(TABLE, CLASSES), path)
    assert load_model(path).cv in (None, 2)


def test_a_domain_is_stored_without_its_scan(path):
    image = np.random.default_rng(0).random((20, 20))
    model = BernsteinTransformer(Region(image + 1, np.ones((20, 20))), n_triangles=4)
    save_model(model.fit([Region(image)]), path)
    assert load_model(path).mask.dtype == bool
    assert (image + 1)[0, 0].tobytes() not in b"".join(members_of(path).values())


@pytest.mark.parametrize("thing", [PETS[0], __file__, {"files": [__file__]}])
def test_a_scan_or_path_in_a_users_step_is_refused(thing, path):
    with pytest.raises(ValueError, match=r"Keeps\.thing holds a (Region|path)"):
        save_model(Keeps(thing).fit(TABLE), path)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", IDS[:20] * 3),
        ("who", [*map(chr, range(200, 260))]),
        ("patient_id", range(60)),
        ("scan", ["C:/Doe/ct", "C:/Roe/ct"] * 30),
    ],
)
def test_an_encoder_of_ids_is_refused(name, cells, path):
    X = TABLE.assign(**{name: cells})
    encoder = make_column_transformer((OneHotEncoder(), [name]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(X, CLASSES)
    with pytest.raises(ValueError, match=rf"allow_categories=\['{name}'\]"):
        save_model(model, path)
    save_model(model, path, allow_categories=[name])
    assert_array_equal(load_model(path).predict(X), model.predict(X))


def test_the_categories_of_a_real_sheet_are_stored(data, path):
    sheet = pd.read_csv(data / "sts/cohort.csv")[["sex", "histology", "mskcc_type", "site"]]
    save_model(make_pipeline(OneHotEncoder(), StandardScaler(with_mean=False)).fit(sheet), path)
    assert model_info(path).checked_whole


def test_training_rows_are_stored_only_where_predicting_needs_them(path):
    value = TABLE[CLASSES == "sick"].iloc[0, 0].tobytes()
    for last, holders in (LogisticRegression(), []), (SVC(C=1e-3), ["SVC"]):
        save_model(with_sampler(SMOTE(random_state=0), last).fit(TABLE, CLASSES), path)
        assert model_info(path).steps_with_rows == holders
        assert (value in b"".join(members_of(path).values())) == bool(holders)


def test_a_users_code_must_be_trusted_by_name(path):
    model = make_pipeline(Keeps(), FunctionTransformer(double), LogisticRegression())
    save_model(model.fit(TABLE, CLASSES), path)
    names = [f"{__name__}.Keeps", f"{__name__}.double"]
    assert model_info(path).needs_trust == names
    for trusted in False, [Keeps]:
        with pytest.raises(ModelFileError, match=re.escape(f"trusted={names}")):
            load_model(path, trusted)
    for trusted in names, [Keeps, double], True:
        assert_array_equal(load_model(path, trusted).predict(TABLE), model.predict(TABLE))
    with pytest.raises(ValueError, match="trusted must be"):
        load_model(path, "False")


@pytest.mark.parametrize(
    ("loader", "module", "name"),
    [
        ("FunctionNode", "numpy", "save"),
        ("FunctionNode", "a_module_that_must_not_be_imported", "main"),
        ("ObjectNode", "skradiomics.__main__", "main"),
        ("ObjectNode", "sklearn.pipeline", "Parallel"),
        ("ObjectNode", "sklearn.feature_extraction.text", "CountVectorizer"),
        ("ConstructorFromReduceNode", "numpy", "tanh"),
        ("TypeNode", "builtins", "open"),
    ],
)
def test_other_names_and_other_roles_are_refused(loader, module, name, saved, path):
    def change(member, content):
        if member != "schema.json":
            return content
        schema = json.loads(content)
        schema["content"]["model"] = {"__loader__": loader, "__module__": module, "__class__": name}
        return json.dumps(schema)

    rewrite(path, change)
    with pytest.raises(ModelFileError, match=rf"not known to be safe: {module}\.{name}"):
        load_model(path)


def test_a_file_cannot_choose_a_cache_folder(path, tmp_path):
    def change(member, content):
        if member != "schema.json":
            return content
        schema = json.loads(content)
        memory = schema["content"]["model"]["content"]["content"]["memory"]
        memory.update(content=json.dumps(str(tmp_path / "cache")), __id__=1)
        return json.dumps(schema)

    save_model(RadiomicsExtractor("stat").fit(PETS), path)
    rewrite(path, change)
    assert load_model(path).memory is None
    assert not (tmp_path / "cache").exists()


def test_a_file_names_only_methods_of_prediction(path):
    model = StackingClassifier([("one", LogisticRegression())], cv=2).fit(TABLE, CLASSES)
    save_model(model, path)
    replace_text(path, "predict_proba", "set_params")
    with pytest.raises(ModelFileError, match="names no method of prediction"):
        load_model(path)


def test_a_tree_that_points_outside_itself_is_refused(path):
    model = DecisionTreeClassifier(max_depth=1).fit(TABLE, CLASSES)
    save_model(model, path)
    children = struct.pack("<qq", 1, 2), struct.pack("<qq", 1, 10**9)
    rewrite(path, lambda _, content: content.replace(*children))
    with pytest.raises(ModelFileError, match="points outside"):
        load_model(path)


def test_a_lambda_fails_at_once_and_leaves_the_old_file(saved, path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"FunctionTransformer\.func is .*<lambda>.*top level"):
        save_model(FunctionTransformer(lambda X: X).fit(TABLE), path)
    with pytest.raises(ValueError, match="cannot be stored"), path.open() as stream:
        save_model(Keeps(stream).fit(TABLE), path)
    with pytest.raises(NotFittedError):
        save_model(LogisticRegression(), path)
    with pytest.raises(TypeError, match="one fitted estimator"):
        save_model({"model": saved}, path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_damage_is_refused_or_harmless(saved, path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for content in b"", b"patient,outcome", whole[:100], whole[:-30]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="damaged"):
            load_model(path)
    for position in rng.integers(len(whole), size=40):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 255]) + whole[position + 1 :])
        try:
            loaded = load_model(path)
        except ModelFileError:
            continue
        assert_array_equal(loaded.predict_proba(TABLE), saved.predict_proba(TABLE))


def test_a_large_file_is_refused_before_it_is_inflated(saved, path, monkeypatch):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("large", bytes(2 * 10**6))
    load_model(path, max_bytes=3 * 10**6)
    opened, open_member = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda z, m: opened.append(m.filename) or open_member(z, m)
    )
    with pytest.raises(ModelFileError, match=r"past the limit of 1,000,000.*max_bytes"):
        load_model(path, max_bytes=10**6)
    assert opened == ["skradiomics.json"]


def test_a_newer_format_is_refused(saved, path):
    replace_text(path, '"format": 1', '"format": 2')
    with pytest.raises(ModelFileError, match="newer skradiomics"):
        load_model(path)


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_a_pickle_opens_only_if_trusted(compress, saved, path):
    joblib.dump(saved, path, compress=compress)
    for trusted in False, [Keeps]:
        with pytest.raises(ModelFileError, match="trusted=True"):
            load_model(path, trusted)
    assert_array_equal(load_model(path, trusted=True).predict(TABLE), saved.predict(TABLE))


@pytest.mark.parametrize(("factor", "is_refused"), [(1 + 1e-10, False), (1.001, True)])
def test_a_changed_feature_is_seen_behind_a_flat_forest(factor, is_refused, path, monkeypatch):
    forest = RandomForestClassifier(2, min_samples_leaf=9)  # which cannot split four rows
    save_model(make_pipeline(Resample(3), RadiomicsExtractor(), forest).fit(PETS, Y), path)
    measure = RadiomicsExtractor.measure

    def changed(self, region):
        row = measure(self, region)
        row["stat_var"] *= factor
        return row

    monkeypatch.setattr(RadiomicsExtractor, "measure", changed)
    if is_refused:
        with pytest.raises(ModelFileError, match=r"RadiomicsExtractor\.transform .* stat_var"):
            load_model(path)
    else:
        load_model(path)


def test_a_changed_step_is_seen(path, monkeypatch):
    save_model(make_pipeline(Resample(3), RadiomicsExtractor("stat")).fit(PETS), path)
    monkeypatch.setattr(Resample, "process", lambda self, patch: patch)
    with pytest.raises(ModelFileError, match="does not work here"):
        load_model(path)


def test_a_changed_coefficient_is_seen_and_the_versions_are_named(saved, path):
    coefficient = saved[-1].coef_[0, 1]
    swap = coefficient.tobytes(), (1.01 * coefficient).tobytes()
    rewrite(path, lambda _, content: content.replace(*swap))
    replace_text(path, f'"numpy": "{np.__version__}"', '"numpy": "1.0"')
    with pytest.raises(ModelFileError, match=r"LogisticRegression.*saved with numpy 1\.0 \(here"):
        load_model(path)


class Choosy(BaseRegionExtractor):
    def measure(self, region):
        return {"side": {MASK.shape: 1}[region.info.shape]}


def test_a_model_that_takes_no_generated_case_warns_under_other_versions(path):
    save_model(make_pipeline(Choosy(), LogisticRegression()).fit(PETS, Y), path)
    load_model(path, [Choosy])
    replace_text(path, f'"numpy": "{np.__version__}"', '"numpy": "1.0"')
    with pytest.warns(UserWarning, match="only parts of the model could be checked"):
        load_model(path, [Choosy])


@pytest.mark.parametrize(("name", "cells"), [("MRN", range(60)), ("scan", ["a/ct.nii.gz"] * 60)])
def test_an_imputer_of_ids_is_refused(name, cells, path):
    model = SimpleImputer(strategy="most_frequent").fit(TABLE.assign(**{name: cells}))
    with pytest.raises(ValueError, match=f"imputer holds a value of the column '{name}'"):
        save_model(model, path)


@pytest.mark.parametrize(
    "model",
    [
        FastSurvivalSVM(),
        GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=3),
        make_pipeline(SplineTransformer(), FastKernelSurvivalSVM(max_iter=100)),
    ],
    ids=["svm", "boosting", "splines"],
)
def test_models_that_hold_scipys_objects_need_no_trust(model, path):
    y = TIMES.copy()
    y["time"] += 1  # as boosting refuses negative log times
    save_model(model.fit(TABLE, y), path)
    np.testing.assert_array_equal(load_model(path).predict(TABLE), model.predict(TABLE))


def test_code_from_the_script_itself_is_warned_of(path, monkeypatch):
    monkeypatch.setattr(double, "__module__", "__main__")
    monkeypatch.setattr("__main__.double", double, raising=False)
    with pytest.warns(UserWarning, match=r"__main__\.double, from this script"):
        save_model(FunctionTransformer(double).fit([[1.0]]), path)
