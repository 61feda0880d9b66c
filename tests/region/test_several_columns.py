"""What is shared between columns of Regions, and what `learn` is told of each case."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from skradiomics import RadiomicsExtractor, Region
from skradiomics._utils.names import baseline_of
from skradiomics.datasets import make_lesions
from skradiomics.parts._habitats import find_visits
from skradiomics.preprocessing import MatchHistogram, Register, _register
from skradiomics.region import BaseRegionExtractor, BaseRegionPreprocessor, clear_cache


class Level(BaseRegionExtractor):
    def learn(self, cases, y):
        self.level_ = np.mean([region.intensities().mean() for region in cases.regions])
        self.outcomes_ = None if y is None else list(y[cases.rows])

    def measure(self, region):
        return {"level": self.level_}


class LevelStep(BaseRegionPreprocessor):
    learn = Level.learn

    def process(self, patch):
        return patch


def flat(value):
    return Region(np.full((2, 2), float(value)))


@pytest.mark.parametrize(
    ("columns", "groups"),
    [
        (["flair", "t1c"], [0, 1]),
        (["T1", "T2", "ADC"], [0, 1, 2]),
        (["t1", "t1_gd"], [0, 1]),
        (["ct", "pet"], [0, 1]),
        (["ct_pre", "ct_post", "pet_pre"], [0, 0, 1]),
        (["ct_t1", "ct_t2", "pet_t1", "pet_t2"], [0, 0, 1, 1]),
        (["flair_t0", "flair_t1", "adc_t0"], [0, 0, 1]),
        (["pre__t1", "post__t1", "pre__t2"], [0, 0, 1]),
        (["pre__t1", "contrast__t1"], [0, 0]),
        (["t1", "t2"], [0, 0]),
        (["t0", "t1", "t2"], [0, 0, 0]),
        (["pet_t1", "pet_t2", "pet_t3"], [0, 0, 0]),
        (["t1n", "t1c", "t2w", "t2f"], [0, 1, 2, 3]),
        (["T1", "T1post", "T2", "FLAIR"], [0, 1, 2, 3]),
        (["T1CE", "T2FLAIR"], [0, 1]),
        (["t1_fs", "t2_fs"], [0, 1]),
        (["t1", "t2", "dixon"], [0, 1, 2]),
        (["flair", "dixon", "cest"], [0, 1, 2]),
        (["CT", "PT"], [0, 1]),
        (["ct", "uptake"], [0, 1]),
        (["preCT", "postCT", "prePET", "postPET"], [0, 0, 1, 1]),
        (["pet1", "pet2", "ct1", "ct2"], [0, 0, 1, 1]),
        (["pre_t1", "pre_t2", "post_t1", "post_t2"], [0, 1, 0, 1]),
        (["pre_dixon", "post_dixon", "pre_flair", "post_flair"], [0, 0, 1, 1]),
        (["flair__t1", "flair__t2"], [0, 0]),
        (["ct", "followup"], [0, 0]),
        (["pet__pre", "remainder__post"], [0, 0]),
        (["planning_ct", "boost_ct"], [0, 0]),
        (["pre_contrast", "post_contrast"], [0, 0]),
    ],
)
def test_each_kind_of_scan_is_learned_from_on_its_own(columns, groups):
    X = pd.DataFrame({name: [flat(2**k)] for k, name in enumerate(columns)})
    values = pd.Series(2.0 ** np.arange(len(columns)))
    assert_allclose(Level().fit_transform(X).iloc[0], values.groupby(groups).transform("mean"))


@pytest.mark.parametrize("learner", [Level, LevelStep])
@pytest.mark.parametrize("kind", [list, np.array, lambda y: pd.Series(y, index=[2, 0, 1])])
def test_rows_give_each_cases_outcome_whatever_the_ids(learner, kind):
    X = pd.DataFrame({"region": [flat(1), None, flat(2)]}, index=[2, 0, 1])
    assert learner().fit(X, kind([10, 20, 30])).outcomes_ == [10, 30]


@pytest.fixture
def visit():
    t1 = make_lesions(3, random_state=0)[0]["region"]
    return pd.DataFrame({"t1": t1, "flair": t1.map(lambda r: Region(r.image + 5, spacing=3))})


def test_a_column_without_masks_is_not_measured_whole_beside_lesions(visit):
    extractor = RadiomicsExtractor("stat")
    with pytest.raises(ValueError, match="'flair' has no mask, though 't1' has"):
        extractor.fit(visit)
    carried = make_pipeline(Register("t1", resample=True), extractor).fit_transform(visit)
    assert_allclose(carried["flair__stat_mean"], carried["t1__stat_mean"] + 5, rtol=1e-6)
    apart = make_column_transformer((extractor, ["t1"]), (extractor, ["flair"]))
    assert apart.fit_transform(visit).shape == carried.shape


def test_in_the_manuals_order_each_patient_is_registered_once(visit, monkeypatch):
    searches = []

    def remember(function, *arguments, real=_register.remember):
        if function is _register.find_motion:
            searches.append(arguments[1].image.sum())
        return real(function, *arguments)

    clear_cache()
    monkeypatch.setattr(_register, "remember", remember)
    model = make_pipeline(Register("t1", resample=True), MatchHistogram(), Level())
    for training in (visit[:2], visit[1:]):
        model.fit(training).transform(visit)
    assert len(set(searches)) == len(visit)


@pytest.mark.parametrize(
    ("columns", "n_standards"),
    [("t1n t1c t2w t2f", 4), ("t1 t2", 2), ("flair__t1 flair__t2", 1), ("t0 t1 t2", 1)],
)
def test_each_mr_sequence_has_its_own_standard(columns, n_standards):
    assert len(set(MatchHistogram().find_sequences(columns.split()).values())) == n_standards


@pytest.mark.parametrize(
    ("columns", "baseline", "expected"),
    [
        ("pet_pre pet_post", "pre", "pet_pre pet_pre"),
        ("pre_ct pre_pet post_ct post_pet", "pre", "pre_ct pre_pet pre_ct pre_pet"),
        ("ct_pre pet_pre ct_post pet_post", "pre", "ct_pre pet_pre ct_pre pet_pre"),
        ("pre_t1c pre_flair post_t1c post_flair", "t1c", "pre_t1c pre_t1c post_t1c post_t1c"),
    ],
)
def test_a_baseline_is_found_between_single_underscores(columns, baseline, expected):
    names = columns.split()
    assert [baseline_of(name, names, baseline) for name in names] == expected.split()


def test_habitats_do_not_take_visits_for_channels():
    visits = find_visits(["ct_t0", "pet_t0", "ct_t1", "pet_t1"], None)
    assert visits == {time: {"ct": f"ct_{time}", "pet": f"pet_{time}"} for time in ("t0", "t1")}
    with pytest.raises(ValueError, match="cannot tell the channels from the visits"):
        find_visits(["pet_baseline", "pet_interim", "pet_eot"], None)
