import pickle

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK
from numpy.testing import assert_allclose, assert_array_equal

from skradiomics import Region
from skradiomics.preprocessing import Resample, Ring
from tests.helpers import AFFINE, apply, nifti, phantom

IMAGE, MASK = phantom()


def test_a_region_is_one_opaque_lazy_cell():
    region = apply(Resample(2), Region("absent.nii.gz", "absent_mask.nii.gz", label=2))
    assert np.array([region, region]).shape == (2,)
    assert pd.DataFrame([region, region]).shape == (2, 1)
    assert len(pickle.dumps(region)) < 1000
    assert repr(region).endswith("label=2) → Resample(spacing=2)")
    with pytest.raises(AttributeError):
        region.image = "other.nii"


def test_a_relative_path_outlives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    region = Region(nifti(IMAGE, path="i.nii"))
    monkeypatch.chdir(tmp_path.parent)
    assert region.volume == IMAGE.size * 4.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spacing": (1, 0, 1)}, "above 0"),
        ({"spacing": (1, 1, 1, 3)}, "times="),
        ({"spacing": (1, 1)}, "Give 3 values"),
        ({"label": 1}, "without a mask"),
        ({"mask": MASK, "label": []}, "label must be"),
        ({"times": [2, 1]}, "increasing"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        Region(IMAGE, **options).load()


def test_spacing_does_not_silently_override_a_header():
    with pytest.raises(ValueError, match="use Resample"):
        Region(nifti(IMAGE), spacing=2).load()


def test_a_patch_knows_its_place_and_does_not_share_memory():
    patch = Region(nifti(IMAGE), nifti(MASK)).load(margin=2)
    assert_array_equal(patch.image, IMAGE[0:11, 1:11, 1:7])
    assert_allclose(patch.affine @ [0, 0, 0, 1], AFFINE @ [0, 1, 1, 1])
    assert not np.shares_memory(Region(IMAGE).load().image, IMAGE)
    assert_array_equal(Region.from_patch(patch).load(np.inf).affine, patch.affine)


def test_saved_results_lie_on_the_patient_in_another_library(tmp_path):
    source = nifti(IMAGE, path=tmp_path / "scan.nii.gz")
    ring = apply(Ring(0, 2), Region(source, nifti(MASK)))
    ring.save(tmp_path / "image.nii.gz", tmp_path / "ring.nii.gz", margin=0)
    scan, saved = (SimpleITK.ReadImage(p) for p in (source, tmp_path / "ring.nii.gz"))
    on_scan = SimpleITK.Resample(saved, scan, interpolator=SimpleITK.sitkNearestNeighbor)
    assert_array_equal(IMAGE[SimpleITK.GetArrayFromImage(on_scan).T > 0], ring.intensities())
    assert_array_equal(nibabel.load(tmp_path / "image.nii.gz").dataobj, ring.load().image)
    with pytest.raises(ValueError, match="is an input"):
        ring.save(source)
