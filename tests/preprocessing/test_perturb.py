import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from skradiomics import Region
from skradiomics.preprocessing import Perturb
from tests.helpers import apply, ball, phantom

SPACING = (2, 1.5, 3)
DISTANCE, BALL = ball(12, SPACING)
NONE = {"shift": 0, "rotation": 0, "noise": 0, "growth": 0}


def only(seed=0, **amount):
    return Perturb(**NONE | amount, random_state=seed)


def test_no_perturbation_changes_nothing():
    region = Region(*phantom())
    assert_array_equal(apply(only(), region).intensities(), region.intensities())


def test_shifts_move_image_and_contour_together_within_their_bound():
    region, shifts = Region(DISTANCE, BALL, spacing=SPACING), []
    for seed in range(8):
        patch = apply(only(seed, shift=3), region).load(np.inf)
        assert patch.intensities().max() < 1.5
        assert patch.mask.sum() == BALL.sum()
        shifts.append(np.subtract(*map(ndimage.center_of_mass, (patch.mask, BALL))) * SPACING)
    assert 2.5 < np.abs(shifts).max() < 3.3


def test_rotation_is_rigid_on_anisotropic_voxels():
    ramp = np.indices(BALL.shape)[0] * SPACING[0]
    angles = []
    for seed in range(8):
        patch = apply(only(seed, rotation=20), Region(ramp, BALL, spacing=SPACING)).load()
        slope = [np.median(part) for part in np.gradient(patch.image, *SPACING)]
        assert np.linalg.norm(slope) == pytest.approx(1, abs=1e-3)
        angles.append(np.degrees(np.arccos(min(slope[0], 1))))
    assert 10 < max(angles) <= 20


def test_noise_is_white_and_in_proportion_to_the_images_own():
    image = 50 * np.indices((30, 30, 30))[0] + np.random.default_rng(0).normal(0, 4, (30, 30, 30))
    added = apply(only(noise=0.5), Region(image)).load().image - image
    assert stats.kstest(added.ravel() / added.std(), "norm").pvalue > 0.01
    assert added.std() == pytest.approx(2, rel=0.05)
    assert abs(np.corrcoef(added[1:].ravel(), added[:-1].ravel())[0, 1]) < 0.02


def test_growth_nests_the_contours():
    ratios = []
    for seed in range(8):
        mask = (
            apply(only(seed, growth=0.3), Region(DISTANCE, BALL, spacing=SPACING)).load(np.inf).mask
        )
        assert (mask & BALL).sum() == min(mask.sum(), BALL.sum())
        ratios.append(mask.sum() / BALL.sum())
    assert 0.7 <= min(ratios) < 0.9
    assert 1.1 < max(ratios) <= 1.3


@given(seed=st.integers(0, 99))
def test_the_margin_changes_nothing_and_nan_does_not_spread(seed):
    image = np.random.default_rng(0).normal(size=(150, 120))
    image[70, 60] = np.nan
    mask = np.zeros(image.shape)
    mask[65:80, 55:66] = 1
    region = apply(Perturb(random_state=seed), Region(image, mask))
    assert_allclose(region.intensities(), region.load(np.inf).intensities(), atol=1e-9)
    assert np.isnan(region.load(np.inf).image).sum() <= 2
