"""Intensity features against NumPy, SciPy and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from skradiomics.features import RadiomicsExtractor
from skradiomics.preprocessing import Resegment
from skradiomics.region import Region

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(3, 300))
def test_statistics(extract, seed, n):
    x = np.random.default_rng(seed).gamma(2, size=n) - 1
    p10, p25, median, p75, p90 = np.percentile(x, [10, 25, 50, 75, 90])
    central = x[(p10 <= x) & (x <= p90)]
    expected = [
        *(x.mean(), x.var(), stats.skew(x), stats.kurtosis(x), median, x.min(), p10, p90, x.max()),
        *(p75 - p25, np.ptp(x), abs(x - x.mean()).mean(), abs(central - central.mean()).mean()),
        *(abs(x - median).mean(), stats.variation(x), (p75 - p25) / (p75 + p25)),
        *(x @ x, np.sqrt(x @ x / n)),
    ]
    np.testing.assert_allclose(extract(x[:, None], families="stat"), expected, 1e-9, 1e-12)


def test_of_several_modes_the_nearest_to_the_mean_wins_and_then_the_lower(extract):
    for levels, mode in [([1, 1, 4, 4, 9, 9], 4), ([1, 1, 3, 3], 1)]:
        assert extract(np.array([levels]), families="ih", bin_width=1)["ih_mode"] == mode


@given(seeds, st.sampled_from([None, 0.5, 4]))
def test_volume_histogram(seed, width):
    x = np.random.default_rng(seed).integers(-15, 50, (7, 9))
    step = width or 1
    edges = np.arange(-20, 60 + (width is None), step)
    intensity = edges + (width or 0) / 2
    volume = (x.ravel() >= edges[:, None]).mean(axis=1)
    fraction = np.arange(len(edges)) / (len(edges) - 1)
    v10, v90 = (volume[fraction >= f].max() for f in (0.1, 0.9))
    i10, i90 = (intensity[volume <= f].min() for f in (0.1, 0.9))

    extractor = RadiomicsExtractor("ivh", ivh_bins=None, ivh_bin_width=width)
    values = extractor.fit_transform(Resegment(-20, upper=60).fit_transform([Region(x)])).iloc[0]

    expected = [v10, v90, i10, i90, v10 - v90, i10 - i90, np.trapezoid(volume, fraction)]
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize(
    ("shape", "spacing", "border"),
    [
        ((11, 9, 8), (1.1, 2, 3), 0),
        ((16, 15, 14), (2, 1.7, 2.2), 4),
        ((30, 25, 1), (0.7, 0.4, 1), 0),
        ((5, 6, 7), (7, 8, 0.01), 0),
    ],
)
def test_peaks_are_means_over_a_cubic_centimetre(extract, lesion, shape, spacing, border, holes):
    image, _ = lesion(0, shape)
    image //= 20  # so that several voxels share the maximum
    mask = np.pad(lesion(1, np.subtract(shape, 2 * border))[1], border)
    if holes:
        image[np.random.default_rng(0).random(shape) < 0.1] = np.nan
    finite = np.isfinite(image)
    distances = cdist(np.argwhere(mask & finite) * spacing, np.argwhere(finite) * spacing)
    near = 4 / 3 * np.pi * distances**3 <= 1000
    means, inside = near @ image[finite] / near.sum(axis=1), image[mask & finite]

    values = extract(image, mask, spacing, families="loc")

    np.testing.assert_allclose(values, [means[inside == inside.max()].max(), means.max()])
