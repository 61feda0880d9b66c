"""What the benchmark scripts share."""

import json
import os
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("SKRADIOMICS_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
THREADS = ["OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF"]
ONE_THREAD = os.environ | {f"{start}_THREADS": "1" for start in THREADS}


def best_time(function, repeats=3, clock=time.process_time):
    """Return the shortest of `repeats` timings of `function()`, in seconds, after one warm-up."""
    function()
    timings = []
    for _ in range(repeats):
        start = clock()
        function()
        timings.append(clock() - start)
    return min(timings)


def record(table, **cells):
    """Print one row of results, and keep it for the tables that `run.py` writes."""
    print(
        *(f"{name.replace('_', ' ')}: {cell}" for name, cell in cells.items()), sep="; ", flush=True
    )
    if rows := os.environ.get("BENCHMARK_ROWS"):
        with Path(rows).open("a") as file:
            print(json.dumps([table, cells]), file=file)


def record_race(work, ours, peer, theirs):
    """Record our time and a peer's, in seconds, for the same work."""
    ratio = f"{theirs / ours:.1f}" if theirs < 20 * ours else f"{theirs / ours:,.0f}"
    record(
        "Methods", Work=work, Ours=shown(ours), Peer=peer, Its_time=shown(theirs), Speed_up=ratio
    )


def shown(seconds):
    """Write a time with a unit that suits it."""
    unit, scale = next(
        pair
        for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6)]
        if seconds * pair[1] >= 1 or pair[1] == 1e6
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def run_parts(*parts):
    """Run the functions that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"Unknown parts {sorted(unknown)}. Choose from {list(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
