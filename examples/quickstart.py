"""From scans and masks to a cross-validated model and a report, on a generated cohort."""

import tempfile

import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skradiomics import EllipsoidGradientTransformer, read_cohort
from skradiomics.datasets import make_lesions
from skradiomics.model_selection import compare
from skradiomics.preprocessing import Resample
from skradiomics.report import comparison_report

model = make_pipeline(
    Resample(),
    EllipsoidGradientTransformer(),
    StandardScaler(),
    SelectKBest(),
    LogisticRegression(),
)
grid = {"resample__spacing": [3, 4], "selectkbest__k": [2, 8]}
search = GridSearchCV(model, grid, scoring="roc_auc", cv=3)

with tempfile.TemporaryDirectory() as folder:
    make_lesions(80, folder=folder, random_state=1)  # NIfTI files and a sheet, like your own
    cohort = read_cohort(f"{folder}/cohort.csv")
    X, y = cohort[["region"]], cohort["outcome"]
    search.fit(X, y)
    # The best score of a search is optimistic, so score the whole search on other patients.
    result = compare({"radiomics": search}, X, y, n_repeats=3)

scores = pd.DataFrame(search.cv_results_["params"])
print(scores.assign(AUC=search.cv_results_["mean_test_score"].round(3)).to_string(index=False))
print(f"\nNested cross-validated {result}")
print(f"\nOpen {comparison_report(result).save('report.html')}")
