"""PyRadiomicsExtractor beside the real PyRadiomics, under each supported setting and image type.

    python benchmarks/pyradiomics_agreement.py --peers FOLDER [TEXT ...]

FOLDER holds the environment `pyradiomics` that extraction.py creates. TEXT picks the trials whose
name contains it. The script runs itself in that environment for PyRadiomics' values.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from _common import DATA

CLASSES = {name: [] for name in ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")}
ALL_TYPES = {
    **{name: {} for name in ("Original", "Wavelet", "Square", "SquareRoot", "Logarithm")},
    "Exponential": {},
    "Gradient": {},
    "LoG": {"sigma": [2.0, 3.5]},
}
SETTINGS = [
    {},
    {"binCount": 32},
    {"label": 2},
    {"voxelArrayShift": 1000},
    {"distances": [2]},
    {"distances": [1, 3], "force2D": True},
    {"gldm_a": 2},
    {"force2D": True},
    {"force2D": True, "force2Ddimension": 1},
    {"force2D": True, "force2Ddimension": 2},
    *({"weightingNorm": norm} for norm in ("manhattan", "euclidean", "infinity", "no_weighting")),
    {"normalize": True, "normalizeScale": 100, "binWidth": 5},
    {"normalize": True, "removeOutliers": 1.5, "binWidth": 0.1},
    {"resampledPixelSpacing": [2, 2, 2]},
    {"resampledPixelSpacing": [1.7, 2.3, 0], "padDistance": 2},
    {"resampledPixelSpacing": [3, 3, 3], "interpolator": "sitkLinear"},
    {"resampledPixelSpacing": [2.5, 2.5, 2.5], "interpolator": "sitkNearestNeighbor"},
    {"resampledPixelSpacing": [0, 0, 1]},  # a third of the points fall on the CT's own voxels
    {"resegmentRange": [2, 300]},
    {"resegmentRange": [0.1], "resegmentMode": "relative", "resegmentShape": True},
    {"resegmentRange": [-1, 1], "resegmentMode": "sigma"},
    {"correctMask": True, "geometryTolerance": 1e-3, "minimumROISize": 5},
]
TRIALS = [
    *({"setting": setting} for setting in SETTINGS),
    *({"imageType": {name: own}} for name, own in ALL_TYPES.items() if name != "Original"),
    {"imageType": {"Wavelet": {"wavelet": "db2", "start_level": 1, "level": 2, "binCount": 16}}},
    {"imageType": {"Wavelet": {}}, "setting": {"force2D": True}},
    {"imageType": {"Gradient": {"gradientUseSpacing": False}}},
    {"imageType": ALL_TYPES, "setting": {"preCrop": True}},
    {
        "imageType": ALL_TYPES,
        "setting": {
            "normalize": True,
            "normalizeScale": 100,
            "resampledPixelSpacing": [2, 2, 2],
            "binWidth": 10,
            "voxelArrayShift": 300,
        },
    },
    {
        "featureClass": {
            "glcm": ["MCC", "Contrast"],
            "firstorder": ["StandardDeviation"],
            "shape": ["Compactness1", "Compactness2", "SphericalDisproportion"],
        }
    },
    {
        "featureClass": {name: [] for name in ("shape2D", "shape", "glcm", "glrlm", "ngtdm")},
        "setting": {"force2D": True, "label": 3, "resampledPixelSpacing": [1.5, 1.5, 1.5]},
    },
]


def write_cases(folder):
    """Cut small cases from the reference data, with three labels, and yield them with a width."""
    sources = {
        "PET": (DATA / "sts/nifti/STS_002/PET_", np.s_[:], np.float32, 0.5),
        "MR": (DATA / "sts/nifti/STS_002/MR_T1_", np.s_[8:21, 25:70, 20:63], np.float32, 25),
        "CT": (f"{DATA}/ibsi1/ct_phantom/", np.s_[20:35, 60:105, 45:92], np.int16, 25),
    }
    for name, (start, box, dtype, width) in sources.items():
        whole, contour = (sitk.ReadImage(f"{start}{part}.nii.gz") for part in ("image", "mask"))
        image = sitk.GetArrayFromImage(whole)[box].astype(dtype)
        labels = sitk.GetArrayFromImage(contour)[box].astype(np.uint8)
        middle = int(np.median(labels.nonzero()[0]))
        scattered = np.random.default_rng(0).random(labels.shape) < 0.3
        labels[middle + 2 :] *= 2 * scattered[middle + 2 :].astype(np.uint8)
        labels[middle + 1] *= 3
        paths = [str(folder / f"{name}_{part}.nii") for part in ("image", "mask")]
        for array, path in zip((image, labels), paths, strict=True):
            written = sitk.GetImageFromArray(array)
            written.SetSpacing(whole.GetSpacing())
            sitk.WriteImage(written, path)
        yield paths, width


def serve():
    import logging

    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.disable(logging.WARNING)
    for line in sys.stdin:
        params, paths = json.loads(line)
        values = RadiomicsFeatureExtractor(params).execute(*paths)
        print(json.dumps({name: float(np.real(v)) for name, v in values.items()}), flush=True)


def compare(python, texts):
    from skradiomics.features import PyRadiomicsExtractor

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [python, "-W", "ignore", __file__, "--serve"]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as peer:
        cases, everything = list(write_cases(Path(folder))), []
        print("Values  To 0.1 %  To 1e-6  Trial")
        for trial in TRIALS:
            if texts and not any(text in json.dumps(trial) for text in texts):
                continue
            errors = []
            for paths, width in cases:
                setting = {"binWidth": width, "additionalInfo": False, **trial.get("setting", {})}
                params = {"featureClass": CLASSES, **trial, "setting": setting}
                print(json.dumps([params, paths]), file=peer.stdin, flush=True)
                ours = PyRadiomicsExtractor(params).execute(*paths)
                theirs = json.loads(peer.stdout.readline())
                assert list(ours) == list(theirs), "the columns differ"
                a, b = np.array([list(ours.values()), list(theirs.values())])
                # PyRadiomics adds 2e-16 inside its logarithms, so its zeros are not exact.
                errors += np.where(
                    np.isnan(a) & np.isnan(b), 0, abs(a - b) / (abs(b) + 1e-9)
                ).tolist()
            report(errors, json.dumps(trial)[-110:])
            everything += errors
        report(everything, "All")


def report(errors, name):
    coarse, fine = (100 * np.mean(np.array(errors) <= limit) for limit in (1e-3, 1e-6))
    print(f"{len(errors):6}{coarse:10.2f}{fine:9.2f}  {name}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
        parser.add_argument("texts", nargs="*", metavar="TEXT")
        parser.add_argument("--peers", type=Path, metavar="FOLDER", required=True)
        arguments = parser.parse_args()
        compare(arguments.peers / "pyradiomics/bin/python", arguments.texts)
