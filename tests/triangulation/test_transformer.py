import tracemalloc
from math import factorial, prod

import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skradiomics.region import FailedCaseWarning, Region, clear_cache
from skradiomics.triangulation import BernsteinTransformer

MASK = np.hypot(*np.mgrid[-8:22, -20:16]) < 15
IMAGES = np.random.default_rng(0).integers(50, 200, size=(6, *MASK.shape), dtype=np.uint8)


@pytest.fixture(scope="module")
def model():
    return BernsteinTransformer(MASK, n_triangles=10).fit(IMAGES)


def learned(X):
    return BernsteinTransformer(n_triangles=4).fit(X).mask_


@pytest.mark.parametrize("degree", [0, 1, 2, 3, 8])
def test_features_are_inner_products_with_the_named_polynomials(degree):
    model = BernsteinTransformer(MASK, n_triangles=6, degree=degree)
    features = model.fit_transform(IMAGES)
    assert features.shape[1] == 6 * (degree + 1) * (degree + 2) // 2
    coef = np.random.default_rng(0).normal(size=features.shape[1])
    spline = np.zeros(MASK.shape)
    for name, j, factor in zip(features, model.groups_, coef, strict=True):
        powers = [int(power) for power in name.removeprefix(f"tri{j}_b").split("_")]
        own = model.labels_ == j
        corners = model.mesh_.vertices[model.mesh_.triangles[j]]
        barycentric = np.linalg.solve([*corners.T, [1] * 3], [*np.nonzero(own), [1] * own.sum()])
        values = np.prod(barycentric.T**powers, axis=1)
        values *= factorial(degree) / prod(map(factorial, powers))
        assert_allclose(features[name], IMAGES[:, own] @ values, rtol=1e-9)
        spline[own] += factor * values
    assert_allclose(model.spline_image(coef), spline, atol=1e-10)


@pytest.mark.parametrize("outside", [np.nan, np.inf, 1e300])
def test_nothing_outside_the_mask_counts(model, outside):
    assert_array_equal(
        model.transform(np.where(MASK, IMAGES, np.float64(outside))), model.transform(IMAGES)
    )


def test_missing_pixels_take_the_mean_of_the_others(model):
    image, filled = IMAGES[0].astype(float), IMAGES[0].astype(float)
    some, whole = (model.labels_ == 2) & (image > 150), model.labels_ == 5
    image[some | whole] = np.nan
    filled[some], filled[whole] = np.nanmean(image[model.labels_ == 2]), np.nanmean(image[MASK])
    assert_allclose(model.transform([image]), model.transform([filled]))
    assert_allclose(model.transform([(IMAGES[0], ~(some | whole))]), model.transform([filled]))


def test_every_form_of_input_gives_the_same_features(model, tmp_path):
    files = [tmp_path / f"{i}.png" for i in range(len(IMAGES))]
    for file, image in zip(files, IMAGES, strict=True):
        Image.fromarray(image).save(file)
    np.save(tmp_path / "stack.npy", IMAGES)
    for X in (
        np.load(tmp_path / "stack.npy", mmap_mode="r"),
        np.asfortranarray(IMAGES.astype(">f4")),
        list(IMAGES),
        files,
        np.array(files, dtype=str),
        pd.Series(list(IMAGES)),
        pd.DataFrame({"view": map(str, files)}),
        [Region(image[:, None]) for image in IMAGES],
    ):
        assert_array_equal(model.transform(X), model.transform(IMAGES))


def test_a_mask_file_is_aligned_in_world_coordinates(tmp_path):
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = len(MASK) - 1
    nibabel.save(nibabel.Nifti1Image(IMAGES[0, :, :, None], np.eye(4)), tmp_path / "image.nii")
    nibabel.save(nibabel.Nifti1Image(np.uint8(MASK[::-1, :, None]), flip), tmp_path / "mask.nii")
    for mask in (tmp_path / "mask.nii", Region(tmp_path / "image.nii", tmp_path / "mask.nii")):
        model = BernsteinTransformer(mask, n_triangles=4).fit([tmp_path / "image.nii"])
        assert_array_equal(model.mask_, MASK)


def test_an_image_is_read_once_over_many_fits(monkeypatch):
    loads, load = [], Region.load
    monkeypatch.setattr(Region, "load", lambda self, **kw: loads.append(self) or load(self, **kw))
    clear_cache()
    regions = [Region(image) for image in IMAGES]
    for rows in (slice(4), slice(2, 6), slice(6)):
        BernsteinTransformer(MASK, n_triangles=4).fit_transform(regions[rows])
    assert [loads.count(region) for region in regions] == [1] * 6
    learned(regions)
    loads.clear()
    BernsteinTransformer(n_triangles=5).fit(regions)
    assert not loads


@pytest.mark.parametrize("background", [0, -1000, np.nan])
def test_the_domain_is_learned_from_a_plain_background(background):
    assert_array_equal(learned(np.where(MASK, IMAGES - 120.0, background)), MASK)


def test_pixels_that_are_constant_by_chance_stay_in_the_domain():
    images = MASK * IMAGES[:2]
    assert (images[0] == images[1])[MASK].any()
    assert_array_equal(learned(images), MASK)


def test_the_domain_leaves_out_a_noisy_background_and_its_markers():
    images = np.where(MASK, IMAGES, IMAGES // 20)
    images[:, -3:-1, 1:3] = IMAGES[:, :2, :2]
    assert_array_equal(learned(images), MASK)


def test_without_a_background_the_domain_is_the_whole_image():
    assert learned(IMAGES).all()
    assert learned(IMAGES * np.linspace(0.6, 1, MASK.shape[1])).all()


def test_the_domain_of_regions_is_what_most_of_their_masks_hold():
    masks = [MASK, MASK, np.roll(MASK, 3, axis=0)]
    assert_array_equal(
        learned(list(map(Region, IMAGES[:3] + np.arange(3)[:, None, None] / 3, masks))), MASK
    )


def test_the_domain_of_real_mammograms_is_the_breast(data):
    folder = data / "mammo_ddsm_tissue"
    names = pd.read_csv(folder / "cases.csv").query("chest_wall == 'left'")["name"]
    breast = np.mean([np.array(Image.open(folder / "labels" / f"{n}.png")) > 0 for n in names], 0)
    domain = learned([folder / "images" / f"{name}.png" for name in names])
    assert 2 * np.sum(domain & (breast > 0.5)) / (domain.sum() + np.sum(breast > 0.5)) > 0.95


def test_memory_does_not_grow_with_the_number_of_images(tmp_path):
    stack = np.lib.format.open_memmap(tmp_path / "stack.npy", "w+", np.uint8, (60, 500, 400))
    stack[:, 50:450, :300] = np.random.default_rng(0).integers(1, 255, (60, 400, 300), np.uint8)
    peaks = []
    for count in (2, 6, 60):  # the first run imports and compiles
        tracemalloc.start()
        BernsteinTransformer(n_triangles=6).fit_transform(stack[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2 * stack[0].nbytes


def test_a_bad_image_is_named_or_gives_nan(tmp_path):
    X = pd.Series([tmp_path / "absent.png", *IMAGES[:2], IMAGES[2, 1:]], index=list("abcd"))
    with pytest.raises(FileNotFoundError, match="Case 'a'"):
        learned(X)
    with pytest.raises(ValueError, match=r"Case 'd'.* shape \(29, 36\)"):
        learned(X[1:])
    with pytest.warns(FailedCaseWarning, match="2 cases"):
        features = BernsteinTransformer(n_triangles=4, on_error="nan").fit_transform(X)
    assert features.isna().any(axis=1).tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (IMAGES[0], {}, "stack of images"),
        ([IMAGES], {}, "needs a 2D one"),
        (0 * IMAGES, {}, "blank"),
        (IMAGES, {"mask": MASK[1:]}, r"domain has shape \(29, 36\)"),
        (IMAGES, {"mask": 0 * MASK}, "empty"),
        (np.where(IMAGES > 80, np.nan, IMAGES), {"mask": MASK}, "Only .* pixels are finite"),
        (IMAGES, {"mask": MASK, "n_triangles": 2000}, "fewer triangles"),
        (IMAGES, {"degree": 9}, "degree must be"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        BernsteinTransformer(**{"n_triangles": 4, **options}).fit_transform(X)
