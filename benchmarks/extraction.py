"""The speed of the standard features beside Pictologics and PyRadiomics, and how it scales.

    python benchmarks/extraction.py --peers FOLDER [--only TEXT] [PART ...]

FOLDER holds the peers' environments, which `run.py` creates. Pictologics compiles for several
minutes, once. Every tool runs in its own process, on one thread.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import nibabel
import numpy as np
from _common import DATA, ONE_THREAD, best_time, record, shown
from _extraction_tools import LACKS, WORKLOADS
from scipy import ndimage

from skradiomics import RadiomicsExtractor
from skradiomics.filters import LoG, Wavelet
from skradiomics.preprocessing import Resample
from skradiomics.region import Region, clear_cache


class Tool(subprocess.Popen):
    """A process that times its tool on request."""

    def __init__(self, python, name):
        command = [python, Path(__file__).with_name("_extraction_tools.py"), name]
        super().__init__(command, stdin=PIPE, stdout=PIPE, env=ONE_THREAD, text=True)
        self.name = name

    def time(self, workload, source):
        print(json.dumps([workload, source]), file=self.stdin, flush=True)
        seconds, self.n_columns, self.megabytes = json.loads(self.stdout.readline())
        return seconds


def race(tools, workload, source):
    """Return each tool's best time. They take turns, so that a busy spell slows them all."""
    timings = {tool: [] for tool in tools}
    for _ in range(20):
        for tool, seconds in timings.items():
            if tool.name != "pyradiomics" or sum(seconds) < 3:
                seconds.append(tool.time(workload, source))
    return {tool: min(seconds) for tool, seconds in timings.items()}


def extract(regions, **parameters):
    clear_cache()
    return RadiomicsExtractor(**parameters).fit_transform(regions)


def peers(arguments):
    pythons = {"skradiomics": sys.executable}
    pythons |= {peer: arguments.peers / peer / "bin/python" for peer in LACKS}
    for name in "skradiomics", "pictologics":
        with Tool(pythons[name], name) as tool:  # or compiling would set its peak of memory
            tool.time("MR", "files")
    with ExitStack() as stack:
        ours, pictologics, pyradiomics = (
            stack.enter_context(Tool(python, name)) for name, python in pythons.items()
        )
        for name, workload in WORKLOADS.items():
            if arguments.only not in name:
                continue
            able = [
                t
                for t in (ours, pictologics, pyradiomics)
                if workload.task not in LACKS.get(t.name, ())
            ]
            files = race(able, name, "files")
            if name == "MR":  # the first, so that nothing else has raised the peak
                peaks = f"{ours.megabytes:.0f} MB; Pictologics {pictologics.megabytes:.0f} MB"
                record("Also", What="Peak memory of the process on the MR workload", Measured=peaks)
            # Reading is little of PyRadiomics' time.
            held = race([ours, pictologics], name, "memory") if pictologics in able else {}
            record(
                "Extraction",
                Workload=name,
                Columns=ours.n_columns,
                From_files=shown(files[ours]),
                Pictologics=beside(files, pictologics, ours),
                PyRadiomics=beside(files, pyradiomics, ours),
                In_memory=shown(held[ours]) if held else "",
                Pictologics_in_memory=beside(held, pictologics, ours),
            )


def beside(timings, peer, ours):
    return (
        f"{shown(timings[peer])} ({timings[peer] / timings[ours]:.1f})" if peer in timings else ""
    )


def voxels(arguments):
    rng = np.random.default_rng(0)
    for kind in ("ball", "scattered"):
        seconds = []
        for side in (27, 58, 125):
            shape = (side,) * 3
            image = ndimage.gaussian_filter(rng.normal(size=shape), 1)
            mask = np.linalg.norm(np.indices(shape) - (side - 1) / 2, axis=0) <= side / 2
            regions = [Region(image, mask if kind == "ball" else rng.random(shape) < 0.2)]
            seconds.append(best_time(lambda regions=regions: extract(regions)))
        growth = " and ".join(f"{ratio:.1f}" for ratio in np.divide(seconds[1:], seconds[:-1]))
        what = f"All features of a {kind} mask, from 20,000 voxels to 200,000 and to 2 million"
        record("Also", What=what, Measured=f"{growth} times the time")


def memory(arguments):
    rng = np.random.default_rng(0)
    shape, spacing = (512, 512, 400), (0.8, 0.8, 1.0)
    image = np.asfortranarray(rng.integers(-1000, 400, shape[::-1], dtype=np.int16).T)
    x, y, z = np.ogrid[:512, :512, :400]
    mask = ((x - 200) ** 2 + (y - 300) ** 2 <= 30**2 - (z - 200) ** 2).astype(np.uint8)
    filters = [Wavelet("coif1"), LoG(2), LoG(3), LoG(4)]
    extract([Region(image[:9, :9, :9])], filters=filters)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("ct.nii.gz", "mask.nii.gz")]
        for array, path in zip((image, mask), paths, strict=True):
            nibabel.Nifti1Image(array, np.diag([*spacing, 1])).to_filename(path)
        regions = {"arrays": Region(image, mask, spacing=spacing), "files": Region(*paths)}
        for source, region in regions.items():
            tracemalloc.start()
            extract([region], filters=filters)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            what = f"Peak memory for 11 filtered images in a 512 × 512 × 400 CT, from {source}"
            record("Also", What=what, Measured=f"{peak / image.nbytes:.2f} copies of the scan")


def workers(arguments):
    folders = sorted((DATA / "sts/nifti").iterdir())[:50]
    cases = [Region(folder / "PET_image.nii.gz", folder / "PET_mask.nii.gz") for folder in folders]
    # Four spacings make 200 different cases, none of which the cache can serve.
    regions = [
        region
        for spacing in (3.7, 3.8, 3.9, 4)
        for region in Resample(spacing).fit_transform(cases)["region"]
    ]
    one, two = (
        best_time(lambda n=n: extract(regions, n_jobs=n), 2, time.perf_counter) for n in (1, 2)
    )
    what = "Two workers against one on 200 PET cases, by the clock"
    record("Also", What=what, Measured=f"{one / two:.2f} times as fast")


def compiling(arguments):
    code = (
        "import time, numpy as np\n"
        "from skradiomics import RadiomicsExtractor\n"
        "from skradiomics.preprocessing import Resample\n"
        "start = time.process_time()\n"
        "images = [np.random.rand(n, n, n) for n in (4, 20)]\n"
        "regions = Resample(1.1).fit_transform([(image, image > 0.1) for image in images])\n"
        "RadiomicsExtractor(aggregation=['2D_avg', '3D_comb']).fit_transform(regions)\n"
        "print(f'{time.process_time() - start:.1f} s')"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = ONE_THREAD | {"NUMBA_CACHE_DIR": folder}
        first, later = (python(code, environment) for _ in range(2))
    record(
        "Also",
        What="The first extraction after an install",
        Measured=f"{first}; {later} in a later process",
    )


def importing(arguments):
    code = (
        "import time; start = time.process_time()\n"
        "import pandas, sklearn.base; middle = time.process_time()\n"
        "from skradiomics import RadiomicsExtractor\n"
        "print((time.process_time() - middle) / (middle - start))"
    )
    added = np.median([float(python(code, ONE_THREAD)) for _ in range(7)])
    what = "What importing `RadiomicsExtractor` adds to importing scikit-learn and pandas"
    record("Also", What=what, Measured=f"{added:.0%}")


def python(code, environment):
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


if __name__ == "__main__":
    parts = {
        "peers": peers,
        "voxels": voxels,
        "memory": memory,
        "workers": workers,
        "compile": compiling,
        "import": importing,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--peers", type=Path, default="../peers", metavar="FOLDER", help="the peers' environments"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="workloads with this in the name"
    )
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The cases have different voxel sizes")
    for part in arguments.parts or parts:
        parts[part](arguments)
