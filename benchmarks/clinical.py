"""Scans of clinical size: many labels beside Pictologics, and the cost of using one scan again.

    python benchmarks/clinical.py --peers FOLDER [--scans FOLDER]

The scans are enlarged from the public abdominal CT. `--scans` keeps them, or takes those that it
already holds.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from _common import DATA, ONE_THREAD, best_time, record, shown
from _extraction_tools import COMMON_FAMILIES
from nibabel.processing import resample_from_to
from sklearn.pipeline import make_pipeline, make_union

from skradiomics import QuantletTransformer, RadiomicsExtractor, Region
from skradiomics.ellipsoid import SUVFeatures
from skradiomics.feature_selection import RobustnessFilter
from skradiomics.parts import PerLabel
from skradiomics.preprocessing import Normalize, Resample
from skradiomics.region import clear_cache

PICTOLOGICS = """
import logging, sys, time, warnings
from importlib.metadata import version
from pictologics import RadiomicsPipeline

logging.disable(logging.WARNING)
warnings.simplefilter("ignore")
families = ["morphology", "intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
pipeline = RadiomicsPipeline(load_standard=False)
pipeline.add_config("0", [
    {"step": "discretise", "params": {"method": "FBN", "n_bins": 32}},
    {"step": "extract_features", "params": {"families": families}},
])
for _ in sys.stdin:
    start = time.process_time()
    rows = pipeline.run_rois(*sys.argv[1:])
    print(time.process_time() - start, len(rows), version("pictologics"), flush=True)
"""


def enlarged(name, shape, order):
    small = nibabel.load(DATA / f"ct_organs/{name}.nii.gz")
    affine = nibabel.affines.rescale_affine(
        small.affine, small.shape, 3 * np.divide(small.shape, shape), shape
    )
    return np.asarray(resample_from_to(small, (shape, affine), order, "nearest").dataobj), affine


def write_scans(folder):
    """Write the CT at 1.5 mm with its organs, and at 512 × 512 × 300 with a lesion of 3 cm."""
    rng = np.random.default_rng(0)
    for name, shape in ("organs_ct", (244, 202, 224)), ("ct", (512, 512, 300)):
        ct, affine = enlarged("ct", shape, order=1)
        noisy = np.rint(ct + 12 * rng.standard_normal(shape, np.float32)).astype(np.int16)
        nibabel.Nifti1Image(noisy, affine).to_filename(folder / f"{name}.nii.gz")
    axes = zip(shape, (0.35, 0.5, 0.5), nibabel.affines.voxel_sizes(affine), strict=True)
    x, y, z = np.ix_(*((np.arange(n) - share * n) * size for n, share, size in axes))
    lesion = (x**2 + y**2 + z**2 < 15**2).astype(np.uint8)
    nibabel.Nifti1Image(lesion, affine).to_filename(folder / "lesion.nii.gz")
    organs, affine = enlarged("organs", (244, 202, 224), order=0)
    nibabel.Nifti1Image(organs, affine).to_filename(folder / "organs.nii.gz")


def extractor():
    return RadiomicsExtractor(COMMON_FAMILIES, bins=32)


def cold(models, X):
    """Return a function that runs the models in turn, starting with empty caches."""

    def run():
        clear_cache()
        return [model.fit_transform(X) for model in models]

    return run


def organs(folder, peers):
    files = [folder / "organs_ct.nii.gz", folder / "organs.nii.gz"]
    ours = cold([PerLabel(extractor())], [Region(*files)])
    command = [peers / "pictologics/bin/python", "-c", PICTOLOGICS, *files]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    own_times, their_times = [], []
    with subprocess.Popen(command, env=ONE_THREAD, **pipes) as peer:
        for _ in range(6):  # in turns, so that both meet the same machine
            print(file=peer.stdin, flush=True)
            seconds, n_labels, release = peer.stdout.readline().split()
            their_times.append(float(seconds))
            own_times.append(best_time(ours, repeats=1))
    own, theirs = min(own_times), min(their_times)
    work = f"{n_labels} organs of a 244 × 202 × 224 CT"
    against = f"Pictologics {release}, `run_rois`: {shown(theirs)}"
    record(
        "Clinical",
        Work=work,
        Ours=shown(own),
        Against=against,
        Ratio=f"{theirs / own:.1f} times as fast",
    )


def reuse(folder):
    # An ICC needs two patients. Another time stamp in its gzip header makes a file another scan.
    for name in "ct", "lesion":
        packed = bytearray((folder / f"{name}.nii.gz").read_bytes())
        packed[4] ^= 1
        (folder / f"{name}_2.nii.gz").write_bytes(packed)
    time.sleep(2)  # until then a new file is hashed at every use, as it may still be changing
    X = [Region(folder / f"ct{n}.nii.gz", folder / f"lesion{n}.nii.gz") for n in ("", "_2")]
    work = {
        "A union of three extractors": [
            make_union(extractor(), QuantletTransformer(), SUVFeatures())
        ],
        "Four spacings, 1 to 3 mm": [
            make_pipeline(Resample(s), extractor()) for s in (1, 1.5, 2, 3)
        ],
        "Five perturbations, and the scan itself": [RobustnessFilter(extractor())],
        "`Normalize()` first": [make_pipeline(Normalize(), extractor())],
    }
    for name, models in work.items():
        runs = [cold([extractor()], X), cold(models, X)]
        one, own = np.min([[best_time(run, repeats=1) for run in runs] for _ in range(3)], axis=0)
        against = f"one extraction: {shown(one)}"
        record(
            "Clinical",
            Work=name,
            Ours=shown(own),
            Against=against,
            Ratio=f"{own / one:.2f} times as long",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--scans", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scans = options.scans or Path(scratch)
        if not (scans / "organs.nii.gz").exists():
            scans.mkdir(parents=True, exist_ok=True)
            write_scans(scans)
        reuse(scans)
        organs(scans, options.peers)
