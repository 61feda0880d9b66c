"""Filters as a parameter of RadiomicsExtractor."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skradiomics import RadiomicsExtractor, Region
from skradiomics.datasets import make_lesions
from skradiomics.features import describe_features
from skradiomics.filters import Gabor, Laws, LoG, Mean, Riesz, Simoncelli, Wavelet
from skradiomics.preprocessing import Perturb, Resample, Resegment
from tests.helpers import apply

FAMILIES = ["loc", "stat", "cm", "dzm"]


def each_kind(padding):
    return [
        Mean(5, padding=padding),
        LoG(2, padding=padding),
        Laws("E5L3S5", pooling="max", energy=2, padding=padding),
        Gabor(2, gamma=0.7, theta=30, orthogonal_planes=True, padding=padding),
        Wavelet("db2", band="HL", level=2, padding=padding),
        Simoncelli(2, dimensions=2, padding=padding),
        Riesz(LoG(2, dimensions=2, padding=padding), order=(1, 1)),
    ]


def scan(corner, gaps=False):
    rng = np.random.default_rng(corner)
    image, mask = rng.normal(100, 30, (44, 40, 30)), np.zeros((44, 40, 30), bool)
    mask[corner : corner + 6, 17:23, corner // 2 : corner // 2 + 5] = rng.random((6, 6, 5)) < 0.8
    if gaps:
        image[(rng.random(image.shape) < 0.1) | (np.indices(image.shape)[1] > 21)] = np.nan
    return Region(image, mask, spacing=(2, 2, 3))


def assert_as_whole_image(region, filters):
    found = RadiomicsExtractor(FAMILIES, filters=filters).fit_transform([region])
    whole = region.load(np.inf)
    for made in filters:
        response = Region(made.apply(whole.image, whole.spacing), whole.mask, spacing=whole.spacing)
        expected = RadiomicsExtractor(FAMILIES).fit_transform([response])
        columns = [f"{made.name}__{column}" for column in expected]
        assert_allclose(found[columns], expected, rtol=1e-7, err_msg=made.name)


@pytest.mark.parametrize("padding", ["mirror", "nearest", "periodic", "zero"])
@pytest.mark.parametrize(("corner", "gaps"), [(0, False), (20, True), (38, True)])
def test_the_box_gives_the_whole_images_values(padding, corner, gaps):
    assert_as_whole_image(scan(corner, gaps), each_kind(padding))


@pytest.mark.parametrize("step", [Resample(2.5), Perturb(random_state=0)], ids=repr)
def test_filters_read_on_through_preprocessing(step):
    assert_as_whole_image(apply(step, scan(2)), [*each_kind("periodic"), Simoncelli()])


def test_columns_are_prefixed_and_shape_is_measured_once():
    region = scan(20)
    plain = RadiomicsExtractor().fit_transform([region])
    filters = [Wavelet(), LoG(2), LoG(2.0), LoG(2, padding="zero"), LoG(2, dimensions=2)]
    found = RadiomicsExtractor(filters=filters).fit_transform([region])
    assert found.columns.is_unique
    assert found.shape == (1, 174 + 11 * (174 - 29))
    assert_array_equal(found[plain.columns], plain)
    assert not any("__morph" in column for column in found)

    described = describe_features(found.add_prefix("log_pet__"))
    assert described["filter"].nunique() == 12
    row = described.loc["log_pet__wavelet-coif1-LLH__stat_mean"]
    assert (row["filter"], row["unit"]) == ("wavelet-coif1-LLH", "response")
    assert described.loc["log_pet__stat_mean", "filter"] == ""


def test_the_images_bin_widths_and_range_are_not_applied_to_a_response():
    region = apply(Resegment(80, 140), scan(20))
    fixed = RadiomicsExtractor(bin_width=5, ivh_bin_width=1, bins=16, filters=LoG(2))
    found = fixed.fit_transform([region]).filter(like="log-2__")
    counted = RadiomicsExtractor(bins=16, filters=LoG(2)).fit_transform([region])
    assert_array_equal(found, counted[found.columns])
    whole = region.load(np.inf)
    values = LoG(2).apply(whole.image, whole.spacing)[whole.intensity_mask]
    assert found["log-2__stat_min"].item() == pytest.approx(values.min())

    found = fixed.set_params(filter_bin_width=0.5).fit_transform([region])
    assert found["log-2__ih_max"].item() == np.ptp(values) // 0.5 + 1
    with pytest.warns(UserWarning, match="filter_bin_width=1000 is wider"):
        fixed.set_params(filter_bin_width=1000).fit_transform([region])
    with pytest.raises(ValueError, match=r"filter_bin_width=0\.001 cuts"):
        fixed.set_params(filter_bin_width=0.001).fit_transform([region])


def test_nested_parameters():
    extractor = RadiomicsExtractor("stat", filters=[Mean(), Riesz(LoG(2))])
    tuned = clone(extractor).set_params(filters__0=LoG(), filters__0__sigma=5)
    tuned.set_params(filters__1__filter__sigma=3)
    assert [made.name for made in tuned.filters] == ["log-5", "riesz-100-log-3"]
    assert extractor.get_params()["filters__1__filter__sigma"] == 2
    assert tuned.set_params(filters__sigma=4, filters=LoG()).filters.sigma == 4
    with pytest.raises(ValueError, match="position"):
        extractor.set_params(filters__2__sigma=1)


def test_a_search_tunes_a_filter():
    X, y = make_lesions(8, spacing=4, random_state=0)
    extractor = RadiomicsExtractor("stat", filters=[LoG()])
    model = make_pipeline(extractor, StandardScaler(), LogisticRegression())
    grid = {"radiomicsextractor__filters__0__sigma": [3, 6]}
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss").fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"filters": "log"}, "such as LoG"), ({"filters": LoG(), "families": "morph"}, "shape")],
)
def test_bad_filters_are_refused_in_fit(parameters, message):
    with pytest.raises(ValueError, match=message):
        RadiomicsExtractor(**parameters).fit([scan(0)])


@pytest.mark.parametrize("padding", ["mirror", "periodic"])
def test_memory_follows_the_lesion_even_at_an_edge(padding):
    image = np.random.default_rng(0).integers(0, 999, (300, 300, 100), dtype=np.int16)
    mask = np.zeros(image.shape, bool)
    mask[100:110, 100:110, :10] = True
    extractor = RadiomicsExtractor(filters=[Wavelet(padding=padding), LoG(2, padding=padding)])
    extractor.fit_transform([scan(0)])
    tracemalloc.start()
    extractor.fit_transform([Region(image, mask)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 2
