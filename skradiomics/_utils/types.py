"""Names for the kinds of array that are passed around most."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Split: TypeAlias = tuple[Indices, Indices]
"""The row numbers of a training set and of its test set."""
