import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.pipeline import make_pipeline

from skradiomics import Region
from skradiomics.preprocessing import Resegment, Ring, Surround, ThresholdSegment, split_lesions
from skradiomics.preprocessing._surround import smallest_sphere
from tests.helpers import apply, ball, nifti, phantom

SPACINGS = [(1, 1, 1), (0.8, 0.8, 2.5), (2, 1, 1.5)]


def sphere(radius):
    return 4 / 3 * np.pi * radius**3


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(("inner", "outer"), [(0, 5), (-3, 3), (None, -3), (None, 4), (4, 9)])
def test_ring_volumes(spacing, inner, outer):
    distance, mask = ball(15, spacing)
    ring = apply(Ring(inner, outer), Region(distance, mask, spacing=spacing))
    expected = sphere(15 + outer) - (0 if inner is None else sphere(15 + inner))
    assert ring.volume == pytest.approx(expected, rel=0.05)
    assert ring.intensities().max() < outer + max(spacing) / 2


@pytest.mark.parametrize("step", [Ring(0, 5), Ring(None, -3), Surround()], ids=repr)
def test_the_edge_of_the_image_only_clips(step):
    spacing = (1, 1, 2.5)
    distance, mask = ball(10, spacing)
    edge = np.argwhere(mask)[:, 0].min()
    whole = apply(step, Region(distance, mask, spacing=spacing)).load(np.inf).mask
    cut = apply(step, Region(distance[edge:], mask[edge:], spacing=spacing)).load(np.inf).mask
    assert_array_equal(cut, whole[edge:])


def test_2d_contours_are_circles():
    distance, mask = (array[:, :, 60] for array in ball(12, (0.5, 0.5, 0.5)))
    region = Region(distance, mask, spacing=(0.5, 0.5))
    assert apply(Ring(None, -4), region).volume == pytest.approx(np.pi * 8**2, rel=0.03)
    assert apply(Surround(), region).volume == pytest.approx(np.pi * 12**2, rel=0.02)


def test_ring_keeps_a_range_and_names_itself_when_empty():
    region = Region(*phantom())
    assert apply(make_pipeline(Resegment(100), Ring()), region).intensities().min() >= 100
    with pytest.raises(ValueError, match=r"empty after Ring\(inner=None, outer=-9\)"):
        apply(Ring(None, -9), region).load()


@pytest.mark.parametrize("spacing", SPACINGS)
def test_surround_volumes(spacing):
    distance, mask = ball(12, spacing)
    region = Region(distance, mask, spacing=spacing)
    assert 1 <= apply(Surround(), region).volume / region.volume < 1.02
    rod = np.zeros_like(mask)
    rod[5 : 6 + round(40 / spacing[0]), mask.shape[1] // 2, mask.shape[2] // 2] = True
    region = Region(distance, rod, spacing=spacing)
    assert apply(Surround(), region).volume + region.volume == pytest.approx(sphere(20), rel=0.02)


def test_surround_is_clipped_to_an_organ_on_another_grid():
    distance, mask = ball(10, (1, 1, 1))
    image, half = nifti(distance, np.eye(4)), nifti(np.ones((30, 60, 60), "u1"), np.eye(4))
    X = pd.DataFrame({"lesion": [Region(image, mask)], "liver": [Region(image, half)]})
    free = apply(Surround(), X.iloc[0, 0]).load(np.inf).mask
    free[30:] = False
    [clipped] = Surround(organ="liver").fit_transform(X).iloc[0]
    assert_array_equal(clipped.load(np.inf).mask, free)


@given(seed=st.integers(0, 999), n=st.integers(1, 40), flat=st.booleans())
def test_smallest_sphere_is_optimal(seed, n, flat):
    points = np.random.default_rng(seed).integers(0, 6, (n, 3)) * [1, 1.5, 0 if flat else 3]
    centre, radius = smallest_sphere(points)
    distances = np.linalg.norm(points - centre, axis=1)
    assert distances.max() == pytest.approx(radius)
    # A sphere is the smallest if its centre is in the convex hull of the points on it.
    touching = points[distances > radius - 1e-8]
    hull = np.c_[touching, np.ones(len(touching))].T
    assert optimize.nnls(hull, [*centre, 1])[1] < 1e-6


def test_threshold_segment():
    distance, mask = ball(20, (2, 2, 2), centre=(0, 0, 0))
    suv = 10 * np.exp(-((distance + 20) ** 2) / 100)
    peak = suv[14:17, 14:17, 14:17].mean()
    for step, level in [
        (ThresholdSegment(), 0.2 * peak),
        (ThresholdSegment(0.41, relative_to="max"), 4.1),
        (ThresholdSegment(2.5, relative_to=None), 2.5),
    ]:
        assert_array_equal(apply(step, Region(suv, mask)).load(np.inf).mask, suv >= level)
    with pytest.raises(ValueError, match="relative_to=None"):
        ThresholdSegment(2.5).fit([Region(suv)])


@pytest.mark.parametrize("index", [(), (..., 15)])
def test_threshold_segment_fills_a_cold_core(index):
    distance = ball(12, (2, 2, 2))[0][index]
    region = Region(np.where(abs(distance) < 4, 9, 1))
    assert apply(ThresholdSegment(), region).volume == (distance < 4).sum()
    assert apply(ThresholdSegment(fill_holes=False), region).volume == (abs(distance) < 4).sum()


def test_split_lesions():
    mask = np.zeros((40, 5, 5))
    mask[0:2] = 1  # 4 mm from the next part, so one lesion with it
    mask[3, 0, 0] = 1
    mask[6:9] = 1  # 6 mm further
    mask[20, :2] = 1  # 10 voxels
    image = np.arange(40.0)[:, None, None] * np.ones(mask.shape)
    masks = {"A": mask, "B": mask * (image == 20), "C": mask * (image < 2)}
    X = pd.DataFrame({"ct": {k: Region(image, m, spacing=(2, 1, 1)) for k, m in masks.items()}})
    with pytest.warns(UserWarning, match="no row: B"):
        lesions, groups, n_dropped = split_lesions(X.assign(y=[1, 0, 0]))
    assert groups.tolist() == ["A", "A", "C"]
    assert lesions["y"].tolist() == [1, 1, 0]
    assert n_dropped.to_dict() == {"A": 1, "B": 1, "C": 0}
    assert_allclose([r.volume for r in lesions["ct"]], [150, 102, 100])
    assert set(lesions["ct"].iloc[1].intensities()) == {0, 1, 3}
    assert len(split_lesions(X[:1], min_distance=4, min_voxels=1).lesions) == 4
