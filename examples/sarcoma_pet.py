"""Do quantlets and ellipsoid gradients of FDG-PET predict lung metastases better than volume?

Runs on the 51 soft-tissue sarcomas of Vallières et al. (doi:10.7937/K9/TCIA.2015.7GO2GSKS), in
the folder `sts` of $SKRADIOMICS_DATA.
"""

import tempfile

from _common import DATA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skradiomics import EllipsoidGradientTransformer, QuantletTransformer, read_cohort

cohort = read_cohort(DATA / "sts/cohort.csv", {"pet": ("pet_image", "pet_mask")}, id="patient")
X, y = cohort[["pet"]], cohort["lung_mets"]
outer = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)

with tempfile.TemporaryDirectory() as cache:  # the two workers share what either has measured
    model = make_pipeline(
        make_union(QuantletTransformer(memory=cache), EllipsoidGradientTransformer(memory=cache)),
        StandardScaler(),
        LogisticRegression(),
    )
    grid = {"logisticregression__C": [0.01, 0.1, 1]}
    search = GridSearchCV(model, grid, scoring="roc_auc", cv=3, n_jobs=2)
    images = cross_val_score(search, X, y, cv=outer, scoring="roc_auc")

baseline = make_pipeline(StandardScaler(), LogisticRegression())
volumes = X.map(lambda region: region.volume)
volume = cross_val_score(baseline, volumes, y, cv=outer, scoring="roc_auc")

print(
    f"{len(y)} patients, {y.sum()} with lung metastases. Nested AUC (standard deviation of folds):"
)
print(f"  quantlets and ellipsoid gradients  {images.mean():.2f} ({images.std():.2f})")
print(f"  tumour volume alone                {volume.mean():.2f} ({volume.std():.2f})")
