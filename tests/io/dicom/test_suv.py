import tarfile

import highdicom
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid

from skradiomics import Region
from tests.io.dicom.writers import PIXELS, item, save, series

STORED = PIXELS[:2]
SUV = STORED.T * 3.0 * 70_000 / (2e8 * 0.5 ** (3600 / 6586.2))


def pet(drug=None, **fields):
    drug = {
        "RadionuclideTotalDose": 2e8,
        "RadionuclideHalfLife": 6586.2,
        "RadiopharmaceuticalStartTime": "090000",
    } | (drug or {})
    fields = {
        "Units": "BQML",
        "DecayCorrection": "START",
        "PatientWeight": 70,
        "SeriesDate": "20240131",
        "SeriesTime": "100000",
        "RescaleSlope": 3,
        "RescaleIntercept": 0,
        "RadiopharmaceuticalInformationSequence": [item(**drug)],
    } | fields
    return series(STORED, "PT", **fields)


@given(hour=st.integers(0, 23), day=st.sampled_from([None, "20240131", "19990101"]))
def test_the_hour_and_a_shifted_date_change_nothing(tmp_path_factory, hour, day):
    start = f"{(hour - 1) % 24:02d}3000"
    drug = {
        "RadiopharmaceuticalStartTime": start,
        "RadiopharmaceuticalStartDateTime": day and day + start,
    }
    folder = save(pet(drug, SeriesTime=f"{hour:02d}3000"), tmp_path_factory.mktemp("pet"))
    assert_allclose(Region(folder).load().image, SUV)


def test_a_long_lived_nuclide_needs_its_day(tmp_path):
    zirconium = {"RadionuclideHalfLife": 282240}
    with pytest.raises(ValueError, match="RadiopharmaceuticalStartDateTime"):
        Region(save(pet(zirconium), tmp_path / "undated")).load()
    dated = pet(zirconium | {"RadiopharmaceuticalStartDateTime": "20240127100000"})
    expected = STORED.T * 3.0 * 70_000 / (2e8 * 0.5 ** (4 * 86400 / 282240))
    assert_allclose(Region(save(dated, tmp_path / "dated")).load().image, expected)


def test_enhanced_pet(tmp_path):
    convert = highdicom.legacy.LegacyConvertedEnhancedPETImage
    converted = convert(pet(InstanceNumber=1), uid.generate_uid(), 2, uid.generate_uid(), 1)
    assert_allclose(Region(save([converted], tmp_path)).load().image, SUV)


@pytest.mark.parametrize(
    "keyword",
    [
        *("PatientWeight", "Units", "DecayCorrection", "SeriesTime", "RadionuclideTotalDose"),
        *("RadionuclideHalfLife", "RadiopharmaceuticalStartTime"),
    ],
)
def test_a_missing_tag_is_named(tmp_path, keyword):
    save(pet({keyword: None}) if keyword.startswith("Radio") else pet(**{keyword: None}), tmp_path)
    with pytest.raises(ValueError, match=rf"{keyword} \(\w+,\w+\) is missing.*suv=False"):
        Region(tmp_path).load()
    assert_array_equal(Region(tmp_path, suv=False).load().image, 3 * STORED.T)


def test_all_reference_objects(data, tmp_path):
    with tarfile.open(data / "dicom_pet_suv_dro/suv_dro.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = pd.read_csv(data / "dicom_pet_suv_dro/series.csv", index_col="series")
    assert len(rows) == 17
    for name, row in rows.iterrows():
        [folder] = tmp_path.rglob(name)
        found = np.percentile(Region(folder / "PT", folder / "RS").intensities(), [0, 50, 100])
        assert_allclose(found, [0.2, 1, 4], atol=0.03 if name == "DRO_2_3" else 0.002, err_msg=name)
        assert_allclose(found, row.filter(like="recomputed").tolist(), atol=1e-4, err_msg=name)


def test_enhanced_pet_takes_its_scale_with_its_units(tmp_path):
    mapping = item(
        RealWorldValueSlope=3.0,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[item(CodeValue="Bq/ml")],
    )
    shared = [item(RealWorldValueMappingSequence=[mapping])]
    save(pet(Units=None, RescaleSlope=1, SharedFunctionalGroupsSequence=shared), tmp_path)
    assert_allclose(Region(tmp_path).load().image, SUV)


@pytest.mark.parametrize(
    "fields",
    [
        {"CorrectedImage": ["DECY", "NORM"]},
        {"CorrectedImage": "DECY"},
        {"AttenuationCorrected": "NO"},
    ],
)
def test_a_series_without_attenuation_correction_has_no_suv(tmp_path, fields):
    with pytest.raises(ValueError, match=r"not corrected for attenuation.*suv=False"):
        Region(save(pet(**fields), tmp_path)).load()
    assert_array_equal(Region(tmp_path, suv=False).load().image, 3 * STORED.T)
