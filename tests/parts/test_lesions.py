import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skradiomics import RadiomicsExtractor, Region, read_cohort
from skradiomics.cohort import check_cohort
from skradiomics.ellipsoid import SUVFeatures
from skradiomics.parts import PerLabel, PoolLesions, TumorBurden, collect_lesions
from skradiomics.preprocessing import Register, Resample, Resegment, Ring, Surround, split_lesions
from skradiomics.quantlets import QuantileFeatures
from skradiomics.region import BaseRegionExtractor, FailedCaseWarning
from tests.helpers import Mean, nifti, three_lesions
from tests.io.dicom.writers import PIXELS, save, series, square, structure_set

IMAGE, LABELS = three_lesions(0)
POOLINGS = ["volume_weighted", "largest", "mean", "min", "max", "std", "sum"]


def rows_of(image, labels, patient="P"):
    numbers = np.unique(labels[labels > 0])
    return pd.DataFrame(
        {"region": [Region(image, labels == n) for n in numbers]}, [patient] * len(numbers)
    )


def forms(image, labels):
    """Yield one patient's lesions as components, as labels, and as rows that were collected."""
    yield [Region(image, labels > 0)], "components"
    yield [Region(image, labels)], "labels"
    yield collect_lesions(rows_of(image, labels)), "components"
    yield (
        collect_lesions(
            split_lesions([Region(image, labels > 0)], min_distance=0, min_voxels=1).lesions
        ),
        "components",
    )


def test_the_published_values_of_eleven_lesions(data):
    folder = data / "pet_eleven_lesions"
    X, report = (
        [Region(folder / "suv.nii.gz", folder / "lesions.nii.gz")],
        pd.read_csv(folder / "expected.csv"),
    )
    found = TumorBurden("labels").fit_transform(X).iloc[0]
    assert found["n_lesions"] == 11
    assert found["volume_ml"] == pytest.approx(report["Volume"].sum(), rel=1e-4)
    assert found["tlg"] == pytest.approx(report["Total Lesion Glycolysis"].sum(), rel=1e-4)
    assert found["largest_ml"] == pytest.approx(report["Volume"].max(), rel=1e-4)
    assert found["dmax_mm"] == pytest.approx(124.79, abs=0.005)
    touching = TumorBurden().fit_transform(X).iloc[0]
    assert touching["n_lesions"] == 5
    assert_allclose(touching[["volume_ml", "tlg"]], found[["volume_ml", "tlg"]])
    pooled = PoolLesions(SUVFeatures(), ["mean", "largest"], "labels").fit_transform(X).iloc[0]
    assert pooled["mean__suv_mean"] == pytest.approx(report["SUV Mean"].mean(), abs=4e-4)
    assert pooled["largest__suv_mean"] == pytest.approx(
        report["SUV Mean"][report["Volume"].idxmax()], abs=4e-4
    )


def test_lung_nodules_are_cross_validated_by_patient(data):
    nodules = read_cohort(data / "lidc_nodules/cohort.csv", row="nodule")
    patients = collect_lesions(nodules, aggregate={"suspicious": "max"})
    assert len(patients) == 225
    features = make_union(
        PoolLesions(RadiomicsExtractor(["morph", "stat"]), how="largest"), TumorBurden()
    )
    model = make_pipeline(
        Resample(1), features, SimpleImputer(), StandardScaler(), LogisticRegression(C=0.1)
    )
    scores = cross_val_score(model, patients[["region"]], patients["suspicious"], scoring="roc_auc")
    assert scores.mean() > 0.85
    burden = TumorBurden().fit_transform(patients[["region"]])
    assert_array_equal(burden["n_lesions"], nodules.groupby(level=0, sort=False).size())
    assert_array_equal(burden["dmax_mm"] > 0, burden["n_lesions"] > 1)


@given(st.integers(0, 10**6))
def test_every_form_gives_what_scipy_does(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(5, size=(14, 12, 6))
    corner = np.indices(image.shape).sum(axis=0) < 3  # the largest
    labels, n = ndimage.label(corner | (rng.random(image.shape) > 0.99), np.ones((3, 3, 3)))
    numbers = np.arange(1, n + 1)
    means, sizes = ndimage.mean(image, labels, numbers), np.bincount(labels.ravel())[1:]
    pooled = [
        image[labels > 0].mean(),
        means[sizes.argmax()],
        means.mean(),
        means.min(),
        means.max(),
        means.std(),
        means.sum(),
    ]
    centres = np.array(ndimage.center_of_mass(labels > 0, labels, numbers))
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    burden = [
        n,
        sizes.sum() / 1e3,
        sizes.max() / 1e3,
        image[labels > 0].sum() / 1e3,
        distances.max(),
        distances[sizes.argmax()].max(),
    ]
    for X, by in forms(image, labels):
        found = PoolLesions(Mean(), POOLINGS, by).fit_transform(X)
        assert_allclose(found[[f"{how}__mean" for how in POOLINGS]].iloc[0], pooled, atol=1e-12)
        assert_allclose(TumorBurden(by).fit_transform(X).iloc[0], burden)


def test_one_lesion_gives_the_extractors_own_row():
    X = [Region(IMAGE, LABELS == 1)]
    expected = RadiomicsExtractor().fit_transform(X)
    pd.testing.assert_frame_equal(
        PoolLesions(RadiomicsExtractor()).fit_transform(X), expected, check_exact=True
    )


def test_what_counts_as_a_lesion():
    mask = np.array([[1, 1, 1, 0, 1, 0, 0, 0, 1, 1]])

    def count(**rule):
        X = [Region(np.ones(mask.shape), mask)]
        pooled = PoolLesions(Mean(), "sum", **rule).fit_transform(X)["mean"][0]
        assert pooled == TumorBurden(**rule).fit_transform(X)["n_lesions"][0]
        return pooled

    assert [count(), count(min_distance=3), count(min_voxels=3)] == [3, 2, 1]
    with pytest.raises(ValueError, match="Lower min_voxels"):
        count(min_voxels=4)


@pytest.mark.parametrize("step", [Ring(0, 9), Surround(12)])
# After interpolation, a voxel outside every lesion is less than half tumour.
@pytest.mark.parametrize(("first", "most"), [((), 10), ((Resample(0.5),), 55)])
def test_a_lesions_surroundings_hold_no_other_lesion(step, first, most):
    image = np.where(LABELS > 0, 100.0, 10.0)
    extractor = make_pipeline(*first, step, QuantileFeatures([1]))
    lesions = split_lesions([Region(image, LABELS > 0)], min_distance=2).lesions
    assert extractor.fit_transform(lesions)["quantile_1"].le(most).tolist() == [True] * 3
    for X, by in forms(image, LABELS):
        assert PoolLesions(extractor, "max", by).fit_transform(X)["quantile_1"].item() <= most
    assert extractor.fit_transform([Region(image, LABELS == 1)])["quantile_1"].item() == 100


def test_an_undefined_feature_is_pooled_over_the_lesions_that_have_it():
    class Partial(BaseRegionExtractor):
        def measure(self, region):
            size = region.volume
            return {"size": size if size > 130 else np.nan, "never": np.nan}

    found = PoolLesions(Partial(), POOLINGS).fit_transform([Region(IMAGE, LABELS)]).iloc[0]
    assert_allclose(
        found.filter(like="size"), [(168**2 + 210**2) / 378, 210, 189, 168, 210, 21, 378]
    )
    assert found.filter(like="never").isna().all()


def test_a_lesion_that_fails_is_not_left_out_of_the_pool():
    X = pd.Series({"P1": Region(IMAGE * (LABELS != 1), LABELS), "P2": Region(IMAGE, LABELS)})
    with pytest.raises(ValueError, match=r"Case 'P1' \(lesion \d\): The mask is empty after"):
        PoolLesions(make_pipeline(Resegment(0.001), Mean())).fit_transform(X)
    tolerant = make_pipeline(Resegment(0.001), Mean(on_error="nan"), SimpleImputer())
    with pytest.warns(FailedCaseWarning, match="1 case"):
        assert PoolLesions(tolerant).fit_transform(X)["mean"].isna().tolist() == [True, False]


def test_a_bad_lesion_spoils_only_its_own_cell():
    good, bad = Region(IMAGE, LABELS), Region(np.where(LABELS == 2, np.nan, IMAGE), LABELS)
    X = pd.DataFrame({"pre": [good, good], "post": [good, bad]}, ["A", "A"])
    with pytest.warns(FailedCaseWarning, match="Every voxel of this lesion is NaN"):
        found = PoolLesions(Mean(on_error="nan")).fit_transform(X)
    assert found.filter(like="mean").isna().to_numpy().tolist() == [[False, False], [False, True]]


def test_nestings_that_would_mislead_are_refused():
    X = [Region(IMAGE, LABELS)]
    with pytest.raises(ValueError, match="Put Register before"):
        PoolLesions(make_pipeline(Register(), Mean())).fit(X)
    with pytest.raises(ValueError, match=r"PerLabel\(PoolLesions"):
        PoolLesions(PerLabel(Mean())).fit(X)
    assert (
        PerLabel(PoolLesions(Mean())).fit_transform(X)["label_2__mean"][0]
        == IMAGE[LABELS == 2].mean()
    )


def test_each_visit_is_pooled_by_its_own_lesions():
    later_image, later = three_lesions(1)
    later[later == 3] = 0
    X = pd.DataFrame(
        {"pre": [Region(IMAGE, LABELS)] * 2, "post": [Region(later_image, later), None]}
    )
    found = PoolLesions(
        make_pipeline(Mean(), SimpleImputer()).set_output(transform="pandas")
    ).fit_transform(X)
    assert_allclose(found["pre__mean"], IMAGE[LABELS > 0].mean())
    assert_allclose(found["post__mean"], [later_image[later > 0].mean(), np.nan])
    with pytest.raises(ValueError, match="after PoolLesions"):
        PoolLesions(make_pipeline(Mean(), SimpleImputer(), PCA(1))).fit(X)


def test_named_segments_need_a_choice_and_count_once_where_they_overlap(tmp_path):
    slices = series()
    contours = structure_set(
        tmp_path / "rs", slices, GTV=[(1, square(2, 5))], Node=[(1, square(4, 7))]
    )
    region = Region(save(slices, tmp_path / "ct"), contours)
    with pytest.raises(ValueError, match="Choose with label="):
        TumorBurden().fit_transform([region])
    inside = np.zeros(PIXELS.shape, bool)
    inside[1, 2:6, 2:6] = inside[1, 4:8, 4:8] = True
    for X, by, n in ([region], "labels", 2), ([region.with_label("all")], "components", 1):
        found = TumorBurden(by).fit_transform(X).iloc[0]
        assert_allclose(
            found[["n_lesions", "volume_ml", "tlg"]], [n, 28 * 0.006, PIXELS[inside].sum() * 0.006]
        )


def test_distances_need_common_coordinates():
    def dmax(*images):
        rows = pd.DataFrame({"region": list(map(Region, images))}, ["P"] * len(images))
        return TumorBurden().fit_transform(collect_lesions(rows))["dmax_mm"].item()

    one, other, shifted = np.ones((3, 3, 3)), np.full((5, 5, 5), 2.0), np.eye(4)
    shifted[:3, 3] = [29, 39, -1]
    assert dmax(nifti(one, np.eye(4)), nifti(other, shifted)) == 50
    assert np.isnan(dmax(nifti(one, np.eye(4)), nifti(other, np.eye(4))))
    assert np.isnan(dmax(one, other))


def test_collecting_keeps_order_and_each_patients_columns():
    rows = pd.concat([rows_of(IMAGE, LABELS, "B"), rows_of(IMAGE, LABELS == 1, "A")]).iloc[
        [0, 3, 1, 2]
    ]
    rows = rows.assign(age=[70, 50, 70, np.nan], grade=[1, 2, 3, 1], size=[1, 2, 3, 4]).rename_axis(
        "patient"
    )
    for X, id in (
        (rows, None),
        (rows.reset_index(), "patient"),
        (rows.set_index("size", append=True), "patient"),
    ):
        patients = collect_lesions(X, id=id, aggregate={"grade": "max"})
        assert patients.drop(columns="region").to_dict("index") == {
            "B": {"age": 70, "grade": 3},
            "A": {"age": 50, "grade": 2},
        }
        assert [group.volume for group in patients["region"]] == [
            (LABELS > 0).sum(),
            (LABELS == 1).sum(),
        ]
    with pytest.raises(ValueError, match="id="):
        collect_lesions(rows.reset_index())
    with pytest.raises(ValueError, match=r"Case 'B'.*PoolLesions"):
        RadiomicsExtractor().fit_transform(patients[["region"]])
    assert list(check_cohort(patients).index) == ["B", "B", "B", "A"]


@pytest.mark.parametrize("inside", [False, True])
def test_a_collected_lesion_keeps_its_own_organ(inside):
    rows = rows_of(IMAGE, LABELS)
    rows["organ"] = [Region(IMAGE, ndimage.binary_dilation(n == LABELS)) for n in (1, 2, 3)]
    expected = make_pipeline(Surround(organ="organ"), Mean()).fit_transform(rows).sum()
    model = make_pipeline(Surround(organ="organ"), PoolLesions(Mean(), "sum"))
    if inside:
        model = PoolLesions(make_pipeline(Surround(organ="organ"), Mean()), "sum")
    assert_allclose(model.fit_transform(collect_lesions(rows)).iloc[0], expected)


@pytest.mark.parametrize(
    "options", [{"how": "median"}, {"how": []}, {"by": "size"}, {"min_voxels": 0}]
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        PoolLesions(Mean(), **options).fit([Region(IMAGE, LABELS)])
