"""The design of "Identifying regions of interest in mammogram images".

A Cox model selects triangles of aligned images, beside age, and is scored on new patients. With
--real: 66 mammograms are aligned and meshed. They have no follow-up, so the outcomes are simulated
from the brightness of one patch.
"""

import numpy as np
import pandas as pd
from _common import DATA, panels, save, wants_real_data
from sksurv.util import Surv

from skradiomics import Region, TriangulationGroupLassoCox, plotting
from skradiomics.datasets import make_roi_survival
from skradiomics.survival import concordance_score, integrated_auc_score
from skradiomics.triangulation import AlignBreast

rng = np.random.default_rng(0)
if wants_real_data(__doc__):
    films = [Region(path) for path in sorted((DATA / "mammo_ddsm_tissue/images").glob("*.png"))]
    align = AlignBreast(96)
    aligned = align.fit_transform(pd.DataFrame({"view": films}))["view"]
    images = np.array([region.load(np.inf).image[..., 0] for region in aligned])
    mask, mesh = align.template_, {"n_triangles": 20, "degree": 0}
    offsets = np.indices(mask.shape) - np.argwhere(mask).mean(axis=0)[:, None, None]
    roi = mask & (np.hypot(*offsets) < 9)
    bright = np.nanmean(images[:, roi], axis=1)
    onset = rng.exponential(5 * np.exp(-2 * (bright - bright.mean()) / bright.std()))
    y = Surv.from_arrays(onset < 15, np.minimum(onset, 15))
else:
    images, y, truth = make_roi_survival(1000, return_truth=True, random_state=0)
    mask, roi, mesh = truth.mask, truth.roi, {"n_triangles": 80, "degree": 2}

X = pd.DataFrame({"view": list(images), "age": rng.normal(60, 8, len(images))})
train, test = np.split(rng.permutation(len(X)), [len(X) * 7 // 10])

rows = {}
for name, adaptive in {"one stage, as in the paper": False, "adaptive": True}.items():
    model = TriangulationGroupLassoCox(mask, adaptive=adaptive, cv=5, **mesh)
    risk = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
    rows[name] = {
        "triangles": len(model.selected_triangles_),
        "of the true region": model.roi_[roi].mean(),
        "of the rest": model.roi_[mask & ~roi].mean(),
        "concordance": concordance_score(y[test], risk),
        "5-year AUC": integrated_auc_score(y[test], risk, times=np.arange(1, 6)),
    }
scores = pd.DataFrame.from_dict(rows, "index")
print(scores.round(2).to_string())
print("The first triangles to enter the path:", model.entry_order_[:5])

left, middle, right = panels(3, 11.5)
plotting.plot_mesh(model, images[0], ax=left)
plotting.plot_coefficient_image(model, ax=middle)
plotting.plot_penalty_path(model, ax=right)
save("triangulation/triangulation.png")
cuts = [-np.inf, np.median(model.predict(X.iloc[train])), np.inf]
strata = pd.cut(risk, cuts, labels=["Lower risk", "Higher risk"])
plotting.plot_kaplan_meier(y[test], strata, unit="years")
save("triangulation/survival.png")
