"""Harrell's concordance."""

import numpy as np
from numpy.typing import NDArray

from .._utils.jit import kernel
from .._utils.types import Floats

TIED_RISK = 1e-8  # as in scikit-survival


def harrell(
    event: NDArray[np.bool_], time: Floats, risk: Floats, weight: Floats | None = None
) -> float:
    """Return Harrell's concordance of checked arrays, or NaN if no pair can be compared."""
    order = np.lexsort((~event, time))
    weight = np.ones(len(time)) if weight is None else weight[order]
    agreeing, pairs = count_pairs(event[order], time[order], risk[order], weight)
    return agreeing / pairs if pairs else np.nan


@kernel(fastmath={"reassoc"})
def count_pairs(
    event: NDArray[np.bool_], time: Floats, risk: Floats, weight: Floats
) -> tuple[float, float]:
    """Weigh the concordant pairs and all comparable ones. Rows are in time order, events first."""
    agreeing = pairs = 0.0
    start = 0
    for i in range(len(time)):
        if event[i]:
            start = max(start, i)
            while start < len(time) and event[start] and time[start] == time[i]:
                start += 1
            own, risks, weights = risk[i], risk[start:], weight[start:]
            below = level = total = 0.0
            for j in range(len(risks)):
                gap, other = own - risks[j], weights[j]
                below += other if gap > TIED_RISK else 0.0
                level += other if gap >= -TIED_RISK else 0.0
                total += other
            agreeing += weight[i] * (below + level) / 2
            pairs += weight[i] * total
    return agreeing, pairs
