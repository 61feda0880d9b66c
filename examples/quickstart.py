"""From scans and masks to a cross-validated model and a report, on a generated cohort."""

import tempfile

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skradiomics import EllipsoidGradientTransformer, QuantletTransformer, read_cohort
from skradiomics.datasets import make_lesions
from skradiomics.model_selection import compare
from skradiomics.preprocessing import Resample
from skradiomics.report import comparison_report

model = make_pipeline(
    Resample(),
    make_union(QuantletTransformer(), EllipsoidGradientTransformer()),
    StandardScaler(),
    LogisticRegression(),
)
grid = {"resample__spacing": [3, 4], "logisticregression__C": [0.1, 1]}
search = GridSearchCV(model, grid, scoring="roc_auc", cv=3)

with tempfile.TemporaryDirectory() as folder:
    # NIfTI files and a sheet, like your own
    make_lesions(40, signal="distribution", folder=folder, random_state=0)
    cohort = read_cohort(f"{folder}/cohort.csv")
    X, y = cohort[["region"]], cohort["outcome"]
    search.fit(X, y)
    # The best score of a search is optimistic, so score the whole search on other patients.
    result = compare({"radiomics": search}, X, y, n_repeats=2)

scores = pd.DataFrame(search.cv_results_["params"])
print(scores.assign(AUC=search.cv_results_["mean_test_score"].round(3)).to_string(index=False))
print(f"\nNested cross-validated {result}")
print(f"\nOpen {comparison_report(result).save('report.html')}")
