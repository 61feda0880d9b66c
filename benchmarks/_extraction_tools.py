"""One tool, in that tool's own environment. `extraction.py` runs this file.

Each tool is a function of a workload that returns how to load a case and how to measure a list of
cases, which are either pairs of paths or what `load` made of them.
"""

import json
import logging
import resource
import sys
import time
import warnings
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import product
from types import SimpleNamespace
from typing import NamedTuple

from _common import DATA

SARCOMA, PHANTOM = DATA / "sts/nifti", DATA / "ibsi1/ct_phantom"


class Workload(NamedTuple):
    cases: list  # how the names of each case's two files start
    bins: int | None  # None is IBSI's configuration C: 2 mm, -1000 to 400 HU, bins of 25 HU
    # "common" is the families that all the tools have; "filtered" is those but shape, on the image,
    # its eight coif1 bands and two LoG images; "drop-in" is PyRadiomics' own columns and values.
    task: str = "common"


WORKLOADS = {
    "MR": Workload([f"{SARCOMA}/STS_013/MR_T1_"], 64),
    "PET": Workload([f"{SARCOMA}/STS_{number:03}/PET_" for number in range(1, 11)], 64),
    "CT": Workload([f"{PHANTOM}/"], 32),
    "CT at 2 mm": Workload([f"{PHANTOM}/"], None),
    "Full IBSI": Workload([f"{PHANTOM}/"], None, "all"),
    "Filtered": Workload([f"{PHANTOM}/"], 32, "filtered"),
    "Contrast map": Workload([f"{SARCOMA}/STS_001/PET_"], 32, "map"),
}
WORKLOADS |= {
    f"{name} drop-in": WORKLOADS[name]._replace(task="drop-in") for name in ("PET", "CT", "MR")
}
LACKS = {"pictologics": ("drop-in", "map"), "pyradiomics": ("all",)}
SIGMAS = [2.0, 4.0]
COMMON_FAMILIES = ["morph", "stat", "cm", "rlm", "szm", "ngt", "ngl"]


def paths(workload):
    return [(f"{start}image.nii.gz", f"{start}mask.nii.gz") for start in WORKLOADS[workload].cases]


def skradiomics(bins, task):
    import nibabel
    import numpy as np
    from sklearn.pipeline import make_pipeline

    from skradiomics import RadiomicsExtractor
    from skradiomics.features import PyRadiomicsExtractor, feature_map
    from skradiomics.filters import LoG, Wavelet
    from skradiomics.preprocessing import Resample, Resegment
    from skradiomics.region import Region, clear_cache

    families = None if task == "all" else COMMON_FAMILIES
    if task == "filtered":
        filters = [Wavelet("coif1"), *map(LoG, SIGMAS)]
        model = make_pipeline(
            Resample(2), RadiomicsExtractor(families[1:], bins=bins, filters=filters)
        )
    elif task == "drop-in":
        model = PyRadiomicsExtractor({"binCount": bins})
    elif bins:
        model = RadiomicsExtractor(families, bins=bins)
    else:
        model = make_pipeline(
            Resample(2, round_values=True),
            Resegment(-1000, upper=400),
            RadiomicsExtractor(families, bin_width=25, ivh_bin_width=2.5),
        )

    def load(image, mask):
        image, mask = nibabel.load(image), nibabel.load(mask)
        spacing = image.header.get_zooms()
        return Region(np.asarray(image.dataobj), np.asarray(mask.dataobj), spacing=spacing)

    def measure(cases):
        clear_cache()
        regions = [case if isinstance(case, Region) else Region(*case) for case in cases]
        if task == "map":
            return [[feature_map(region, "cm_contrast", bins=bins)] for region in regions]
        return model.fit_transform(regions).to_numpy()

    return load, measure


def pictologics(bins, task):
    from pictologics import RadiomicsPipeline, load_image

    if bins:
        steps = {"discretise": {"method": "FBN", "n_bins": bins}}
    else:
        steps = {
            "resample": {
                "new_spacing": (2, 2, 2),
                "interpolation": "linear",
                "mask_interpolation": "linear",
                "round_intensities": True,
            },
            "resegment": {"range_min": -1000, "range_max": 400, "apply_to": "intensity"},
            "discretise": {"method": "FBS", "bin_width": 25, "min_val": -1000},
        }
    if task == "all":
        steps["extract_features"] = {
            "include_spatial_intensity": True,
            "include_local_intensity": True,
            "ivh_discretisation": {"method": "FBS", "bin_width": 2.5, "min_val": -1000},
        }
    else:
        families = ["morphology", "intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
        steps["extract_features"] = {"families": families[task == "filtered" :]}
    configurations = [steps]
    if task == "filtered":
        bands = map("".join, product("LH", repeat=3))
        filters = [{"type": "wavelet", "wavelet": "coif1", "decomposition": b} for b in bands]
        filters += [{"type": "log", "sigma_mm": sigma} for sigma in SIGMAS]
        first = {"resample": {"new_spacing": (2, 2, 2), "interpolation": "linear"}}
        configurations = [first | steps]
        configurations += [first | {"filter": f | {"boundary": "mirror"}} | steps for f in filters]
    pipeline = RadiomicsPipeline(load_standard=False)
    for number, steps in enumerate(configurations):
        pipeline.add_config(str(number), [{"step": s, "params": p} for s, p in steps.items()])

    def load(image, mask):
        return load_image(image), load_image(mask, stored_type=True)

    def measure(cases):
        return [[value for row in pipeline.run(*case).values() for value in row] for case in cases]

    return load, measure


def pyradiomics(bins, task):
    import radiomics
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    configuration_c = {
        "resampledPixelSpacing": [2, 2, 2],
        "interpolator": "sitkLinear",
        "resegmentRange": [-1000, 400],
        "binWidth": 25,
    }
    settings = {"binCount": bins} if bins else configuration_c
    if task == "filtered":
        settings |= {"resampledPixelSpacing": [2, 2, 2], "interpolator": "sitkLinear"}
    extractor = RadiomicsFeatureExtractor(additionalInfo=False, **settings)
    if task == "filtered":
        extractor.enableImageTypes(Wavelet={}, LoG={"sigma": SIGMAS})
        extractor.enableFeatureClassByName("shape", False)
    if task == "map":
        # The fork's own stand-in for a progress bar is broken, so give it one through its hook.
        radiomics.progressReporter = lambda **_: nullcontext(SimpleNamespace(update=int))
        radiomics.setVerbosity(logging.INFO)
        extractor.disableAllFeatures()
        extractor.enableFeaturesByName(glcm=["Contrast"])

    return None, lambda cases: [extractor.execute(*c, voxelBased=task == "map") for c in cases]


TOOLS = {"skradiomics": skradiomics, "pictologics": pictologics, "pyradiomics": pyradiomics}


def serve(tool):
    """Time one call for each line of input, which names a workload and where its images are."""

    @lru_cache(maxsize=1)
    def prepare(workload, source):
        load, measure = TOOLS[tool](*WORKLOADS[workload][1:])
        files = paths(workload)
        return partial(measure, files if source == "files" else [load(*case) for case in files])

    for line in sys.stdin:
        call = prepare(*json.loads(line))
        start = time.process_time()
        rows = call()
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        print(json.dumps([seconds, len(rows[0]), megabytes]), flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    serve(sys.argv[1])
