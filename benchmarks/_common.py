"""What the benchmark scripts share."""

import os
import time
from pathlib import Path

DATA = Path(os.environ.get("SKRADIOMICS_DATA", Path(__file__).resolve().parents[2] / "shared/data"))


def best_time(function, repeats=3, clock=time.process_time):
    """Return the shortest of `repeats` timings of `function()`, in seconds, after one warm-up."""
    function()
    timings = []
    for _ in range(repeats):
        start = clock()
        function()
        timings.append(clock() - start)
    return min(timings)
