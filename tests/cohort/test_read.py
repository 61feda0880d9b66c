import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from skradiomics import read_cohort

CLEAN = """patient,image,mask,age,dose,site
007,scans/a.nii,scans/m.nii,61,1.5,"Köln, Uni"
NA,scans/b.nii,scans/m.nii,,1234.25,=1+1
"""
EXPECTED = pd.DataFrame(
    {"age": [61, np.nan], "dose": [1.5, 1234.25], "site": ["Köln, Uni", "=1+1"]},
    pd.Index(["007", "NA"], name="patient"),
)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "scans").mkdir()
    for name in "abm":
        (tmp_path / "scans" / f"{name}.nii").touch()

    def read(text, **options):
        path = tmp_path / "cohort.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_cohort(path, **options)

    return read


def check_is_clean(cohort, folder):
    assert_frame_equal(cohort.drop(columns="region"), EXPECTED)
    assert [r.image for r in cohort["region"]] == [folder / "scans/a.nii", folder / "scans/b.nii"]


def with_separator(separator):
    return CLEAN.replace(",", separator).replace(f"Köln{separator}", "Köln,")


@pytest.mark.parametrize("options", [{}, {"regions": {"region": ("image", "mask")}}])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        with_separator("\t"),
        with_separator(";").replace("1.5", "1,5").replace("1234.25", "1.234,25"),
        "sep=;\n" + with_separator(";"),
        CLEAN.replace("1234.25", '"1,234.25"'),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "Image and mask list,,,,,\nExported, by hand\n\n" + CLEAN,
        CLEAN.replace("patient,image,mask,age", " Patient , IMAGE,Mask , age\xa0"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",,", ",N/A,").replace(",scans", ", scans"),
    ],
)
def test_sheets_as_people_save_them(read, tmp_path, text, options):
    check_is_clean(read(text, id="patient", **options), tmp_path)


def test_xlsx(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the cohort"])
    page = book.create_sheet("Cases")
    page.append(["Sarcoma study"])
    page.append([None, "patient", "image", "mask", "age", "dose", "site"])
    page.append([None, 7, "scans\\a.nii", "scans/m.nii", 61, "1,5", "Köln, Uni"])
    page.append([None, "NA", '"scans/b.nii"', "scans/m.nii", None, 1234.25, "=1+1"])
    page["B3"].number_format, page["G4"].data_type = "000", "s"
    book.save(tmp_path / "c.XLSX")
    check_is_clean(read_cohort(tmp_path / "c.XLSX"), tmp_path)
    book.copy_worksheet(page)
    book.save(tmp_path / "c.XLSX")
    with pytest.raises(ValueError, match="Choose with sheet="):
        read_cohort(tmp_path / "c.XLSX")
    check_is_clean(read_cohort(tmp_path / "c.XLSX", sheet="Cases"), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("cp1252"), "Save it as CSV UTF-8"),
        (CLEAN.replace('"', ""), "row 2 has more cells"),
        (CLEAN.replace('Uni"', "Uni"), "row 2.*never closed"),
        (CLEAN.replace("dose", "age"), r"several columns named \['age'\]"),
        (CLEAN.replace("1.5", '"1,5"'), "mixes decimal marks: 1,5 in row 2"),
        (CLEAN.replace("1.5", "2").replace("1234.25", '"1,234"'), "Row 3.*Pass decimal="),
        (CLEAN.replace("image", "ct"), "no header with image and mask columns.*'ct'"),
        (CLEAN.replace("site", "id"), "Choose with id="),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "no header"),
    ],
)
def test_unclear_sheets_are_refused_with_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_unclear_sheets(read, tmp_path):
    check_is_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"), tmp_path)
    text = "image;mask;dose\nscans/a.nii;scans/m.nii;1,234"
    assert [read(text, decimal=mark)["dose"][0] for mark in ".,"] == [1234, 1.234]


def test_one_message_lists_every_problem(read):
    text = (
        "id,image,mask\nA,x.nii,scans/m.nii\nB,scans/a.nii,\nB,scans/a.nii,y.nii\n,scans/a.nii,\n"
    )
    with pytest.raises(ValueError, match="Mend these rows") as caught:
        read(text)
    for part in "rows 3, 4: duplicate id 'B'", "row 3 ('B'): mask is empty", "x.nii", "y.nii":
        assert part in str(caught.value)
    assert "row 5: the id is empty" in str(caught.value)
    with pytest.raises(FileNotFoundError, match=r"row 2 \('A'\): image 'x\.nii'"):
        read(text[: text.index("B")])


def test_visits_and_labels(read):
    text = "id,visit,image,mask,roi name,label\nA,pre,{0},GTV,0\nA,post,{0},2,1\nB,pre,{0},,0\n"
    text = text.format("scans/a.nii,scans/m.nii")
    cohort = read(text, row="visit", label="ROI_name")
    assert cohort.index.tolist() == ["A", "A", "B"]
    assert list(cohort) == ["region", "visit", "roi name", "label"]
    assert [region.label for region in cohort["region"]] == ["GTV", "2", None]
    with pytest.raises(ValueError, match="duplicate id 'A' with visit 'pre'"):
        read(text.replace("post", "pre"), row="visit")


def test_several_modalities_and_a_missed_visit(read):
    text = (
        "pre__t1_image,pre__t1_mask,PET Image,PET mask,scan_date\nscans/a.nii,scans/m.nii,,,May\n"
    )
    cohort = read(text, allow_empty=True)
    assert list(cohort) == ["pre__t1", "pet", "scan_date"]
    assert cohort["pet"][0] is None
    assert read(text, regions={"t1": ("pre__t1_image", None)})["t1"][0].mask is None


def test_seeded_corruptions_give_a_table_or_a_clear_error(read):
    rng = np.random.default_rng(0)
    messages = []
    for _ in range(300):
        raw = np.frombuffer(CLEAN.encode(), dtype=np.uint8).copy()
        raw[rng.integers(0, len(raw), 2)] = rng.choice(list(b'\0\n\r",;.-e9 \xff'), 2)
        try:
            assert len(read(raw.tobytes())) in (1, 2)
        except (ValueError, FileNotFoundError) as error:
            messages.append(str(error))
    assert 100 < len(messages) < 300
    assert all("cohort.csv" in text or "olumn '" in text for text in messages)


def test_the_sarcoma_cohort_agrees_with_pandas(data):
    cohort = read_cohort(data / "sts" / "cohort.csv")
    expected = pd.read_csv(data / "sts" / "cohort.csv", index_col="patient")
    assert_frame_equal(cohort.drop(columns="region"), expected.iloc[:, 2:])
    sizes = [len(region.intensities()) for region in cohort["region"]]
    assert (len(sizes), min(sizes), max(sizes)) == (51, 239, 30711)


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["patient", "image", "mask", "age"])
    book.active.append(["007", "scans/a.nii", "scans/m.nii", 61, "a remark"])
    return book


def test_a_formatted_cell_in_the_far_corner_of_a_worksheet(read, tmp_path):
    book = workbook()
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "c.xlsx")
    cohort = read_cohort(tmp_path / "c.xlsx").drop(columns="region")
    assert cohort.to_dict("index") == {"007": {"age": 61, "column_5": "a remark"}}


def test_seeded_corruptions_of_a_workbook_give_a_table_or_a_clear_error(read, tmp_path):
    path, rng, refused = tmp_path / "c.xlsx", np.random.default_rng(0), 0
    workbook().save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for name in ["xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/workbook.xml"] * 30:
        raw = np.frombuffer(parts[name], dtype=np.uint8).copy()
        raw[rng.integers(len(raw))] = rng.choice(list(b"09Z<"))
        with zipfile.ZipFile(path, "w") as archive:
            for part, content in (parts | {name: raw.tobytes()}).items():
                archive.writestr(part, content)
        try:
            assert len(read_cohort(path)) == 1
        except (ValueError, FileNotFoundError) as error:
            refused += "c.xlsx" in str(error)
    assert 30 < refused < 90


def test_a_shared_mask_serves_only_the_columns_of_images(read):
    header = "id,ct_image,pet_scan_path,ct_scan_date,mask\n"
    cohort = read(header + "A,scans/a.nii,scans/b.nii,2020-01-31,scans/m.nii")
    assert list(cohort) == ["ct", "pet", "ct_scan_date"]


@pytest.mark.parametrize("cell", ["~$a.nii", "a remark " * 40])
def test_text_that_can_be_no_path_is_listed_as_missing(read, cell):
    with pytest.raises(FileNotFoundError, match=r"row 2 \('007'\): image .* does not exist"):
        read(CLEAN.replace("scans/a.nii", cell))
