import numpy as np
import pandas as pd
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skradiomics import HaarDCETransformer


def wavedec(curves):
    return np.hstack(pywt.wavedec(curves, "haar", axis=1))


@given(power=st.integers(1, 7), seed=st.integers(0, 99))
def test_the_full_transform_equals_pywavelets(power, seed):
    curves = np.random.default_rng(seed).normal(size=(3, 2**power))
    assert_allclose(HaarDCETransformer().fit_transform(curves), wavedec(curves), atol=1e-12)


def test_the_papers_coefficients_count_from_one():
    curves = np.random.default_rng(0).normal(size=(3, 32))
    haar = HaarDCETransformer((1, 5, 9, 18)).fit(curves)
    a5, _, _, d3, d2, d1 = pywt.wavedec(curves, "haar", axis=1)
    assert_allclose(haar.transform(curves), np.c_[a5, d3[:, 0], d2[:, 0], d1[:, 1]])
    assert haar.get_feature_names_out().tolist() == ["haar_1", "haar_5", "haar_9", "haar_18"]


@pytest.mark.parametrize(("n_points", "expected"), [(None, 64), (16, 16)])
def test_other_lengths_are_interpolated_from_end_to_end(n_points, expected):
    found = HaarDCETransformer(n_points=n_points).fit_transform([np.linspace(2, 9, 45)])
    assert_allclose(found, wavedec([np.linspace(2, 9, expected)]), atol=1e-12)


def test_a_curve_with_nan_keeps_its_row():
    found = HaarDCETransformer().fit_transform([[1, np.nan, 1, 1], [1, 1, 1, 1]])
    assert np.isnan(found).tolist() == [[True] * 4, [False] * 4]


@pytest.mark.parametrize("coefficients", [(0, 1), (33,), (), (1, 1), (1.5,), "first"])
def test_bad_coefficients(coefficients):
    with pytest.raises(ValueError, match="from 1 to 32"):
        HaarDCETransformer(coefficients).fit(np.ones((1, 32)))


def test_real_curves_predict_low_plasma_volume_in_a_new_patient(data):
    folder = data / "dce_gbm_rrift"
    curves, vp, patients = [], [], []
    for scan in pd.read_csv(folder / "scans.csv").itertuples():
        with np.load(folder / f"{scan.scan}.npz") as arrays:
            rows = np.flatnonzero(arrays["fitted"] & (abs(arrays["ct"]).max(axis=1) < 5))[::10]
            curves.append(arrays["ct"][rows])
            vp.append(arrays["vp"][rows])
            patients += [scan.patient] * len(rows)
    model = make_pipeline(
        HaarDCETransformer(n_points=32), StandardScaler(), LogisticRegression(max_iter=1000)
    )
    low = np.concatenate(vp) < 0.01
    cv = LeaveOneGroupOut()
    auc = cross_val_score(model, np.vstack(curves), low, groups=patients, cv=cv, scoring="roc_auc")
    assert auc.mean() > 0.8
