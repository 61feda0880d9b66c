import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skradiomics.dce import normalize_curves, parker_aif, tofts_curves

TIMES = np.arange(0, 180, 3.0)


def artery(times):
    """Rises fivefold from 30 to 42 s, so that it reaches a tenth of its height at 31.2 s."""
    return 100 * np.interp(times, [30, 42, 60], [1, 6, 2])


def tissue(times):
    return 40 * (1 + 0.01 * np.maximum(times - 30, 0))


@given(gain=st.floats(1e-3, 1e3), start=st.floats(-50, 50))
def test_equation_one_whatever_the_gain_and_the_clock(gain, start):
    found = normalize_curves([gain * tissue(TIMES)], TIMES + start, gain * artery(TIMES))
    assert_allclose(found, [0.01 * (1.2 + 3 * np.arange(32)) / 5])


def test_uneven_frames_and_overrides():
    times = np.r_[0, 11, 30, 33, 37, 42, 60, 95, 170]
    found = normalize_curves(tissue(times), times, onset=30, peak=2, n_points=8, interval=5)
    assert_allclose(found, 0.01 * 5 * np.arange(8) / 2, atol=1e-15)


def test_coarse_frames_of_the_population_bolus_are_rebuilt():
    clock, errors = np.arange(0, 180, 0.1), {"bolus": [], "linear": []}
    for delay in range(30, 38):
        blood = parker_aif(clock, delay=delay)
        curve, aif = 1 + tofts_curves(clock, blood, 0.2, 0.3, 0.1), 1 + blood
        expected = normalize_curves(curve[::5], clock[::5], aif[::5])
        for kind, found in errors.items():
            coarse = normalize_curves(curve[::77], clock[::77], aif[::77], interpolation=kind)
            found.append(np.sqrt(np.mean((coarse - expected) ** 2)) / expected.max())
    assert np.mean(errors["bolus"]) < 0.7 * np.mean(errors["linear"]), errors


def test_voxels_without_signal_are_nan():
    curves = np.array([tissue(TIMES), TIMES * 0, np.where(TIMES == 171, np.inf, 5)])
    found = normalize_curves(curves, TIMES, artery(TIMES))
    assert np.isnan(found).sum(axis=1).tolist() == [0, 32, 32]


@pytest.mark.parametrize(
    ("times", "aif", "message"),
    [
        (TIMES / 60, artery(TIMES), "Give times in seconds"),
        (TIMES[1:], artery(TIMES), "one time for each frame"),
        (TIMES, None, "Give the arterial curve"),
        (TIMES, np.ones(60), "no baseline followed by a rise"),
        (TIMES, artery(TIMES) - 100, "not concentration"),
    ],
)
def test_bad_input(times, aif, message):
    with pytest.raises(ValueError, match=message):
        normalize_curves(tissue(TIMES), times, aif)
