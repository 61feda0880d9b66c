"""The speed of the standard features beside Pictologics and PyRadiomics, and how it scales.

    python benchmarks/extraction.py --peers FOLDER [--install PYTHON] [--only TEXT] [PART ...]

FOLDER holds one virtual environment for each peer, named `pictologics` and `pyradiomics`.
`--install` creates them with the given Python, which must be 3.12 or later. Pictologics then
compiles for several minutes, once. Every tool runs in its own process, on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from subprocess import PIPE

import nibabel
import numpy as np
from _common import DATA, best_time
from _extraction_tools import LACKS, WORKLOADS
from scipy import ndimage

from skradiomics import RadiomicsExtractor
from skradiomics.filters import LoG, Wavelet
from skradiomics.preprocessing import Resample
from skradiomics.region import Region, clear_cache

# PyRadiomics itself no longer installs with pip; this fork runs the same code on a CPU.
PEERS = {"pictologics": ["pictologics"], "pyradiomics": ["pyradiomics-cuda", "scipy", "trimesh"]}
THREADS = ["OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF"]
ONE_THREAD = os.environ | {f"{start}_THREADS": "1" for start in THREADS}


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
    for peer, packages in PEERS.items() if arguments.peers else ():
        pythons[peer] = python = arguments.peers / peer / "bin/python"
        if arguments.install:
            subprocess.run([arguments.install, "-m", "venv", arguments.peers / peer], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)

    with ExitStack() as stack:
        tools = [stack.enter_context(Tool(python, name)) for name, python in pythons.items()]
        print("Workload      Images  Tool         Columns        ms  Over ours  Peak so far (MB)")
        for workload, source in product(WORKLOADS, ("files", "memory")):
            able = [t for t in tools if WORKLOADS[workload].task not in LACKS.get(t.name, ())]
            # Reading is little of PyRadiomics' time.
            able = [t for t in able if source == "files" or t.name != "pyradiomics"]
            if arguments.only not in workload or (len(able) == 1 and len(tools) > 1):
                continue
            timings = race(able, workload, source)
            for tool, seconds in timings.items():
                print(
                    f"{workload:14}{source:8}{tool.name:13}{tool.n_columns:7}{1000 * seconds:10.1f}"
                    f"{seconds / timings[tools[0]]:10.1f}x{tool.megabytes:18.0f}"
                )


def voxels(arguments):
    rng = np.random.default_rng(0)
    for kind in ("ball", "scattered"):
        previous = None
        for side in (27, 58, 125):
            shape = (side,) * 3
            image = ndimage.gaussian_filter(rng.normal(size=shape), 1)
            mask = np.linalg.norm(np.indices(shape) - (side - 1) / 2, axis=0) <= side / 2
            regions = [Region(image, mask if kind == "ball" else rng.random(shape) < 0.2)]
            seconds = best_time(lambda regions=regions: extract(regions))
            growth = f", {seconds / previous:.1f}x for 10x the voxels" if previous else ""
            print(f"All features, {kind} in {side}³ voxels: {1000 * seconds:.0f} ms{growth}")
            previous = seconds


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
            print(
                f"11 filtered images in a 512 x 512 x 400 CT, from {source}: a peak of "
                f"{peak / 2**20:.0f} MB, {peak / image.nbytes:.2f} copies of the scan"
            )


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
    print(f"200 PET cases: one worker {one:.2f} s, two {two:.2f} s, {one / two:.2f}x")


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
        for process in ("first", "second"):
            output = subprocess.check_output(
                [sys.executable, "-c", code], env=environment, text=True
            )
            print(f"First extraction in the {process} process after an install: {output.strip()}")


if __name__ == "__main__":
    parts = {
        "peers": peers,
        "voxels": voxels,
        "memory": memory,
        "workers": workers,
        "compile": compiling,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="the peers' environments")
    parser.add_argument("--install", metavar="PYTHON", help="create them first, with this Python")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="workloads with this in the name"
    )
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The cases have different voxel sizes")
    for part in arguments.parts or parts:
        parts[part](arguments)
