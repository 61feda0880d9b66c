"""The ```python blocks of the README and the manual run, in order, page by page."""

import re
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skradiomics.datasets import make_lesions
from tests.helpers import nifti, phantom
from tests.io.dicom.test_suv import pet
from tests.io.dicom.writers import save, square, structure_set
from tests.triangulation.test_align import mammogram

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def cohort():
    make_lesions(10, folder=".", random_state=0)


def two_visits():
    make_lesions(1, folder="scans", random_state=0)
    image, mask = "scans/P001_image.nii.gz", "scans/P001_mask.nii.gz"
    Path("cohort.csv").write_text(f"pre_image,pre_mask,post_image\n{image},{mask},{image}")


def two_readers():
    cohort()
    sheet = pd.read_csv("cohort.csv").rename(columns={"mask": "mask_anna"})
    for row, path in sheet["mask_anna"][:6].items():
        mask = nibabel.load(path)
        sheet.loc[row, "mask_ben"] = f"ben_{row}.nii"
        nifti(np.roll(mask.dataobj, 1, axis=0), mask.affine, f"ben_{row}.nii")
    sheet.to_csv("cohort.csv", index=False)


def two_sequences():
    make_lesions(9, folder=".", random_state=0)
    sheet = pd.read_csv("cohort.csv").rename(columns={"image": "t1"})
    sheet["flair"] = sheet["patient"] + "_flair.nii"
    for t1, flair in zip(sheet["t1"], sheet["flair"], strict=True):
        scan = nibabel.load(t1)
        nifti(np.abs(scan.get_fdata()) ** 0.5, scan.affine, flair)
    sheet.to_csv("mr.csv", index=False)


def several_lesions():
    make_lesions(24, folder=".", random_state=0)
    sheet = pd.read_csv("cohort.csv")[["image", "mask"]]
    patient = np.repeat(range(12), [1, 2, 3] * 4)
    follow_up = {"event": (patient % 4 > 0) * 1, "months": 6 + 3 * patient}
    follow_up["age"] = 50 + 7 * patient % 23
    sheet = sheet.assign(patient=patient, lesion=range(24), **follow_up)
    sheet.to_csv("lesions.csv", index=False)


def mammograms():
    risk = np.linspace(-1, 1, 24)
    files = [f"{i}.png" for i in range(len(risk))]
    for file, level in zip(files, risk, strict=True):
        Image.fromarray(mammogram(spot=30 * level)[0].astype(np.uint8)).save(file)
    years = np.random.default_rng(0).exponential(np.exp(-3 * risk))
    columns = {"left_cc": files, "right_cc": files, "event": (years < 5) * 1, "years": years}
    pd.DataFrame(columns).to_csv("cohort.csv", index=False)


def pyradiomics_study():
    image, mask = phantom()
    nifti(image, path="ct.nii.gz")
    nifti(2 * mask, path="mask.nii.gz")
    Path("params.yaml").write_text("setting:\n  binWidth: 10\n")


def dicom_export():
    slices = pet()
    structure_set(save(slices, Path("export")) / "rs", slices, GTV=[(1, square(2, 9))])


# The files that a page takes its reader to have.
FILES = {
    "README.md": cohort,
    "delta.md": two_visits,
    "readers.md": two_readers,
    "habitats.md": two_sequences,
    "parts.md": several_lesions,
    "triangulation.md": mammograms,
    "pyradiomics.md": pyradiomics_study,
    "dicom.md": dicom_export,
}


def tutorial_says_what_it_shows(scope):
    scores, result = scope["study"].scores, scope["result"]
    assert scope["features"].shape[1] > len(scope["y"])
    assert scores.loc["volume", "ci_low"] < 0.5 < scores.loc["volume", "ci_high"]
    assert result.scores.loc["radiomics", "mean"] > 0.8
    assert result.calibration_summary.loc["radiomics", "intercept_high"] < 0
    assert result.at_threshold.loc["radiomics", "specificity"] < 0.5


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name in FILES:
        FILES[page.name]()
    scope = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, str(page), "exec"), scope)
    if page.name == "start.md":
        tutorial_says_what_it_shows(scope)
