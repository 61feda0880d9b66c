"""Writes format_1.joblib: fitted models, their input and their output.

Run it with commit 9def82d installed. The file is a record of that release, so do not write it again
with a later one.
"""

import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

from skradiomics import Region, dce, ellipsoid, features, filters, quantlets, survival
from skradiomics import feature_selection as selection
from skradiomics import preprocessing as pre
from skradiomics import triangulation as tri
from skradiomics.delta import DeltaFeatures
from skradiomics.harmonization import ComBat
from skradiomics.model_selection import StratifiedSurvivalKFold, concordance_scorer

rng = np.random.default_rng(0)
N = 8
CLASSES = np.arange(N) % 2
RADIUS = np.linalg.norm(np.indices((12, 12, 12)).T - 5.5, axis=3)


def lesions(*columns):
    def lesion():
        image = rng.gamma(rng.uniform(2, 6), size=RADIUS.shape) * 30 * np.exp(-RADIUS / 4)
        return Region(image.astype(np.int16), rng.uniform(3, 4.5) > RADIUS, spacing=(2, 2, 3))

    return pd.DataFrame({name: [lesion() for _ in range(N)] for name in columns})


def dynamic(*columns):
    times = np.arange(40) * 3.0
    late = (times - 15).clip(min=0)
    artery = 100 * (1 + 6 * (late / 6) ** 2 * np.exp(2 - late / 3) + 1.5 * (1 - np.exp(-late / 9)))

    def scan():
        gain, rate = rng.uniform(0.2, 1.5, (2, 3, 3, 2, 1))
        signal = 100 * (1 + gain * (1 - np.exp(-rate * late / 20))) + rng.normal(size=40)
        return Region(signal.astype(np.int16), spacing=6, times=times)

    return pd.DataFrame({name: [scan() for _ in range(N)] for name in columns}), artery


def films(*columns):
    rows, depth = np.ogrid[-24:24, :32]

    def film():
        breast = np.hypot(rows, depth) < rng.uniform(17, 22)
        return Region((breast * rng.integers(90, 110, breast.shape)).astype(np.uint8))

    return pd.DataFrame({name: [film() for _ in range(N)] for name in columns})


def named(*steps):
    return make_pipeline(*steps).set_output(transform="pandas")


def models():
    one, both = lesions("pet"), lesions("pre__t1", "post__t1", "pre__t2", "post__t2")
    weeks = both.iloc[:, :2].set_axis(["pet__week0", "pet__week6"], axis=1)
    radiomics = features.RadiomicsExtractor
    response = [filters.LoG(3), filters.Riesz(filters.Simoncelli(), order=(0, 1, 0))]
    steps = pre.Normalize(), pre.Resample(2.5), pre.Resegment(n_sigma=3)
    yield "radiomics", make_pipeline(*steps, radiomics(filters=response)), one, None
    steps = pre.Perturb(), pre.ThresholdSegment(), pre.Ring(-2, 3)
    yield "contours", make_pipeline(*steps, ellipsoid.SUVFeatures()), one, None
    with_organ = one.assign(
        organ=[Region(r.image, RADIUS < 6, spacing=(2, 2, 3)) for r in one["pet"]]
    )
    yield (
        "organ",
        make_pipeline(pre.Surround(organ="organ"), quantlets.QuantileFeatures()),
        with_organ,
        None,
    )
    yield (
        "pyradiomics",
        features.PyRadiomicsExtractor({"normalize": True, "binCount": 8}),
        one,
        None,
    )
    yield "ellipsoid", ellipsoid.EllipsoidGradientTransformer("moments"), one, None
    yield "sequences", named(radiomics("stat"), DeltaFeatures()), both, None
    basis = quantlets.QuantletTransformer(4, n_quantiles=32)
    yield "quantlets", named(basis, DeltaFeatures()), both, None
    basis = quantlets.QuantletTransformer(4, n_quantiles=32)
    yield "a basis for each visit", named(basis, DeltaFeatures("week0")), weeks, None
    basis = quantlets.QuantletTransformer(4, n_quantiles=32)
    yield "classifier", quantlets.QuantletClassifier(basis, C=1), one.assign(age=range(N)), CLASSES
    robust = selection.RobustnessFilter(radiomics("stat"), n_repeats=2)
    yield "robust", make_pipeline(robust, LogisticRegression(C=1e-6)), one, CLASSES

    curves, artery = dynamic("pre__a", "post__a", "pre__b")
    pattern = quantlets.EnhancementPatternMap("mask", curve="cohort")
    yield "enhancement", make_pipeline(pattern, quantlets.QuantileFeatures()), curves, None
    curves = curves[["pre__a"]]
    yield (
        "curves",
        make_pipeline(dce.NormalizeDCE(aif=artery), dce.CurveSummary(PCA(2))),
        curves,
        None,
    )
    tofts = dce.ToftsMap(tr=0.003, flip_angle=15, aif=artery, hematocrit="hct")
    yield "tofts", make_pipeline(tofts, quantlets.QuantileFeatures()), curves.assign(hct=0.4), None
    voxels = dce.voxel_curves(dce.NormalizeDCE(aif=artery).fit_transform(curves)).curves
    low = GaussianNB().fit(voxels, voxels["93s"] < voxels["93s"].median())
    subvolume = dce.SubvolumeTransformer(low, min_volume=0)
    yield "subvolume", make_pipeline(dce.NormalizeDCE(aif=artery), subvolume), curves, None

    sides, times = films("left", "right"), Surv.from_arrays(np.ones(N, bool), np.arange(N) + 1.0)
    cox = tri.TriangulationGroupLassoCox(n_triangles=4, degree=0, alpha=0.05, adaptive=False)
    yield "mammograms", make_pipeline(tri.AlignBreast(16), cox), sides, times
    domain = pre.Ring(None, -1).fit_transform([Region(np.ones((48, 32)))]).iloc[0, 0]
    yield "domain", tri.BernsteinTransformer(domain, n_triangles=4), sides[["left"]], None

    table = pd.DataFrame(rng.normal(size=(40, 4)), columns=list("abcd"))
    y = Surv.from_arrays(rng.random(40) < 0.8, rng.exponential(np.exp(table["a"])))
    options = {"cv": StratifiedSurvivalKFold(2), "scoring": concordance_scorer()}
    yield (
        "search",
        GridSearchCV(survival.GroupLassoCox(), {"alpha": [0.01, 0.1]}, **options),
        table,
        y,
    )
    yield "subset", survival.BestSubsetCox(), table.assign(stage=list("xy") * 20), y
    selectors = [selection.CorrelationFilter(), selection.UnivariateCoxSelector()]
    selectors += [
        selection.CFSSelector(),
        selection.StepwiseSelector(),
        selection.ImportanceSelector(),
    ]
    horizon = survival.HorizonClassifier(horizon=1)
    yield "selectors", named(ComBat(), *selectors, horizon), table.assign(site=list("pq") * 20), y


def output_of(model, X):
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return getattr(model, method)(X)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    stored = {}
    for name, model, X, y in models():
        model.fit(X, y)
        stored[name] = model, X[:3], np.array(output_of(model, X[:3]))
    joblib.dump(stored, Path(__file__).with_name("format_1.joblib"), compress=("xz", 9))
