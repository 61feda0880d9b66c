"""Small images and estimators that several test modules use."""

import nibabel
import numpy as np

from skradiomics.region import BaseRegionExtractor

AFFINE = np.array([[0, -1.5, 0, 30], [1, 0, 0, -12], [0, 0, 3, 7], [0, 0, 0, 1.0]])


def phantom(shape=(12, 14, 9), seed=0):
    """Return a random image and a mask that has no symmetry."""
    image = np.random.default_rng(seed).integers(1, 200, shape).astype(float)
    mask = np.zeros(shape, dtype=np.uint8)
    mask[2:8, 3:9, 2:6] = 1
    mask[2:4, 3:6, 2] = 0
    mask[8, 4, 3] = 1
    return image, mask


def nifti(data, affine=AFFINE, path=None):
    """Return a nibabel image, or write one and return its path."""
    image = nibabel.Nifti1Image(data, affine, dtype=data.dtype)
    if path is None:
        return image
    image.to_filename(path)
    return path


def ball(radius, spacing, size=60.0, centre=(0.27, 0.27, 0.27)):
    """Return each voxel's distance in mm from the surface of a ball, and the ball's mask."""
    axes = [
        (np.arange(int(size / s)) - int(size / 2 / s)) * s - c
        for s, c in zip(spacing, centre, strict=True)
    ]
    x, y, z = np.ix_(*axes)
    distance = np.sqrt(x**2 + y**2 + z**2) - radius
    return distance, distance <= 0


def three_lesions(seed, shape=(24, 12, 10)):
    """Return an image, and a map of three separate lesions, numbered along the first axis."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, dtype=np.uint8)
    for number, size in enumerate(rng.permutation([3, 4, 5])):
        labels[8 * number + 1 : 8 * number + 1 + size, 2:9, 2:8] = number + 1
    return rng.gamma(3, size=shape) * (1 + labels), labels


def apply(step, region):
    """Run a preprocessor on one Region."""
    return step.fit_transform([region]).iloc[0, 0]


class Mean(BaseRegionExtractor):
    """Measures the mean, and notes each case that it measures in this process."""

    measured = []  # noqa: RUF012

    def measure(self, region):
        values = region.intensities()
        Mean.measured.append(region)
        return {"mean": values.mean(), "count": len(values)}
