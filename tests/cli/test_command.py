import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skradiomics import RadiomicsExtractor, read_cohort
from skradiomics.cli import main
from skradiomics.cohort import write_sheet
from skradiomics.datasets import make_lesions
from skradiomics.preprocessing import Resample, Resegment
from skradiomics.region import clear_cache
from tests.io.dicom.writers import save, series, square, structure_set


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_lesions(4, folder=".", random_state=0)[0]


def run(line):
    return main(line.split())


def stored_cases(folder):
    return {(path, path.stat().st_ino) for path in folder.glob(".*.cache/*/*/*")}


def read(path):
    return (pd.read_excel if path.endswith("xlsx") else pd.read_csv)(path, index_col=0)


@pytest.mark.parametrize("output", ["features.csv", "features.xlsx"])
def test_a_sheet_gives_the_librarys_table_and_its_settings(study, tmp_path, output, capsys):
    before = set(tmp_path.iterdir())
    assert run(f"extract cohort.csv -o {output} --spacing 2 --lower -1 --bin-width 0.5") == 0
    model = make_pipeline(Resample(2), Resegment(-1), RadiomicsExtractor(bin_width=0.5))
    expected, found = model.fit_transform(study), read(output)
    assert list(found) == ["outcome", *expected]
    assert_allclose(found.loc[expected.index, expected.columns], expected, rtol=1e-12)
    settings = json.loads((tmp_path / "features.settings.json").read_text())
    assert settings["steps"]["RadiomicsExtractor"]["bin_width"] == 0.5
    assert {p.name for p in set(tmp_path.iterdir()) - before} == {output, "features.settings.json"}
    assert "4/4" in capsys.readouterr().err


def test_one_image_in_a_new_process_with_workers(study):
    line = "extract P001_image.nii.gz P001_mask.nii.gz --families stat --label 1 -j 2"
    subprocess.run([sys.executable, "-m", "skradiomics", *line.split()], check=True)
    assert read("features.csv")["stat_max"].item() == pytest.approx(
        study.iloc[0, 0].intensities().max()
    )


def test_a_pyradiomics_parameter_file(study, tmp_path):
    (tmp_path / "p.yaml").write_text("featureClass:\n  firstorder: [Mean]\n")
    assert run("extract cohort.csv --pyradiomics p.yaml") == 0
    means = [region.intensities().mean() for region in study["region"]]
    assert_allclose(read("features.csv")["original_firstorder_Mean"], means)


def test_a_bad_case_stops_or_is_skipped_and_the_run_resumes(tmp_path, capsys):
    whole = (tmp_path / "P003_mask.nii.gz").read_bytes()
    (tmp_path / "P003_mask.nii.gz").write_bytes(whole[:99])
    (tmp_path / "features.csv").write_text("earlier")
    assert run("extract cohort.csv -q") == 1
    assert capsys.readouterr().err.startswith("Error: Case 'P003'")
    assert (tmp_path / "features.csv").read_text() == "earlier"
    assert run("check cohort.csv") == 3
    assert "Problem in P003" in capsys.readouterr().out
    assert run("extract cohort.csv --keep-going") == 3
    assert read("features.csv")["stat_mean"].isna().tolist() == [False, False, True, False]

    (tmp_path / "P003_mask.nii.gz").write_bytes(whole)
    clear_cache()
    entries = stored_cases(tmp_path)
    assert len(entries) == 3
    assert run("extract cohort.csv --cache .features.csv.cache") == 0
    # A case that is measured again gets a new file.
    assert entries < stored_cases(tmp_path)
    assert len(stored_cases(tmp_path)) == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("extract cohort.csv -o ./cohort.csv", "is an input"),
        ("check cohort.csv -o cohort.csv", "is an input"),
        ("extract cohort.csv -o features.doc", "end the name in"),
        ("extract cohort.csv -o nowhere/f.csv", "folder that exists"),
        ("extract absent.csv", "does not exist"),
        ("extract P001_image.nii.gz", "not a cohort sheet"),
        ("extract cohort.csv --encoding klingon", "klingon"),
        ("extract cohort.csv --families shape", "families must be one of"),
        ("extract cohort.csv --spacing 0", "spacing must be"),
        ("extract cohort.csv --round", "--spacing too"),
        ("extract cohort.csv --pyradiomics p.yaml --bins 8", "set bins in the parameter file"),
        ("scan . -o cohort.csv", "exists"),
        ("scan . -o new.csv --only dicom", "no DICOM"),
        ("extract cohort.csv --modality CT", "--modality names ['CT']"),
        ("extract cohort.csv --align mirror", "--align mirror is no column"),
        ("extract cohort.csv --pixel-size 0", "--pixel-size takes"),
        ("extract cohort.csv --bin-width 0", "--bin-width must"),
        ("extract cohort.csv -j 0", "--jobs must"),
    ],
)
def test_bad_input_is_one_message_and_changes_nothing(line, message, capsys, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(line) == 1
    assert message in capsys.readouterr().err.partition("Error: ")[2]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("sheet", ["scans.csv", "scans.xlsx"])
def test_dicom_with_names_like_formulas(tmp_path, sheet, capsys):
    slices = series(PatientID="=1+1")
    save(slices + series(), tmp_path / "export")
    rois = {"+5 mm": [(1, square(2, 5))], "@GTV": [(1, square(2, 3))]}
    structure_set(tmp_path / "export/rs", slices, **rois)
    assert run(f"scan export -o {sheet}") == 0
    assert "1 series without a contour were left out" in capsys.readouterr().out
    assert read_cohort(sheet).index.tolist() == ["=1+1"] * 2
    for output in "f.csv", "f.xlsx":
        assert run(f"extract {sheet} -o {output} --families morph") == 0
    found = read("f.csv")
    assert found.index[0] == "'=1+1"
    assert found.set_index("roi")["morph_vol_approx"].to_dict() == {"'+5 mm": 96, "'@GTV": 24}
    cell = openpyxl.load_workbook("f.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize("dtype", [object, "category", "Int64"])
def test_whole_numbers_stay_whole_beside_an_empty_cell(tmp_path, dtype):
    ids = pd.Series([2**60 + 1, None, 1], dtype=object).astype(dtype)
    write_sheet(pd.DataFrame({"id": ids, "row": list("abc")}), "t.csv")
    written = (tmp_path / "t.csv").read_text(encoding="utf-8-sig").split()
    assert written == ["id,row", "1152921504606846977,a", ",b", "1,c"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_sheet(pd.DataFrame({"-x": [1]}), "t.csv")
    with pytest.raises(UnicodeError):
        write_sheet(pd.DataFrame({"x": ["\udc80"]}, dtype=object), "t.csv")
    assert (tmp_path / "t.csv").read_text(encoding="utf-8-sig").split() == ["'-x", "1"]
    assert not list(tmp_path.glob(".*"))


def test_the_sarcoma_export_takes_one_modality_at_a_time(data, capsys):
    assert main(["scan", str(data / "sts/dicom"), "-o", "sts.csv"]) == 0
    assert run("extract sts.csv") == 1
    assert "CT, MR, PT, and one run" in capsys.readouterr().err
    assert run("extract sts.csv --modality pt") == 0
    assert read("features.csv")["modality"].tolist() == ["PT"]
    assert run("extract sts.csv --modality CT MR PT") == 0
    table = read("features.csv").set_index("modality")
    assert table.loc["PT", "morph_vol_approx"] == pytest.approx(555 * 5.46875**2 * 3.27)
    assert np.isfinite(table.iloc[:, -174:]).all(axis=None)
    assert len(table) == 3


def test_rows_without_ids_are_told_apart_by_their_paths():
    sheet = pd.read_csv("cohort.csv")[["image", "mask"]]
    sheet.to_csv("paths.csv", index=False)
    assert run("extract paths.csv --families stat") == 0
    assert pd.read_csv("features.csv").iloc[:, :2].equals(sheet)
