import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline

from skradiomics import Region
from skradiomics.preprocessing import Normalize, Resegment
from tests.helpers import apply, phantom

IMAGE, MASK = phantom()
INSIDE = IMAGE[MASK > 0]
REGION = Region(IMAGE, MASK)


def test_resegment_keeps_its_bounds_and_the_shape():
    low, high = np.sort(INSIDE)[[20, -20]]
    ranged = INSIDE[(low <= INSIDE) & (high >= INSIDE)]
    patch = apply(Resegment(low, high), REGION).load()
    assert_array_equal(patch.intensities(), ranged)
    assert (patch.mask.sum(), patch.lower, patch.upper) == (MASK.sum(), low, high)
    trimmed = apply(Resegment(low, high, n_sigma=1), REGION).intensities()
    assert_array_equal(trimmed, ranged[abs(stats.zscore(ranged)) <= 1])


def test_a_constant_region_has_no_outliers():
    assert len(apply(Resegment(n_sigma=0.5), Region(np.full((7, 7), 0.1))).intensities()) == 49


def test_resegment_that_leaves_nothing_is_named():
    with pytest.raises(ValueError, match=r"empty after Resegment\(lower=900"):
        apply(Resegment(900, n_sigma=3), REGION).load()
    with pytest.raises(ValueError, match="upper must be"):
        Resegment(5, 1).fit([REGION])


def test_normalize_formulas():
    whole = apply(Normalize(), REGION).intensities()
    assert_allclose(whole, stats.zscore(IMAGE, axis=None)[MASK > 0])
    assert_allclose(apply(Normalize(reference="mask"), REGION).intensities(), stats.zscore(INSIDE))
    scaled = apply(Normalize("percentiles", reference="mask", percentiles=(10, 80)), REGION)
    assert_allclose(np.percentile(scaled.intensities(), [10, 80]), [0, 1], atol=1e-12)


@given(gain=st.floats(0.01, 100), shift=st.floats(-100, 100))
def test_normalize_removes_gain_and_offset_and_ignores_nan(gain, shift):
    image = np.where(IMAGE == 5, np.nan, IMAGE)
    for step in Normalize(), Normalize("percentiles"):
        expected = apply(step, Region(image, MASK)).intensities()
        found = apply(step, Region(image * gain + shift, MASK)).intensities()
        assert_allclose(found, expected, atol=1e-9)


def test_the_range_is_rescaled_with_the_image():
    patch = apply(make_pipeline(Resegment(50), Normalize("ratio")), REGION).load()
    assert patch.lower == pytest.approx(50 / IMAGE.mean())


def test_each_scan_is_scaled_by_its_own_reference():
    X = pd.DataFrame(
        {
            name + suffix: [Region(IMAGE * gain, mask)]
            for name, gain in {"pre": 1, "post": 7}.items()
            for suffix, mask in {"": MASK, "_muscle": 1 - MASK}.items()
        }
    )
    step = Normalize("ratio", reference={"pre": "pre_muscle", "post": "post_muscle"})
    result = step.fit_transform(X)
    assert list(result) == ["pre", "post"]
    for region in result.iloc[0]:
        assert_allclose(region.intensities(), INSIDE / IMAGE[MASK == 0].mean())
    with pytest.raises(ValueError, match="Give each its own"):
        Normalize(reference="pre_muscle").fit(X)
    with pytest.raises(ValueError, match="named 'fat'"):
        Normalize(reference="fat").fit(X)
    with pytest.raises(ValueError, match="that cell is empty"):
        step.transform(X.assign(pre_muscle=None)).iloc[0, 0].load()


def test_a_constant_reference_is_refused():
    with pytest.raises(ValueError, match="no spread"):
        apply(Normalize(), Region(np.full((7, 7), 0.1))).load()
