"""Measure TriangulationGroupLassoCox: selection, meshes of real outlines, and memory.

    python benchmarks/triangulation.py [simulation] [settings] [meshes] [memory] [--seeds N]

`simulation` is the paper's study; `settings` adds its correlations and noise, and is left out of
a default run.
"""

import argparse
import itertools
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _common import DATA
from PIL import Image
from sksurv.util import Surv

from skradiomics.datasets import make_roi_survival
from skradiomics.triangulation import BernsteinTransformer, TriangulationGroupLassoCox

MAMMOGRAMS = DATA / "mammo_ddsm_tissue"
FULL_SIZE = (3328, 4096)  # width and height: 13.6 million pixels


def study(seeds, n_triangles, adaptive=True, **settings):
    """Fit on 1,000 patients and score on 500 more, and describe the means over the seeds."""
    rows = []
    for seed in range(seeds):
        X, y, truth = make_roi_survival(
            1500, n_triangles=n_triangles, return_truth=True, random_state=seed, **settings
        )
        start = time.process_time()
        model = TriangulationGroupLassoCox(n_triangles=n_triangles, adaptive=adaptive)
        model.fit(X[:1000], y[:1000])
        seconds = time.process_time() - start
        chosen = np.isin(range(n_triangles), model.selected_triangles_)
        found, others = chosen[truth.triangles].mean(), np.delete(chosen, truth.triangles).mean()
        rows.append((found, others, model.score(X[1000:], y[1000:]), seconds))
    return "true {:6.1%}  others {:5.1%}  concordance {:.3f}  {:.1f} s".format(*np.mean(rows, 0))


def simulation(seeds):
    for n_triangles, active, adaptive in itertools.product(
        (80, 144), (0.025, 0.05, 0.1), (True, False)
    ):
        result = study(seeds, n_triangles, adaptive, active=active)
        print(f"J={n_triangles:<3} active={active:<5} adaptive={adaptive!s:5}  {result}")


def settings(seeds):
    for within, between, noise in itertools.product((0.4, 0.8), (0, 0.1), (0, 0.2)):
        result = study(seeds, 144, active=0.1, rho_within=within, rho_between=between, noise=noise)
        print(f"J=144 active=0.1 within={within} between={between:<3} noise={noise:<3}  {result}")


def meshes(_):
    rows = []
    for file in sorted((MAMMOGRAMS / "labels").iterdir()):
        mask = np.array(Image.open(file)) > 0
        start = time.process_time()
        vertices, triangles = BernsteinTransformer(mask, n_triangles=115).fit(mask[None]).mesh_
        seconds = time.process_time() - start
        corners = (vertices @ [1, 1j])[triangles]
        sides = corners - np.roll(corners, 1, axis=1)
        angle = np.abs(np.angle(-sides / np.roll(sides, 1, axis=1), deg=True)).min()
        areas = np.abs((sides[:, 0].conj() * sides[:, 1]).imag) / 2
        cover = areas.sum() / mask.sum()
        rows.append((len(triangles), angle, areas.std() / areas.mean(), cover, seconds))
    print(f"{len(rows)} breast outlines, 115 triangles asked: least, median, most")
    names = ["triangles", "smallest angle", "sd / mean of areas", "mesh / mask area", "seconds"]
    for name, values in zip(names, np.percentile(rows, (0, 50, 100), axis=0).T, strict=True):
        print(f"  {name:19}", *(f"{value:7.2f}" for value in values))


def fit_files(files, mask):
    y = Surv.from_arrays(np.ones(len(files), dtype=bool), np.arange(len(files)) + 1)
    start = time.process_time()
    TriangulationGroupLassoCox(mask, n_triangles=115, degree=3).fit(files, y)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time() - start


def memory(_):
    name = "A_0002_1_RIGHT_MLO.png"
    image = np.array(Image.open(MAMMOGRAMS / "images" / name).resize(FULL_SIZE), dtype=np.uint16)
    outline = Image.open(MAMMOGRAMS / "labels" / name).resize(FULL_SIZE, Image.Resampling.NEAREST)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{i}.tif" for i in range(48)]
        for file in files:
            Image.fromarray(16 * image + rng.integers(64, size=image.shape, dtype="u2")).save(file)
        masks = {"given": np.array(outline) > 0, "learned": None}
        for (kind, mask), count in itertools.product(masks.items(), (12, 48)):
            with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
                peak, seconds = fresh.submit(fit_files, files[:count], mask).result()
            print(f"{count} full-size images, mask {kind:7}  peak {peak:4.0f} MB  {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["simulation", "meshes", "memory"])
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (simulation, settings, meshes, memory)}
    for part in arguments.parts:
        parts[part](arguments.seeds)
