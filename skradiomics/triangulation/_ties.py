"""Keeping rounding errors from choosing between meshes.

Masks lie on a grid and are often symmetric, so exact ties are common. NumPy's angles, exponentials
and complex numbers differ in their last bits between processors. If those bits broke the ties, each
machine would get its own mesh, and with it other features and selected triangles.
"""

import numpy as np
from numpy.typing import ArrayLike

from .._utils.types import Floats

_TIE = 1e-9  # in pixels or radians: far above rounding error, and far below any real difference
_STEP = 2.0**-20  # in pixels; a power of two, so that sums of coordinates are exact


def first_largest(values: ArrayLike) -> int:
    """Return the position of the first value that is the largest but for rounding."""
    numbers = np.asarray(values)
    return int(np.argmax(numbers >= numbers.max() - _TIE))


def snapped(points: Floats) -> Floats:
    """Round coordinates to about a millionth of a pixel, which drops the bits that may differ."""
    return np.rint(points / _STEP) * _STEP
