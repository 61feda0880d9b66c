import numpy as np
import pytest
from numpy.testing import assert_allclose

from skradiomics import Region
from skradiomics.ellipsoid import SUVFeatures
from skradiomics.ellipsoid._suv import PEAK_RADIUS, _sphere


def features(*arguments, **keywords):
    return SUVFeatures().fit_transform([Region(*arguments, **keywords)]).iloc[0]


@pytest.mark.parametrize("spacing", [(5.47, 5.47, 3.27), (4, 4, 4), (0.6, 1, 5), (13, 2, 20)])
def test_the_sphere_holds_one_cubic_centimetre(spacing):
    weights = _sphere(np.array(spacing, dtype=float), (99, 99, 99))
    assert_allclose(weights.sum() * np.prod(spacing), 1000, rtol=1e-4)


def test_the_peak_of_a_paraboloid_takes_in_voxels_outside_the_mask():
    spacing = np.array([0.5, 0.5, 0.8])
    squared = (((np.indices((41, 41, 41)).T - 20) * spacing) ** 2).sum(axis=3).T
    row = features(200 - squared, squared < 4, spacing=spacing)
    # The mean of r² is 3/5 R² over a ball, and h²/12 more per axis on voxels of size h.
    expected = 200 - 0.6 * PEAK_RADIUS**2 - (spacing**2).sum() / 12
    assert_allclose(row["suv_peak"], expected, atol=0.01)
    assert_allclose(row["suv_local_peak"], 200 - 2 / 3 * (spacing**2).sum())


def test_the_peak_is_the_hottest_sphere_and_need_not_hold_the_maximum():
    image = np.ones((20, 9, 9))
    image[2:9, 1:8, 1:8], image[15, 4, 4] = 6, 28
    row = features(image, image > 1, spacing=(4, 4, 3))
    total = 343 * 6 + 28
    assert_allclose(row, [28, total / 344, 6, 2, 344 * 0.048, total * 0.048])


def test_nan_and_the_images_edge_are_left_out():
    image = np.full((3, 4, 2), 5.0)
    image[1, 1, 1] = np.nan
    assert_allclose(features(image, spacing=2), [5, 5, 5, 5, 0.184, 0.92])
    assert_allclose(features(np.full((1, 1), 5.0), spacing=(10, 10)), [5, 5, 5, 5, 0.1, 0.5])


def test_tied_maxima_and_axis_order_do_not_matter():
    image = np.random.default_rng(0).integers(0, 6, (9, 10, 11))
    turned = features(image.T[::-1], spacing=(3, 4, 5))
    assert_allclose(features(image, spacing=(5, 4, 3)), turned, rtol=1e-4)
