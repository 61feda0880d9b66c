"""One label, a union or all labels, from a sheet in Python and in the command."""

import pandas as pd
import pytest

from skradiomics import read_cohort
from skradiomics.cli import main
from tests.helpers import nifti, three_lesions
from tests.io.dicom.writers import PIXELS, save, series, square, structure_set

IMAGE, LABELS = three_lesions(0)


@pytest.fixture(autouse=True)
def _sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nifti(IMAGE, path="t1.nii.gz")
    nifti(LABELS, path="a.nii.gz")
    nifti(LABELS * (LABELS != 3), path="b.nii.gz")
    rows = 'patient,image,mask,part\nA,t1.nii.gz,a.nii.gz,"1,3"\nB,t1.nii.gz,b.nii.gz,2+3\n'
    (tmp_path / "cohort.csv").write_text(rows)


def mean(*labels):
    return pytest.approx(IMAGE[sum(n == LABELS for n in labels) > 0].mean())


def extract(arguments):
    assert main(f"extract cohort.csv --families stat -q {arguments}".split()) == 0
    return pd.read_csv("features.csv")


@pytest.mark.parametrize(
    ("label", "flags", "expected"),
    [
        (2, "--label 2", [mean(2), mean(2)]),
        ([1, 3], "--label 1+3", [mean(1, 3), mean(1)]),
        ("1,3", "--label 1 --label 3", [mean(1, 3), mean(1)]),
        ("Part", "--label part", [mean(1, 3), mean(2)]),
        ("all", "--label 1,2,3", [mean(1, 2, 3), mean(1, 2)]),
    ],
)
def test_a_label_for_the_cohort_or_for_each_row(label, flags, expected):
    regions = read_cohort("cohort.csv", label=label)["region"]
    assert [region.intensities().mean() for region in regions] == expected
    assert extract(flags)["stat_mean"].tolist() == expected


def test_the_command_measures_all_labels():
    table = extract("--label all").filter(like="stat_mean")
    assert list(table) == [f"label_{n}__stat_mean" for n in (1, 2, 3)]
    assert table.iloc[0].tolist() == [mean(1), mean(2), mean(3)]
    assert table.iloc[1].isna().tolist() == [False, False, True]


def test_names_in_a_sheet_as_the_first_release_wrote_it(tmp_path):
    slices = series()
    rois = {"GTV": [(1, square(2, 5))], "Node": [(2, square(2, 5))], "GTV+5mm": [(3, square(0, 7))]}
    structure_set(save(slices, tmp_path / "ct") / "rs", slices, **rois)
    lines = ["patient,date,modality,description,roi,image,series_uid,mask"]
    for roi in "GTV+5mm", "GTV+Node", "GTV+9mm":
        lines.append(f"P1,2024-01-31,CT,,{roi},ct,{slices[0].SeriesInstanceUID},ct/rs")
    (tmp_path / "cohort.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    named, union, absent = read_cohort("cohort.csv")["region"]
    assert named.intensities().mean() == PIXELS[3, :8, :8].mean()
    assert union.intensities().mean() == PIXELS[1:3, 2:6, 2:6].mean()
    with pytest.raises(ValueError, match=r"'GTV\+9mm' is not in the mask"):
        absent.load()


@pytest.mark.parametrize("label", ["roi", "all"])
def test_the_comma_of_a_union_is_no_decimal_mark(tmp_path, label):
    rows = (
        'patient,image,mask,roi,psa\nA,t1.nii.gz,a.nii.gz,"1,2",3.125\nB,t1.nii.gz,a.nii.gz,3,4.250'
    )
    (tmp_path / "cohort.csv").write_text(rows)
    found = read_cohort("cohort.csv", label=label).drop(columns="region")
    assert found.to_dict("list") == {"roi": ["1,2", "3"], "psa": [3.125, 4.25]}
