"""The filters against SciPy, PyWavelets and closed forms."""

from itertools import product

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from skradiomics.filters import Gabor, Laws, LoG, Mean, Riesz, Simoncelli, Wavelet

MODES = {"mirror": "reflect", "nearest": "nearest", "periodic": "wrap", "zero": "constant"}
IMAGE = np.random.default_rng(0).normal(size=(12, 8, 16))
EACH_KIND = [
    Mean(3),
    LoG(1),
    Laws("E5L3S5", pooling="max", energy=1),
    Gabor(1.5, theta_step=45, orthogonal_planes=True),
    Wavelet("db2", band="LHH", pooling="average"),
    Simoncelli(),
    Riesz(LoG(1), order=(1, 1, 0)),
]


@given(st.sampled_from(list(MODES)), st.sampled_from([1, 3, 9, 31]), st.sampled_from([2, 3]))
def test_mean_is_scipys(padding, size, dimensions):
    sizes = (size, size, size if dimensions == 3 else 1)
    expected = ndimage.uniform_filter(IMAGE, sizes, mode=MODES[padding])
    found = Mean(size, dimensions=dimensions, padding=padding).apply(IMAGE)
    assert_allclose(found, expected, atol=1e-13)


@pytest.mark.parametrize("padding", MODES)
def test_log_is_scipys(padding):
    expected = ndimage.gaussian_laplace(IMAGE, 1.5, mode=MODES[padding], truncate=8)
    assert_allclose(LoG(3, truncate=8, padding=padding).apply(IMAGE, 2), expected, atol=1e-12)


@pytest.mark.parametrize("sigma", [0.05, 0.3, 0.69])
def test_a_log_narrower_than_a_voxel_is_still_a_laplacian(sigma):
    x, y = np.mgrid[-8:9, -8:9]
    assert LoG(sigma).apply(1000 + x**2 + y**2)[8, 8] == pytest.approx(4)


def test_log_is_round_in_millimetres():
    spacing = np.array([0.5, 1, 2])
    for axis in range(3):
        parabola = ((np.indices((81, 41, 21))[axis] - 40 // 2**axis) * spacing[axis]) ** 2
        assert LoG(3, truncate=6.5).apply(parabola, spacing)[40, 20, 10] == pytest.approx(2, 1e-5)


@pytest.mark.parametrize(("wavelet", "level"), [*product(["haar", "db3", "bior2.2"], [1, 2])])
def test_wavelet_bands_are_pywavelets(wavelet, level):
    expected = pywt.swtn(IMAGE, wavelet, level)[0]
    bands = Wavelet(wavelet, level=level, padding="periodic").split()
    assert len(bands) == 8
    for band in bands:
        key = band.band.replace("L", "a").replace("H", "d")
        assert_allclose(band.apply(IMAGE), expected[key], atol=1e-12)


@pytest.mark.parametrize("made", EACH_KIND[2:5], ids=repr)
@pytest.mark.parametrize("axes", [(0, 1), (0, 2), (1, 2)])
def test_pooling_makes_a_filter_turn_with_the_image(made, axes):
    expected = np.rot90(made.apply(IMAGE), axes=axes)
    assert_allclose(made.apply(np.rot90(IMAGE, axes=axes)), expected, atol=1e-12)


def test_pooled_wavelets_have_four_bands():
    assert [f.band for f in Wavelet(pooling="max").split()] == ["LLL", "LLH", "LHH", "HHH"]


def test_second_order_riesz_transforms_add_up_to_minus_the_identity():
    orders = 2 * np.eye(3, dtype=int)
    parts = [Riesz(Mean(1, padding="periodic"), order=order) for order in orders]
    total = sum(part.apply(IMAGE, (1, 2, 3)) for part in parts)
    assert_allclose(total, IMAGE.mean() - IMAGE, atol=1e-12)


@pytest.mark.parametrize("made", EACH_KIND, ids=repr)
def test_gaps_do_not_spread_and_a_constant_stays_constant(made):
    image = np.full(IMAGE.shape, 7.3)
    expected = made.apply(image)
    assert np.ptp(expected) == 0
    image[3:9, 2:4, :5], image[0, 0, 0] = np.nan, np.inf
    assert_array_equal(made.apply(image), np.where(np.isfinite(image), expected, np.nan))


@pytest.mark.parametrize("made", [Mean(), LoG(1), Gabor(2), Simoncelli(), Laws("E5S3")], ids=repr)
@pytest.mark.parametrize("flat", range(3))
def test_a_2d_image_is_filtered_in_its_plane(made, flat):
    plane = IMAGE[..., 0]
    found = made.apply(np.expand_dims(plane, flat), np.insert([1.0, 1.0], flat, 9))
    assert_allclose(found.squeeze(), made.apply(plane), atol=1e-12)


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (Mean(4), "odd"),
        (Mean(padding="wrap"), "padding must be one of"),
        (Mean(dimensions=1), "dimensions"),
        (LoG(0), "sigma"),
        (LoG(1e4), "past the limit"),
        (Laws("L5X5"), "kernels must join"),
        (Laws(), "image is 2D"),
        (Gabor(theta_step=np.pi / 2), "in degrees"),
        (Wavelet("morl"), "wavelist"),
        (Wavelet(band="LH", dimensions=3), "band must"),
        (Wavelet(), "8 responses"),
        (Riesz(Gabor()), "LoG, Simoncelli or Mean"),
        (Riesz(LoG(), order=(0, 0)), "not all 0"),
        (Riesz(LoG()), "Give 2 orders"),
    ],
)
def test_bad_parameters_are_refused(made, message):
    with pytest.raises(ValueError, match=message):
        made.apply(IMAGE[..., 0])


def test_bad_arrays_are_refused():
    with pytest.raises(ValueError, match="2D or 3D array"):
        Mean().apply(np.ones(5))
    with pytest.raises(ValueError, match="spacing"):
        Mean().apply(IMAGE, (1, 1))
