"""Step functions of time. This module loads scikit-survival, so import it where it is used."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sksurv.functions import StepFunction


class StepFunctionFromZero(StepFunction):
    """A step function that is `start` before its first step, where its base repeats that step."""

    def __init__(self, x: NDArray[np.float64], y: NDArray[np.float64], start: float) -> None:
        super().__init__(x, y)
        self.start = start

    def __call__(self, x: ArrayLike) -> NDArray[np.float64]:
        values = super().__call__(x)
        return np.where(np.reshape(x, np.shape(values)) < self.x[0], self.start, values)[()]
