import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

from skradiomics import Region
from skradiomics.preprocessing import Register
from skradiomics.preprocessing._rigid import rigid_motion
from skradiomics.region import clear_cache
from tests.helpers import AFFINE, nifti


def anatomy(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(48, 40, 24)), (3, 2, 1))


SCAN = anatomy(0)
MASK = np.zeros(SCAN.shape, dtype=np.uint8)
MASK[20:28, 15:24, 9:13] = 1


def carried(later, baseline=None):
    X = pd.DataFrame({"pre": [baseline or Region(nifti(SCAN), nifti(MASK))], "post": [later]})
    return Register().fit_transform(X)["post"][0]


def test_the_contour_follows_the_anatomy_to_other_coordinates_and_contrast():
    far = AFFINE.copy()
    far[:3, 3] += [300, -150, 80]
    later = (
        nifti(np.exp(-9 * SCAN), far).slicer[5:, :36, 2:].as_reoriented([[1, -1], [0, 1], [2, 1]])
    )
    found = carried(Region(later)).intensities()
    assert_array_equal(np.sort(found), np.sort(np.exp(-9 * SCAN)[MASK > 0]))


def test_it_is_reproducible():
    later = ndimage.shift(SCAN, (2.3, -1.2, 0.4))
    assert_array_equal(*[rigid_motion(SCAN, AFFINE, later, AFFINE) for _ in range(2)])


def test_each_sequence_has_its_own_baseline():
    other = np.roll(MASK, 6, axis=0)
    X = pd.DataFrame(
        {
            "post__t2": [Region(-SCAN), None],
            "pre__t1": Region(SCAN, MASK),
            "pre__t2": Region(-SCAN, other),
            "age": 60,
        }
    )
    result = Register().fit_transform(X)
    assert_array_equal(result["post__t2"][0].load(np.inf).mask, other)
    assert result["post__t2"][1] is None
    assert result["pre__t1"][0] is X["pre__t1"][0]
    with pytest.raises(ValueError, match="baseline 'pre' for the column 'post__t2'"):
        Register().fit(X.drop(columns="pre__t2"))


@pytest.mark.parametrize(
    "later", [anatomy(1), np.random.default_rng(0).random(SCAN.shape), np.ones(SCAN.shape)]
)
def test_a_failed_registration_is_an_error(later):
    with pytest.raises(ValueError, match="Registration failed"):
        carried(Region(nifti(later))).load()


def test_a_lesion_outside_the_follow_up_is_an_error():
    edge = np.roll(MASK, -9, axis=2)
    with pytest.raises(ValueError, match="outside the follow-up"):
        carried(Region(nifti(SCAN).slicer[:, :, 4:]), Region(nifti(SCAN), nifti(edge))).load()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("patient", ["STS_002", "STS_003"])
def test_known_motions_of_a_real_mr_are_recovered_within_a_millimetre(data, patient, seed):
    clear_cache()
    files = [data / f"sts/nifti/{patient}/MR_T1_{role}.nii.gz" for role in ("image", "mask")]
    scan, rng = Region(*files).load(np.inf), np.random.default_rng(seed)
    axis, direction = Rotation.random(2, rng).apply([1, 0, 0])
    lesion = np.c_[np.argwhere(scan.mask), np.ones(scan.mask.sum())] @ scan.affine.T
    centre, motion = lesion.mean(axis=0)[:3], np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(10 * axis, degrees=True).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre + 15 * direction
    back = np.linalg.solve(motion @ scan.affine, scan.affine)
    moved = ndimage.affine_transform(scan.image / scan.image.max(), back, order=1).clip(0)
    later = [moved**0.5, 1 - moved, moved**2][seed] + rng.normal(0, 0.03, moved.shape)
    found = rigid_motion(scan.image, scan.affine, later, scan.affine)
    assert np.linalg.norm(lesion @ (found - motion).T, axis=1).max() < 1


def test_the_baseline_is_found_behind_a_prefix():
    X = pd.DataFrame({"ct__pre": [Region(SCAN, MASK)], "ct__post": [Region(SCAN + 1)]})
    later = Register().fit_transform(X)["ct__post"][0]
    assert_array_equal(later.intensities(), SCAN[MASK > 0] + 1)
