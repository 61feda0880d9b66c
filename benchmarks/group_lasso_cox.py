"""Time GroupLassoCox's path against adelie's, on the same problems and penalties.

    python benchmarks/group_lasso_cox.py [--adelie PYTHON]

PYTHON is the interpreter of an environment with adelie, which then runs in a process of its own.
Set OPENBLAS_NUM_THREADS=1. Both solvers' KKT violations are computed here, with NumPy.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from _common import best_time, record_race

SIZES = [(1000, 80, 6), (785, 115, 10), (10000, 144, 6)]


def make_problem(n, n_groups, size, smoothness):
    """Sample a Gaussian field that is smooth over `smoothness` columns; four groups matter."""
    from scipy.ndimage import gaussian_filter1d

    rng = np.random.default_rng(0)
    X = gaussian_filter1d(rng.normal(size=(n, n_groups * size)), smoothness, axis=1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    coef = np.zeros((n_groups, size))
    coef[rng.choice(n_groups, 4, replace=False)] = np.linspace(0.1, 1, size)
    risk = X @ coef.ravel()
    onset, censoring = rng.exponential(np.exp(-risk / risk.std())), rng.exponential(2.5, n)
    return X, onset <= censoring, np.minimum(onset, censoring)


def gradient(X, event, time, coef):
    order = np.argsort(time)
    hazard = np.exp(X @ coef)[order]
    residual = np.empty(len(X))
    residual[order] = hazard * np.cumsum(event[order] / np.cumsum(hazard[::-1])[::-1])
    return (residual - event) @ X / len(X)


def violation(X, event, time, size, alphas, path):
    worst = 0
    for alpha, coef in zip(alphas, path, strict=True):
        slope, coef = gradient(X, event, time, coef).reshape(-1, size), coef.reshape(-1, size)
        norm, threshold = np.linalg.norm(coef, axis=1, keepdims=True), alpha * np.sqrt(size)
        distance = np.linalg.norm(slope + threshold * coef / np.maximum(norm, 1e-300), axis=1)
        worst = max(worst, np.max(distance - threshold * (norm[:, 0] == 0)))
    return worst


def run_adelie(file):
    import adelie

    problem = dict(np.load(file))
    X, time = np.asfortranarray(problem["X"]), problem["time"]

    def fit():
        family = adelie.glm.cox(
            np.zeros(len(X)), time, problem["event"].astype(float), tie_method="breslow"
        )
        return adelie.grpnet(
            X,
            family,
            groups=np.arange(0, X.shape[1], problem["size"]),
            lmda_path=problem["alphas"],
            intercept=False,
            tol=1e-9,
            irls_tol=1e-9,
            early_exit=False,
            progress_bar=False,
        )

    np.savez(file, seconds=best_time(fit), path=fit().betas.toarray(), version=adelie.__version__)


def compare(n, n_groups, size, smoothness, adelie_python):
    from sksurv.util import Surv

    from skradiomics.survival import GroupLassoCox

    X, event, time = make_problem(n, n_groups, size, smoothness)
    slope = gradient(X, event, time, np.zeros(X.shape[1])).reshape(-1, size)
    alphas = np.linalg.norm(slope, axis=1).max() / np.sqrt(size) * np.geomspace(1, 0.05, 100)
    y, groups = Surv.from_arrays(event, time), np.repeat(np.arange(n_groups), size)
    peer = None
    if adelie_python:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "problem.npz"
            np.savez(file, X=X, event=event, time=time, size=size, alphas=alphas)
            subprocess.run([adelie_python, __file__, "--worker", file], check=True)
            peer = dict(np.load(file))
    model = GroupLassoCox(groups, alpha=alphas[-1], alphas=alphas)
    seconds = best_time(lambda: model.fit(X, y))
    work = f"`GroupLassoCox` path, {n:,} rows, {n_groups} groups of {size}"
    worst = violation(X, event, time, size, alphas, model.coef_path_)
    print(f"{work}: {seconds:.3f} s, KKT violation {worst:.0e}")
    if peer:
        worst = violation(X, event, time, size, alphas, peer["path"])
        print(f"adelie's KKT violation {worst:.0e}")
        record_race(work, seconds, f"adelie {peer['version']}", float(peer["seconds"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adelie", metavar="PYTHON")
    parser.add_argument("--smoothness", type=float, default=2, metavar="COLUMNS")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        run_adelie(arguments.worker)
    else:
        for shape in SIZES:
            compare(*shape, arguments.smoothness, arguments.adelie)
