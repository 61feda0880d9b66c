"""IBSI-2's response maps and feature values."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skradiomics import RadiomicsExtractor, Region
from skradiomics.filters import Gabor, Laws, LoG, Mean, Riesz, Simoncelli, Wavelet
from skradiomics.preprocessing import Resample, Resegment


def settings(path):
    table = pd.read_csv(path)
    return [row.dropna().to_dict() for _, row in table.iterrows()]


def build(row):
    kind, dimensions = row["filter"].removeprefix("riesz_"), int(row["dimensions"][0])
    pooling = row.get("pooling")
    if kind == "mean":
        made = Mean(int(row["support"]), dimensions=dimensions)
    elif kind == "log":
        made = LoG(row["sigma_mm"], truncate=row["cutoff_sigmas"], dimensions=dimensions)
    elif kind == "laws":
        energy = int(row["energy_distance"]) if "energy_distance" in row else None
        made = Laws(row["kernel"], pooling=pooling, energy=energy)
    elif kind == "gabor":
        made = Gabor(
            row["sigma_mm"],
            wavelength=row["lambda_mm"],
            gamma=row["gamma"],
            theta=row.get("theta_deg", 0),
            theta_step=row.get("theta_step_deg"),
            orthogonal_planes=bool(row["orthogonal_planes"]),
        )
    elif kind == "wavelet":
        made = Wavelet(row["wavelet"], band=row["kernel"], level=int(row["level"]), pooling=pooling)
    else:
        made = Simoncelli(int(row["level"]), dimensions=dimensions)
    made.set_params(padding=row["padding"])
    if "riesz_order" in row:
        return Riesz(made, order=tuple(map(int, row["riesz_order"].split())))
    return made


@pytest.mark.parametrize("number", range(33))
def test_response_map(data, number):
    row = settings(data / "ibsi2/phase1_settings.csv")[number]
    phantom = nibabel.load(data / f"ibsi2/phantoms/{row['phantom']}.nii.gz").get_fdata()
    expected = nibabel.load(data / "ibsi2" / row["file"]).get_fdata()
    assert np.abs(build(row).apply(phantom, 2) - expected).max() <= row["tolerance"]


@pytest.mark.parametrize(("configuration", "count"), [("A", 162), ("B", 161)])
def test_feature_values(data, configuration, count):
    rows = settings(data / "ibsi2/phase2_settings.csv")
    rows = [row for row in rows if row["configuration"] == configuration]
    filters = {row["test_id"]: build(row) for row in rows if row["filter"] != "none"}
    steps = [Resample(1, interpolation="cubic", round_values=True)] * (configuration == "B")
    extractor = RadiomicsExtractor("stat", filters=list(filters.values()))
    region = Region(data / "ibsi1/ct_phantom/image.nii.gz", data / "ibsi1/ct_phantom/mask.nii.gz")
    found = make_pipeline(*steps, Resegment(-1000, 400), extractor).fit_transform([region]).iloc[0]

    table = pd.read_csv(data / "ibsi2/phase2_reference_values.csv").dropna(subset="reference")
    table = table[table["test_id"].str.endswith(configuration)]
    table["found"] = [
        found[f"{filters[test].name}__{tag}" if test in filters else tag]
        for test, tag in zip(table["test_id"], table["tag"], strict=True)
    ]
    assert len(table) == count
    wrong = table[~(abs(table["found"] - table["reference"]) <= table["tolerance"])]
    assert wrong.empty, wrong.to_string()
