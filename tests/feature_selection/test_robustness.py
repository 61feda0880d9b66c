import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skradiomics.datasets import make_lesions
from skradiomics.feature_selection import RobustnessFilter, intraclass_correlation
from skradiomics.region import BaseRegionExtractor


@pytest.mark.parametrize(
    ("structure", "volume", "median"),
    [
        ("WholeGland", 0.9492, 0.439),
        ("TumorROI_PZ_1", 0.8565, 0.510),
        ("NormalROI_PZ_1", -0.2281, 0.271),
    ],
)
def test_prostate_test_retest(data, structure, volume, median):
    table = pd.read_csv(data / "prostate_test_retest/features.csv.gz", index_col="patient")
    features = table[table["structure"] == structure].iloc[:, 4:]
    robust = RobustnessFilter().fit(features)
    assert robust.icc_["original_shape_Volume"] == pytest.approx(volume, abs=5e-5)
    assert robust.icc_.median() == pytest.approx(median, abs=5e-4)
    assert list(robust.transform(features)) == list(robust.icc_.index[robust.icc_ >= 0.75])


def test_unequal_repeats_and_gaps_agree_with_an_anova():
    scans = [[1, 2, 4], [7, 9], [3, 3, 4, 6]]
    f, n0 = stats.f_oneway(*scans).statistic, (9 - 29 / 9) / 2
    table = pd.DataFrame(
        {"x": [*np.concatenate(scans), np.nan, 50], "flat": 0.1}, list("aaabbccccbd")
    )
    found = intraclass_correlation(table)
    assert found["x"] == pytest.approx((f - 1) / (f + n0 - 1))
    assert np.isnan(found["flat"])
    with pytest.raises(ValueError, match="several rows each"):
        RobustnessFilter().fit(table.reset_index(drop=True))


class SteadyAndNot(BaseRegionExtractor):
    def measure(self, region):
        values = region.intensities()
        return {"digits": values[0] * 1e3 % 1, "volume": region.volume / 1e4}


def test_perturbed_scans_drop_what_does_not_hold():
    X, y = make_lesions(16, signal="size", spacing=4, random_state=0)
    robust = RobustnessFilter(SteadyAndNot(), n_repeats=2)
    assert robust.fit_transform(X).equals(SteadyAndNot().fit_transform(X)[["volume"]])
    assert cross_val_score(make_pipeline(robust, LogisticRegression()), X, y, cv=2).mean() > 0.7
    assert robust.set_params(threshold=1).fit(X).get_feature_names_out().tolist() == ["volume"]
