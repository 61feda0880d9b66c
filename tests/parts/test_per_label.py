import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skradiomics import DeltaFeatures, QuantletTransformer, RadiomicsExtractor, Region
from skradiomics.model_selection._baseline import log_volumes
from skradiomics.parts import PerLabel
from skradiomics.preprocessing import Normalize, Register, Resample
from skradiomics.region import FailedCaseWarning
from tests.helpers import Mean, three_lesions
from tests.io.dicom.test_contours import segmentation
from tests.io.dicom.writers import PIXELS, save, series, square, structure_set

IMAGE, LABELS = three_lesions(0)
X6 = pd.DataFrame({"region": [Region(*three_lesions(seed)) for seed in range(6)]})


def means(X, labels=None):
    table = PerLabel(Mean(), labels).fit_transform(X)
    return table.filter(like="__mean").rename(columns=lambda name: name.removesuffix("__mean"))


@pytest.mark.parametrize("source", [str, nibabel.load])
def test_all_organs_of_a_ct_by_name(data, source):
    expected = pd.read_csv(data / "ct_organs/labels.csv", index_col="name")
    region = Region(data / "ct_organs/ct.nii.gz", source(data / "ct_organs/organs.nii.gz"))
    found = PerLabel(Mean()).fit_transform([region]).iloc[0]
    assert len(found) == 2 * len(expected) == 122
    assert_allclose(found[expected.index + "__mean"], expected["mean_hu"], atol=5.1e-5)
    assert_array_equal(found[expected.index + "__count"], expected["voxels"])
    assert list(means([region], [5, "spleen", "brain"])) == ["liver", "spleen", "brain"]
    with pytest.raises(ValueError, match="'left_kidney' is not in the mask"):
        region.with_label(["left_kidney", "kidney_right"]).load()
    assert region.with_label("liver").volume == 27 * expected["voxels"]["liver"]


def test_numbers_unions_and_absent_labels():
    X = [Region(IMAGE, LABELS), Region(IMAGE, LABELS * (LABELS != 2))]
    one, two, three = (IMAGE[n == LABELS].mean() for n in (1, 2, 3))
    assert list(means(X)) == ["label_1", "label_2", "label_3"]
    assert_array_equal(means(X), [[one, two, three], [one, np.nan, three]])
    assert_array_equal(means(X, [3, 9]), [[three, np.nan]] * 2)
    both = IMAGE[(LABELS == 1) | (LABELS == 2)].mean()
    assert means(X, {"core": [1, 2]})["core"].tolist() == [both, one]
    assert list(means([Region(IMAGE, LABELS, label=[1, 3])])) == ["label_1", "label_3"]


def test_columns_are_those_of_the_fit():
    model = PerLabel(Mean()).fit([Region(IMAGE, LABELS * (LABELS < 3))])
    found = model.transform([Region(IMAGE, LABELS), Region(IMAGE, LABELS * (LABELS == 3)), None])
    assert found.isna().sum(axis=1).tolist() == [0, 4, 4]


def test_structure_sets_are_matched_by_name(tmp_path):
    slices = series()
    ct = save(slices, tmp_path / "ct")
    small, large = [(1, square(2, 4))], [(2, square(2, 9))]
    X = [
        Region(ct, structure_set(tmp_path / "a", slices, GTV=small, Cord=large)),
        Region(ct, structure_set(tmp_path / "b", slices, Cord=large, GTV=small)),
        Region(ct, structure_set(tmp_path / "c", slices, gtv=small)),
    ]
    gtv, cord = PIXELS[1, 2:5, 2:5].mean(), PIXELS[2, 2:10, 2:10].mean()
    assert means(X[:2]).to_dict("list") == {"GTV": [gtv] * 2, "Cord": [cord] * 2}
    assert list(means(X[:2], [1])) == ["label_1"]
    with pytest.raises(ValueError, match=r"Case 2: Label 'GTV' is not in the mask, but 'gtv' is"):
        means(X, ["GTV"])
    assert means(X, {"GTV": ["GTV", "gtv"]})["GTV"].tolist() == [gtv] * 3
    assert means(X).notna().sum().to_dict() == {"Cord": 2, "GTV": 3}
    assert PerLabel(Mean()).fit(X[:2]).transform(X[2:])["GTV__mean"].item() == gtv
    with pytest.raises(ValueError, match="Label 1 was 'GTV' in the training masks"):
        PerLabel(Mean(), [1]).fit(X[:1]).transform(X[1:2])


def slicer(path, *names):
    """Return a Region whose three labels have names, as many as are given."""
    mask = SimpleITK.GetImageFromArray((LABELS * (len(names) >= LABELS)).astype(np.uint8).T)
    for i, name in enumerate(names):
        for key, value in {"Name": name, "LabelValue": i + 1, "Layer": 0}.items():
            mask.SetMetaData(f"Segment{i}_{key}", str(value))
    SimpleITK.WriteImage(mask, path.with_suffix(".seg.nrrd"))
    return Region(IMAGE, path.with_suffix(".seg.nrrd"))


def test_parts_may_share_labels_and_a_union_loses_none_in_silence(tmp_path):
    one, two, every = (IMAGE[(LABELS > 0) & (n >= LABELS)].mean() for n in (1, 2, 3))
    full, short = slicer(tmp_path / "a", "GTV", "Node", "GTV+5mm"), slicer(tmp_path / "b", "GTV")
    found = means([full], {"own": "GTV", "both": "GTV+Node", "whole": "all"})
    assert_array_equal(found, [[one, two, every]])
    with pytest.raises(ValueError, match=r"Case 1.*as a union it lacks 'Node'"):
        means([full, short], {"both": "GTV+Node"})
    assert_array_equal(means([full, short], {"both": ["GTV", "Node"]}), [[two], [one]])
    assert means([full, short], ["GTV+5mm"]).isna().to_numpy().tolist() == [[False], [True]]
    with pytest.warns(UserWarning, match="'Nodee'"):
        means([full], {"both": ["GTV", "Nodee"]})
    assert means([slicer(tmp_path / "c", "Node", "Node", "GTV")])["Node"].item() == two


def test_a_scan_without_a_mask_is_no_label():
    with pytest.raises(ValueError, match=r"column 'post'.*no mask"):
        means(pd.DataFrame({"pre": [Region(IMAGE, LABELS)], "post": [Region(IMAGE)]}))


def test_an_empty_segment_is_absent(tmp_path):
    slices = series()
    masks = np.stack([PIXELS > 999, PIXELS < 0], axis=3)
    seg = Region(save(slices, tmp_path / "ct"), segmentation(tmp_path / "seg.dcm", slices, masks))
    assert_array_equal(means([seg], ["S1", "S2"]), [[PIXELS[PIXELS > 999].mean(), np.nan]])

    mask = SimpleITK.GetImageFromArray(LABELS.T)
    for i, fields in enumerate([("Tumour", 2, 0), ("Undrawn", 7, 0)]):
        for key, value in zip(("Name", "LabelValue", "Layer"), fields, strict=True):
            mask.SetMetaData(f"Segment{i}_{key}", str(value))
    SimpleITK.WriteImage(mask, tmp_path / "m.seg.nrrd")
    found = means([Region(IMAGE, tmp_path / "m.seg.nrrd")])
    assert found.to_dict("list") == {"Tumour": [IMAGE[LABELS == 2].mean()]}


def test_a_name_cannot_be_found_absent_from_a_mask_without_names(data):
    model = PerLabel(Mean(), ["liver"])
    model.fit([Region(data / "ct_organs/ct.nii.gz", data / "ct_organs/organs.nii.gz")])
    with pytest.raises(ValueError, match=r"Case 0.*has no names"):
        model.transform([Region(IMAGE, LABELS)])


def test_steps_before_it_and_inside_it_apply_to_each_label():
    X = pd.DataFrame({"ct": [Region(IMAGE, LABELS)], "muscle": [Region(IMAGE, LABELS == 0)]})
    steps = Resample(1.5), Normalize(reference="muscle")
    expected = make_pipeline(*steps, Mean()).fit_transform(
        X.assign(ct=X["ct"].iloc[0].with_label(2))
    )
    for model in make_pipeline(*steps, PerLabel(Mean())), PerLabel(make_pipeline(*steps, Mean())):
        assert_array_equal(model.fit_transform(X).filter(like="label_2"), expected)


def test_it_learns_from_the_training_patients_labels_alone():
    X = X6
    parts = [region.with_label(n) for region in X["region"] for n in (1, 2, 3)]
    expected = QuantletTransformer(4).fit(parts[:12]).transform(parts[12:])
    found = PerLabel(QuantletTransformer(4)).fit(X[:4]).transform(X[4:])
    assert_array_equal(found, expected.to_numpy().reshape(2, -1))


def test_a_search_tunes_it_and_its_extractor():
    X, y = X6, np.arange(6) % 2
    model = make_pipeline(PerLabel(RadiomicsExtractor("ih")), LogisticRegression(C=1e-6))
    grid = {"perlabel__extractor__bins": [4, 8], "perlabel__labels": [[1], {"all": [1, 2, 3]}]}
    scores = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss").fit(X, y).cv_results_
    assert len(set(scores["mean_test_score"])) == 4


@pytest.mark.parametrize("inside", [False, True])
def test_labels_are_carried_to_a_follow_up(data, inside):
    ct, organs = (nibabel.load(data / f"ct_organs/{name}.nii.gz") for name in ("ct", "organs"))
    later = nibabel.Nifti1Image(np.asarray(ct.dataobj)[2:] + 100.0, ct.affine)
    X = pd.DataFrame({"pre": [Region(ct, organs)], "post": [Region(later)]})
    labels = ["liver", "spleen"]
    steps = [Register(), PerLabel(Mean(), labels)]
    if inside:
        steps = [PerLabel(make_pipeline(Register(), Mean()), labels)]
    found = make_pipeline(*steps, DeltaFeatures(kind="absolute")).fit_transform(X).iloc[0]
    assert_allclose(found[["delta_post__liver__mean", "delta_post__spleen__mean"]], 100)


def test_a_bad_label_is_named_or_is_nan():
    image = np.where(LABELS == 2, np.nan, IMAGE)
    X = pd.Series({"P1": Region(image, LABELS), "P2": Region(IMAGE, "lost.nii")})
    with pytest.raises(ValueError, match=r"Case 'P1' \(label 2\): Every voxel"):
        means(X[:1])
    with pytest.warns(FailedCaseWarning, match=r"(?s)2 cases.*'P2'.*'P1' \(label 2\)") as seen:
        found = PerLabel(Mean(on_error="nan")).fit_transform(X)
    assert len(seen) == 1
    assert found.isna().sum(axis=1).tolist() == [2, 6]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "must be"),
        ("liver", "must be"),
        ({"a": []}, "must be"),
        ([1, 1], "once"),
        ([7], "They have: 1, 2, 3"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        means([Region(IMAGE, LABELS)], labels)


def test_the_volume_baseline_takes_all_the_labels():
    assert log_volumes([Region(IMAGE, LABELS)], None).iloc[0, 0] == np.log((LABELS > 0).sum())
