"""What holds in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import skradiomics
from skradiomics import EllipsoidGradientTransformer, QuantletTransformer, RadiomicsExtractor
from skradiomics.datasets import make_lesions
from skradiomics.preprocessing import Normalize, Resample


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    )


def test_a_saved_model_predicts_alike_elsewhere_and_holds_no_patient(tmp_path):
    X, y = make_lesions(10, folder=tmp_path / "private", random_state=0)
    features = make_union(
        RadiomicsExtractor(), QuantletTransformer(), EllipsoidGradientTransformer()
    )
    model = make_pipeline(
        Normalize(), Resample(4), features, StandardScaler(), LogisticRegression()
    )
    joblib.dump(model.fit(X, y), tmp_path / "model.joblib")
    saved = (tmp_path / "model.joblib").read_bytes()
    assert b"private" not in saved
    assert b"P001" not in saved
    assert len(saved) < X.iloc[0, 0].load(np.inf).image.nbytes
    code = (
        "import joblib, skradiomics\n"
        "X = skradiomics.read_cohort('private/cohort.csv')[['region']]\n"
        "print(joblib.load('model.joblib').predict_proba(X).tolist())"
    )
    result = python(code, cwd=tmp_path)
    assert result.stdout.strip() == str(model.predict_proba(X).tolist())
    assert "compiling" not in result.stderr


def test_importing_leaves_the_heavy_libraries_alone():
    loaded = python("from skradiomics import *; import sys; print(*sys.modules)").stdout.split()
    heavy = {
        "SimpleITK",
        "pydicom",
        "nibabel",
        "matplotlib",
        "sksurv",
        "skimage",
        "pywt",
        "openpyxl",
    }
    assert not heavy & set(loaded)


def test_an_install_with_nowhere_to_write_works_and_says_that_it_compiles(tmp_path):
    package = tmp_path / "skradiomics"
    shutil.copytree(
        Path(skradiomics.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the place of each cache folder stops even the superuser.
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "py.typed")
    )
    code = (
        "import numpy, skradiomics.preprocessing as steps\n"
        "X = steps.Resample(0.5).fit_transform([(numpy.eye(4), None)])\n"
        "print(steps.__file__, X.iloc[0, 0].volume)"
    )
    result = python(code, cwd=tmp_path, env=os.environ | nowhere)
    assert result.stdout.split() == [str(package / "preprocessing/__init__.py"), "16.0"]
    assert result.stderr.count("compiling") == 1


def test_regions_and_sheets_need_no_compiler():
    code = "import sys; from skradiomics import Region, read_cohort; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"]
