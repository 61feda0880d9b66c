"""The design of "An investigation of machine learning methods in delta-radiomics feature analysis".

Three selectors by seven classifiers predict one-year survival from the features' changes, and the
winner is tried on each single visit. With --real: recurrence of 224 head-and-neck cancers, from PET
features before and after radiotherapy.
"""

import tempfile

import numpy as np
import pandas as pd
from _common import DATA, panels, save, wants_real_data
from sksurv.util import Surv

from skradiomics import RadiomicsExtractor, Region, plotting
from skradiomics.datasets import make_lesions
from skradiomics.delta import pivot_visits
from skradiomics.model_selection import compare, delta_study_models
from skradiomics.report import comparison_report


def treated(lesion, response):
    """Return a follow-up scan in which the hottest parts have cooled."""
    patch = lesion.load()
    cooling = 1 - response * patch.image / patch.image.max()
    return Region.from_patch(patch.replace(image=patch.image * cooling))


if wants_real_data(__doc__):
    folder, horizon = DATA / "hn_delta_petct", None  # there are labels, but no times
    visits = pd.read_csv(folder / "pet_features.csv.gz").filter(regex="^(?!.*_GY_)|_GY_32$")
    X = pivot_visits(visits, "timepoint", id="patient")
    y = pd.read_csv(folder / "clinical.csv", index_col="patient")["recurrence"][X.index]
else:
    rng = np.random.default_rng(0)
    before, response = make_lesions(50, random_state=0)[0]["region"], rng.uniform(0, 0.8, 50)
    scans = pd.DataFrame({"pre": before, "post": list(map(treated, before, response))})
    # Real follow-up scans would first get the baseline's contour from Register.
    X = RadiomicsExtractor(["stat", "cm"]).fit_transform(scans)
    days = rng.weibull(3, 50) * 180 * np.exp(2 * response)
    y, horizon = Surv.from_arrays(days < 900, np.minimum(days, 900)), 365

# The paper pools leave-one-out predictions, which biases the AUC; cv=LeaveOneOut() does that.
with tempfile.TemporaryDirectory() as cache:  # the seven classifiers share each selection
    models = delta_study_models(horizon)
    for model in models.values():
        (model[-1].estimator if horizon else model).set_params(memory=cache)
    result = compare(models, X, y, n_repeats=1)
print(result)

best = result.best["model"]
single = delta_study_models(horizon, features="passthrough")[best]
alone = {}
for visit in ("pre", "post"):
    other = compare({visit: single}, X.filter(regex=f"^{visit}__"), y, cv=result.splits)
    alone[visit] = other.scores["mean"][visit]
    print(f"{best} on the {visit}-treatment features alone: {alone[visit]:.3f}")

left, right = panels(2, 11.5)
plotting.plot_score_grid(result, ax=left)
plotting.plot_selection_frequency(result.selection_frequency[best], top=8, ax=right)
save("delta/delta.png")
plotting.plot_roc(result)
save("delta/roc.png")
print(f"Open {comparison_report(result).save('figures/delta/report.html')}")
