"""What the per-case cache saves in a grid search of 10 settings and 5 folds on 51 PET scans."""

import tempfile
import time
from unittest import mock

import numpy as np
from _common import DATA, best_time, record, record_race, run_parts
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skradiomics import (
    EllipsoidGradientTransformer,
    QuantletTransformer,
    RadiomicsExtractor,
    read_cohort,
)
from skradiomics.preprocessing import Resample
from skradiomics.region import _stores, clear_cache

COHORT = read_cohort(DATA / "sts/cohort.csv")
REGIONS = COHORT[["region"]]


def search(X, *steps, memory=None):
    model = make_pipeline(*steps, StandardScaler(), LogisticRegression(), memory=memory)
    grid = {"logisticregression__C": np.logspace(-3, 0, 10)}
    GridSearchCV(model, grid, scoring="roc_auc").fit(X, COHORT["lung_mets"])


def cold():
    extractors = RadiomicsExtractor(), QuantletTransformer(), EllipsoidGradientTransformer()
    steps = Resample(3), make_union(*extractors)
    ours = best_time(lambda: (clear_cache(), search(REGIONS, *steps)), 1)
    clear_cache()
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(_stores.MemoryStore, "put", return_value=[]),
    ):
        start = time.process_time()
        search(REGIONS, *steps, memory=folder)
        theirs = time.process_time() - start
    record_race("A 10 × 5 grid search from 51 PET scans", ours, "only `Pipeline(memory=)`", theirs)


def warm():
    both = make_union(QuantletTransformer(), EllipsoidGradientTransformer())
    table = both.set_output(transform="pandas").fit_transform(REGIONS)
    ratio = best_time(lambda: search(REGIONS, both)) / best_time(lambda: search(table))
    what = "A search on cached quantlets and ellipsoid gradients, over that on a ready table"
    record("Also", What=what, Measured=f"{ratio:.1f} times the time")


if __name__ == "__main__":
    run_parts(cold, warm)
