"""The design of "Heterogeneous Image-based Classification Using Distributional Data Analysis".

The distributions of intensity in a lesion and round it classify the lesion, against models of age
and of summary statistics. With --real: lung metastases from the PET scans of 51 sarcomas.
"""

import numpy as np
from _common import DATA, panels, save, wants_real_data
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skradiomics import RadiomicsExtractor, plotting, read_cohort
from skradiomics.datasets import make_lesions
from skradiomics.model_selection import compare
from skradiomics.preprocessing import Resample, Surround, split_lesions
from skradiomics.quantlets import QuantileFeatures, QuantletClassifier

if wants_real_data(__doc__):
    cohort = read_cohort(
        DATA / "sts/cohort.csv", {"lesion": ("pet_image", "pet_mask")}, id="patient"
    )
    cohort["outcome"] = cohort["lung_mets"]
else:
    X, y = make_lesions(50, signal="distribution", random_state=0)
    age = np.random.default_rng(0).normal(60, 10, len(X))
    cohort = X.rename(columns={"region": "lesion"}).assign(age=age, outcome=y)

# The paper's images are contrast phases, which EnhancementPatternMap would first make into one.
X = split_lesions(cohort[["lesion", "age", "outcome"]]).lesions
y = X.pop("outcome")
X["surround"] = Surround().fit_transform(X[["lesion"]])["lesion"].to_numpy()


def with_age(features, columns=("lesion", "surround")):
    table = make_column_transformer((features, list(columns)), ("passthrough", ["age"]))
    lasso = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    return make_pipeline(table, StandardScaler(), lasso)


models = {
    "age": with_age("drop"),
    "mean, median": with_age(QuantileFeatures([])),
    "quantiles": with_age(QuantileFeatures()),
    "shape": with_age(make_pipeline(Resample(3), RadiomicsExtractor("morph")), ["lesion"]),
    "quantlets": QuantletClassifier(cv=5),
}
# The paper leaves out one lesion at a time. These folds keep each patient's lesions together.
result = compare(models, X, y, n_repeats=2)
print(result, result.metrics.round(2), sep="\n")

model = QuantletClassifier().fit(X[["lesion", "age"]], y)
print(
    f"{model.quantlets_.n_components_} quantlets, concordance {model.quantlets_.concordance_:.4f}"
)

left, middle, right = panels(3, 11)
plotting.plot_quantile_functions(X[["lesion"]], "Class " + y.astype(str), label="SUV", ax=left)
plotting.plot_beta(model, ax=middle)
plotting.plot_roc(result, models=["quantlets", "mean, median"], ax=right)
save("quantlets/quantlets.png")
plotting.plot_quantlet_basis(model.quantlets_)
save("quantlets/basis.png")
plotting.plot_region(X["lesion"].iloc[0], contours={"Surround": X["surround"].iloc[0]}, label="SUV")
save("quantlets/lesion.png")
plotting.plot_scores(result)
save("quantlets/scores.png")
