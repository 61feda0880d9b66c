"""The same scan at every visit shows no change, however the columns are named."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline, make_union

from skradiomics import DeltaFeatures, QuantletTransformer, RadiomicsExtractor, Region
from skradiomics._utils.names import baseline_of, sequences_in
from skradiomics.dce import CurveSummary
from skradiomics.parts import PerLabel, PoolLesions
from skradiomics.preprocessing import Resegment
from skradiomics.quantlets import EnhancementPatternMap, QuantileFeatures
from skradiomics.triangulation import BernsteinTransformer


def quantlets(**options):
    return QuantletTransformer(4, n_quantiles=32, **options)


EXTRACTORS = {
    "quantlets": quantlets,
    "union": lambda: make_union(quantlets(), RadiomicsExtractor("stat")),
    "labels": lambda: PerLabel(quantlets()),
    "lesions": lambda: PoolLesions(quantlets(), how=["mean", "max"]),
    "mesh": lambda: BernsteinTransformer(n_triangles=4, degree=0),
    "curves": lambda: CurveSummary(PCA(1)),
    "enhancement": lambda: make_pipeline(
        EnhancementPatternMap("mask", curve="cohort"), QuantileFeatures()
    ),
}
WORDS = [
    *("pre", "post", "baseline", "followup", "week0", "week6", "t0", "t1", "t2", "v1", "2"),
    *("a", "b", "flair", "pet", "first_scan", "T1", "pre_contrast"),
]
KINDS_OF_SCAN = {"flair", "pet", "pre_contrast", "t1", "t2", "T1"}  # which need not be visits


@cache
def scans(column, dynamic):
    """Return three patients' scans, which differ from column to column in all that is learned."""
    rng = np.random.default_rng(column)
    mask = np.zeros((14, 14, 1), np.uint8)
    mask[1 : 7 + column % 6, 1 : 12 - column // 3] = 1
    shape = (*mask.shape, 5) if dynamic else mask.shape
    return [Region(rng.gamma(1 + column, size=shape), mask) for _ in range(3)]


def changes(columns, visits, extractor, prefix=None, dynamic=False):
    """Fit on different scans, and give the changes where each visit has the baseline's."""
    names = [name for row in columns for name in row]
    X = pd.DataFrame({name: scans(i, dynamic) for i, name in enumerate(names)})
    same = pd.DataFrame({name: X[row[0]] for row in columns for name in row})
    steps = [ColumnTransformer([(prefix, "passthrough", names)])] if prefix else []
    model = make_pipeline(*steps, extractor, DeltaFeatures(visits[0], kind="absolute"))
    return model.set_output(transform="pandas").fit(X).transform(same)


@settings(max_examples=300)
@given(
    words=st.lists(st.sampled_from(WORDS), min_size=6, max_size=6, unique=True),
    n_visits=st.integers(2, 3),
    n_sequences=st.integers(0, 2),
    form=st.sampled_from(["{v}__{s}", "{s}__{v}", "{v}_{s}", "{s}_{v}", "{s}__{v}__x"]),
    prefixed=st.booleans(),
    kind=st.sampled_from(list(EXTRACTORS)),
)
def test_no_change_or_a_refusal(words, n_visits, n_sequences, form, prefixed, kind):
    visits, sequences = words[:n_visits], words[3 : 3 + n_sequences]
    columns = [[form.format(v=v, s=s) for v in visits] for s in sequences] or [visits]
    dynamic = kind in ("curves", "enhancement")
    try:
        found = changes(columns, visits, EXTRACTORS[kind](), prefixed and words[5], dynamic)
    except ValueError as error:
        refusals = [
            "which part is the visit",
            "reads as the visit",
            "List those in visits=",
            "no partner",
            "no columns to pair",
        ]
        if KINDS_OF_SCAN & set(visits):
            refusals.append("come from two fits")
        if not any(text in str(error) for text in refusals):
            raise
        event("refused")
    else:
        assert found.size
        assert (found == 0).all(axis=None)


@pytest.mark.parametrize("prefix", [None, "scans"])
@pytest.mark.parametrize("form", ["{v}__{s}", "{s}__{v}", "{s}_{v}"])
@pytest.mark.parametrize("sequences", [["pet"], ["t1", "flair"]])
@pytest.mark.parametrize("visits", [["pre", "post"], ["week0", "week6", "week12"], ["t0", "t1x"]])
def test_usual_names_are_not_refused(visits, sequences, form, prefix):
    columns = [[form.format(v=v, s=s) for v in visits] for s in sequences]
    found = changes(columns, visits, quantlets(), prefix)
    assert found.shape == (3, 4 * len(sequences) * (len(visits) - 1))
    assert (found == 0).all(axis=None)


@pytest.mark.parametrize("form", ["{v}__{s}", "{s}__{v}", "{s}_{v}"])
@pytest.mark.parametrize("sequences", [["pet"], ["ct", "pet"], ["flair", "dixon"]])
@pytest.mark.parametrize("visits", [["t1", "t2"], ["t0", "t1", "t2"], ["early", "late"]])
def test_times_beside_kinds_of_scan_are_not_refused(visits, sequences, form):
    columns = [[form.format(v=v, s=s) for v in visits] for s in sequences]
    assert (changes(columns, visits, quantlets()) == 0).all(axis=None)


def test_open_names_are_refused_only_where_it_matters_and_the_remedies_work():
    columns, visits = [["a__x", "b__x"], ["a__y", "b__y"]], ["a", "b"]
    with pytest.raises(ValueError, match="sequences="):
        changes(columns, visits, quantlets())
    for extractor in (
        RadiomicsExtractor("stat"),
        quantlets(sequences=[]),
        quantlets(sequences=["x", "y"]),
    ):
        assert (changes(columns, visits, extractor) == 0).all(axis=None)
    assert set(extractor.estimators_) == {"x", "y"}


def test_pairs_that_were_fitted_apart_are_refused():
    """Times 1 and 2, before and after contrast, read like two sequences at two visits."""
    columns = [["t1__pre", "t2__pre"], ["t1__post", "t2__post"]]
    with pytest.raises(ValueError, match="'pre' in these names reads as the visit"):
        changes(columns, ["t1", "t2"], quantlets())


def test_plain_names_share_a_fit_beside_those_that_name_a_visit():
    assert sequences_in(["planning", "boost", "pre__pet"]) == {
        "planning": "",
        "boost": "",
        "pre__pet": "pet",
    }


@pytest.mark.parametrize("kind", EXTRACTORS)
def test_an_extractor_that_learns_for_each_visit_is_refused(kind):
    dynamic = kind in ("curves", "enhancement")
    X = pd.DataFrame({"pre": scans(0, dynamic), "post": scans(4, dynamic)})

    def fit(make):
        branches = ColumnTransformer([(visit, make(), [visit]) for visit in X])
        return make_pipeline(branches, DeltaFeatures()).set_output(transform="pandas").fit(X)

    with pytest.raises(ValueError, match="come from two fits"):
        fit(EXTRACTORS[kind])
    if not dynamic:  # what learns nothing may have a branch for each
        assert fit(QuantileFeatures)[-1].visits_ == ["post"]


def test_each_visit_may_have_its_own_branch():
    X = pd.DataFrame({"pre": scans(0, False), "post": scans(1, False)})
    branches = ColumnTransformer(
        [("one", Resegment(0), ["pre"]), ("other", Resegment(0), ["post"])]
    )
    model = make_pipeline(branches, quantlets()).set_output(transform="pandas").fit(X)
    assert model[-1].estimator_for("one__pre") is model[-1].estimator_for("other__post")


@pytest.mark.parametrize("form", ["{v}__{s}", "{s}__{v}", "ct__{v}__{s}", "ct__{s}__{v}"])
def test_register_finds_each_sequences_baseline(form):
    columns = {form.format(v=v, s=s): s for v in ("pre", "post") for s in ("t1", "flair")}
    assert sequences_in(list(columns)) == columns
    for column, sequence in columns.items():
        assert baseline_of(column, list(columns), "pre") == form.format(v="pre", s=sequence)


@pytest.mark.parametrize("kind", EXTRACTORS)
def test_a_change_between_kinds_of_scan_needs_one_fit(kind):
    names = ["flair", "pet"]
    with pytest.raises(ValueError, match=r"two fits.*sequences=\[\]"):
        changes([names], names, EXTRACTORS[kind](), dynamic=kind in ("curves", "enhancement"))
    assert (changes([names], names, quantlets(sequences=[])) == 0).all(axis=None)
