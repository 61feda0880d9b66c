import numpy as np
import pytest
from scipy import ndimage

from skradiomics.features import RadiomicsExtractor
from skradiomics.region import Region


@pytest.fixture(scope="session")
def extract():
    """Measure one pair of arrays through the public API."""

    def extract(image, mask=None, spacing=None, **parameters):
        region = Region(image, mask, spacing=spacing)
        return RadiomicsExtractor(**parameters).fit_transform([region]).iloc[0]

    return extract


@pytest.fixture(scope="session")
def lesion():
    """Make whole-number intensities and a ragged mask from a seed."""

    def lesion(seed, shape=(11, 9, 8), smoothness=1.0):
        rng = np.random.default_rng(seed)
        field = ndimage.gaussian_filter(rng.normal(size=shape), smoothness)
        image = ndimage.gaussian_filter(rng.normal(size=shape), 0.7)
        return np.clip(np.round(100 + 100 * image), 1, 255), field >= np.quantile(field, 0.6)

    return lesion
