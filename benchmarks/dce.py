"""Speed and accuracy of the DCE chain: `python benchmarks/dce.py [study ...]`."""

import time

import numpy as np
import pandas as pd
from _common import DATA, best_time, record_race, run_parts
from scipy.optimize import least_squares
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skradiomics.datasets import make_dce
from skradiomics.dce import (
    HaarDCETransformer,
    NormalizeDCE,
    VoxelClassifier,
    blood_volume_labels,
    dice,
    fit_tofts,
    normalize_curves,
    tofts_curves,
    voxel_curves,
)

FEATURES = {"Haar": HaarDCETransformer((1, 5, 9, 18)), "PCA": PCA(4)}


def real_scans():
    folder = DATA / "dce_gbm_rrift"
    for scan in pd.read_csv(folder / "scans.csv").itertuples():
        with np.load(folder / f"{scan.scan}.npz") as arrays:
            yield scan.patient, arrays["ct"], 60 * arrays["t_min"], arrays["cp"]


def real_voxels():
    """Return curves, labels and patients. Above 10 mM, the conversion from signal has failed."""
    parts = []
    for patient, curves, times, aif in real_scans():
        curves = curves[abs(curves).max(axis=1) < 10]
        vp = fit_tofts(curves, times, aif)["vp"]
        labels = blood_volume_labels(vp, hematocrit=0.4, threshold=0.02)
        parts.append((normalize_curves(1 + curves, times, 1 + aif), labels, [patient] * len(vp)))
    return map(np.concatenate, zip(*parts, strict=True))


def tofts():
    _, curves, times, aif = next(real_scans())
    some = curves[::100]

    def residual(p, curve):
        x = p[0] * (times[1] - times[0]) / 60
        gained = -np.expm1(-x)
        ramp = 1 - gained / x
        leaked = lfilter([ramp, gained - ramp], [1, gained - 1], aif, zi=[-ramp * aif[0]])[0]
        return p[1] * (1 - p[2]) * leaked + p[2] * aif - curve

    def fit_one(curve):
        bounds = [1e-3, 0, 0], [60, 1, 1]
        return least_squares(residual, [0.5, 0.2, 0.02], bounds=bounds, args=[curve]).cost

    ours = best_time(lambda: fit_tofts(curves, times, aif)) / len(curves)
    peer = best_time(lambda: list(map(fit_one, some)), 1) / len(some)
    fitted = tofts_curves(times, aif, *fit_tofts(some, times, aif).to_numpy().T)
    excess = np.square(fitted - some).sum(axis=1) / 2 / list(map(fit_one, some)) - 1
    record_race("`fit_tofts`, one voxel of 70 frames", ours, "SciPy's `least_squares`", peer)
    print(f"Squared error over SciPy's: {excess.min():+.1e} to {excess.max():+.1e}")


def real():
    curves, labels, patients = real_voxels()
    share = max(labels.mean(), 1 - labels.mean())
    print(f"{len(labels)} voxels, larger class {share:.1%}; each patient left out in turn")
    for name, features in FEATURES.items():
        found = np.empty((3, len(labels)))
        for patient in np.unique(patients):
            test = patients == patient
            scale = make_pipeline(features, StandardScaler()).fit(curves[~test])
            X, y, groups = scale.transform(curves[~test]), labels[~test], patients[~test]
            models = (
                VoxelClassifier().fit(X, y, groups),
                VoxelClassifier(max_exact=0).fit(X[::10], y[::10], groups[::10]),
                SVC(C=200, gamma=0.2).fit(X[::10], y[::10]),
            )
            found[:, test] = [model.predict(scale.transform(curves[test])) for model in models]
            right = (found == labels)[:, test].mean(axis=1).round(3)
            print(f"  {patient}: low {labels[test].mean():.1%}, accuracies {right}")
        whole, approximate, exact = (found == labels).mean(axis=1)
        print(f"{name}: accuracy {whole:.1%}, Dice {dice(found[0], labels):.3f}")
        print(f"  on a tenth of the voxels: approximate {approximate:.1%}, exact SVM {exact:.1%}")


def speed():
    curves, labels, patients = real_voxels()
    rng = np.random.default_rng(0)
    rows = rng.integers(len(curves), size=320_000)
    X = make_pipeline(FEATURES["Haar"], StandardScaler()).fit_transform(curves)[rows]
    X, y = X + rng.normal(0, 0.02, X.shape), labels[rows]
    start = time.process_time()
    VoxelClassifier().fit(X, y, patients[rows])
    middle = time.process_time()
    SVC(C=200, gamma=0.2).fit(X[:20_000], y[:20_000])
    ours, peer = middle - start, time.process_time() - middle
    record_race("`VoxelClassifier.fit`, 320,000 curves", ours, "`SVC` on only 20,000", peer)


def transfer():
    def voxels(cohort, rows, interpolation="bolus"):
        scans = NormalizeDCE(interpolation=interpolation).fit_transform(cohort[0][rows])
        return voxel_curves(scans, cohort[2]["blood_volume"][rows])

    print("Accuracy on 12 new patients at 3 s, at 7.7 s, and at 7.7 s with linear interpolation")
    for seed in range(10, 15):
        fine = make_dce(32, random_state=seed)
        coarse = make_dce(32, interval=7.7, scale=1e4, random_state=seed)
        train, new = voxels(fine, slice(20)), slice(20, None)
        tests = voxels(fine, new), voxels(coarse, new), voxels(coarse, new, "linear")
        for name, features in FEATURES.items():
            model = make_pipeline(features, StandardScaler(), VoxelClassifier())
            model.fit(train.curves, train.target < 0.076, voxelclassifier__groups=train.groups)
            scores = [100 * model.score(test.curves, test.target < 0.076) for test in tests]
            print(f"  seed {seed}, {name}: {np.round(scores, 1)}")
        errors = [
            abs(NormalizeDCE().fit(X).describe(X)["onset"] - truth["onset"]).max()
            for X, _, truth in (fine, coarse)
        ]
        print(f"  seed {seed}, worst onset in seconds: {np.round(errors, 1)}")


def halved():
    print("Trained on other patients' real curves; accuracy on all frames, and on every second")
    scans = []
    for patient, curves, times, aif in real_scans():
        curves = curves[abs(curves).max(axis=1) < 10][::4]
        labels = fit_tofts(curves, times, aif)["vp"].to_numpy() / 0.6 < 0.02
        scans.append((patient, 1 + curves, times, 1 + aif, labels))
    labels = np.concatenate([scan[-1] for scan in scans])
    patients = np.concatenate([[scan[0]] * len(scan[-1]) for scan in scans])
    for kind in ("bolus", "linear"):
        whole, *halves = (
            np.vstack(
                [
                    normalize_curves(c[:, f], t[f], a[f], interpolation=kind)
                    for _, c, t, a, _ in scans
                ]
            )
            for f in (slice(None), slice(0, None, 2), slice(1, None, 2))
        )
        for name, features in FEATURES.items():
            right = np.empty((3, len(labels)))
            for patient in np.unique(patients):
                test = patients == patient
                model = make_pipeline(features, StandardScaler(), VoxelClassifier())
                model.fit(whole[~test], labels[~test], voxelclassifier__groups=patients[~test])
                right[:, test] = [model.predict(X[test]) == labels[test] for X in (whole, *halves)]
            print(f"  {kind}, {name}: {right[0].mean():.1%}, {right[1:].mean():.1%}")


if __name__ == "__main__":
    run_parts(tofts, real, speed, transfer, halved)
