"""The design of "Combining structural and textural assessments of volumetric FDG-PET uptake in
NSCLC".

Clinical, structural and texture features are screened by Boruta and classify two-year status over
Monte Carlo splits; a best-subset Cox model then stratifies the cohort. With --real: disease-free
survival of 51 sarcomas. The paper has far more splits and Boruta runs than this quick version.
"""

import tempfile

import numpy as np
import pandas as pd
from _common import DATA, panels, save, wants_real_data
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sksurv.util import Surv

from skradiomics import RadiomicsExtractor, plotting, read_cohort, survival
from skradiomics.datasets import make_lesions
from skradiomics.ellipsoid import EllipsoidGradientTransformer, SUVFeatures
from skradiomics.feature_selection import BorutaSelector, StepwiseSelector, olden_importance
from skradiomics.model_selection import compare
from skradiomics.preprocessing import Resample, ThresholdSegment

if wants_real_data(__doc__):
    cohort = read_cohort(
        DATA / "sts/cohort.csv", {"region": ("pet_image", "pet_mask")}, id="patient"
    )
    y = Surv.from_arrays(cohort["dfs_event"] == 1, cohort["dfs_days"])
else:
    cohort, necrotic = make_lesions(90, random_state=0)
    rng = np.random.default_rng(1)
    cohort["age"] = rng.normal(65, 8, 90)
    death, last_seen = (
        rng.weibull(2, 90) * np.where(necrotic, 550, 1500),
        rng.uniform(600, 2200, 90),
    )
    y = Surv.from_arrays(death < last_seen, np.minimum(death, last_seen))

# Nothing in this table is learned from the cohort, so it can be made before the splits.
lesions = make_pipeline(Resample(3), ThresholdSegment(0.2)).fit_transform(cohort[["region"]])
extractors = SUVFeatures(), EllipsoidGradientTransformer(), RadiomicsExtractor("cm", bins=32)
features = make_union(*extractors, verbose_feature_names_out=False).set_output(transform="pandas")
structure = ["h0", "h1", "g_p95", "gn_p50", "gn_p95", "gw_p95"]
texture = [f"cm_{name}_3D_avg" for name in ("contrast", "joint_entr", "corr")]
X = features.fit_transform(lesions)[["suv_max", "volume_ml", "tlg", *structure, *texture]]
X["age"] = cohort["age"]

seeded = {"random_state": 0}
logistic, forest = LogisticRegression(), RandomForestClassifier(30, **seeded)
network = MLPClassifier((3,), "tanh", solver="lbfgs", alpha=3, max_iter=2000, **seeded)
classifiers = {
    "forward": [StepwiseSelector("forward"), logistic],
    "backward": [StepwiseSelector("backward", max_features=6), logistic],
    "lasso": [LogisticRegression(l1_ratio=1, solver="liblinear", **seeded)],
    "elastic net": [LogisticRegression(l1_ratio=0.5, solver="saga", max_iter=5000, **seeded)],
    "forest": [RFE(forest, step=3), forest],
    "network": [RFE(network, step=3, importance_getter=olden_importance), network],
    "SVM": [SVC()],
}
# The screen runs inside each split. The cache lets the seven models share its result.
boruta = BorutaSelector(n_estimators=20, max_iter=10, tentative=True, min_features=6)
with tempfile.TemporaryDirectory() as cache:
    models = {
        name: survival.HorizonClassifier(
            make_pipeline(StandardScaler(), boruta, *steps, memory=cache), horizon=730
        )
        for name, steps in classifiers.items()
    }
    size = make_column_transformer((StandardScaler(), ["volume_ml"]))
    models["volume"] = survival.HorizonClassifier(make_pipeline(size, logistic), horizon=730)
    result = compare(models, X, y, cv=StratifiedShuffleSplit(10, test_size=0.3, **seeded))
print(result)

cox = survival.BestSubsetCox(max_features=3).fit(X, y)
chosen = X.loc[:, cox.support_]
summary = survival.cox_summary(chosen, y, standardize=True, n_bootstrap=200)
test = survival.likelihood_ratio_test(X[["age", "volume_ml", "gn_p95"]], y, added="gn_p95")
cut = survival.optimal_cutpoint(cox.predict(X), y)
print("The best subset. It was chosen on these patients, so its ratios and cut are optimistic.")
print(summary[["hazard_ratio", "ci_low", "ci_high", "median_hazard_ratio"]].round(2))
print(f"gn_p95 beside age and volume: p = {test.p_value:.2g}. The cut: p = {cut.p_value:.2g}")

lesion = lesions["region"].iloc[X["h1"].argmax()]
left, middle, right = panels(3, 11, 3.2)
plotting.plot_region(lesion, plane="axial", label="SUV", margin=8, ax=left)
plotting.plot_uptake_profile(lesion, ax=middle)
plotting.plot_gradient_map(lesion, plane="axial", margin=8, ax=right)
save("ellipsoid/ellipsoid.png")
left, right = panels(2, 11, 4.2)
plotting.plot_roc(result, ax=left)
plotting.plot_selection_frequency(result, ax=right)
save("ellipsoid/classifiers.png")
risk = pd.cut(cox.predict(X), [-np.inf, cut.cutpoint, np.inf], labels=["Lower risk", "Higher risk"])
plotting.plot_kaplan_meier(y, risk, unit="days")
save("ellipsoid/survival.png")
