"""An edit to the user's code, as in a notebook, is never answered from the cache."""

import importlib
import os
import threading
from collections import defaultdict
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK
from joblib.externals.loky import get_reusable_executor
from scipy import stats

from skradiomics import Region
from skradiomics.region import BaseRegionExtractor, _fingerprint, clear_cache
from tests.helpers import Mean

X = [Region(np.arange(1.0, 217).reshape(6, 6, 6))]
START = """
import numpy as np
from pathlib import Path
from skradiomics.filters import LoG
from skradiomics.region import BaseRegionExtractor, BaseRegionPreprocessor
"""
STEP = """
class Step(BaseRegionPreprocessor):
    C = {}
    def process(self, p): return p.replace(image={})
"""


@pytest.fixture
def cell():
    scope = {"__name__": "notebook"}
    exec(START, scope)
    return lambda code: exec(code, scope) or SimpleNamespace(**scope)


def mean(step):
    return Mean().fit_transform(step.fit_transform(X))["mean"][0]


@pytest.mark.parametrize(
    ("old", "new", "use"),
    [
        ("{1, 2}", "{1, 5}", "p.image * max(self.C)"),
        ("LoG(1)", "LoG(3)", "self.C.apply(p.image) ** 2"),
        ("[np.sqrt]", "[np.log1p]", "self.C[0](p.image)"),
        ("slice(0, 2)", "slice(0, 5)", "p.image * self.C.stop"),
        ("Path('1')", "Path('3')", "p.image * int(self.C.name)"),
        ("{'f': lambda x: x + 1}", "{'f': lambda x: x + 2}", "self.C['f'](p.image)"),
    ],
)
def test_any_kind_of_constant(cell, old, new, use):
    before = mean(cell(STEP.format(old, use)).Step())
    after = mean(cell(STEP.format(new, use)).Step())
    clear_cache()
    assert before != after == mean(cell("").Step())


@pytest.mark.parametrize(
    ("edit", "factor"),
    [
        ("Step.C = [3]", 3),
        ("Step.C[0] = 4", 4),
        ("GAIN = 5", 5),
        ("def gain(): return 6", 6),
        ("options.level = 7", 7),
    ],
)
def test_what_a_class_refers_to(cell, edit, factor):
    cell("GAIN = 1\ndef gain(): return GAIN\nclass options: level = 1")
    step = cell(STEP.format("[1]", "p.image * self.C[0] * gain() * options.level")).Step()
    regions = step.fit_transform(X)
    assert Mean().fit_transform(regions)["mean"][0] == 108.5
    cell(edit)
    assert mean(step) == 108.5 * factor
    assert Mean().fit_transform(regions)["mean"][0] == 108.5 * factor  # added before the edit


def test_a_tally_is_no_edit_and_an_edit_of_it_is(cell):
    scope = cell("""
log = []
class Counting(BaseRegionExtractor):
    calls, table = 0, None
    def measure(self, region):
        log.append(1)
        Counting.calls += 1
        Counting.table = Counting.table or {"level": 1}
        return Counting.table
""")
    for _ in range(3):
        assert scope.Counting().fit_transform(X)["level"][0] == 1
    assert (scope.Counting.calls, scope.log) == (1, [1])
    scope.Counting.table = {"level": 2}
    assert scope.Counting().fit_transform(X)["level"][0] == 2


def test_an_attribute_that_cannot_be_pickled_is_no_obstacle():
    class Locked(Mean):
        lock = threading.Lock()

    assert Locked().fit_transform(X)["mean"][0] == 108.5


def test_another_version_of_a_library_measures_again(tmp_path, monkeypatch):
    Mean.measured.clear()
    for version in "1", "1", "2":
        found = [SimpleNamespace(version=version)]
        monkeypatch.setattr(metadata, "distributions", lambda name, found=found: found)
        _fingerprint.library_digest.cache_clear()
        clear_cache()
        Mean(memory=tmp_path).fit_transform(X)
    _fingerprint.library_digest.cache_clear()
    assert len(Mean.measured) == 2


class Applying(BaseRegionExtractor):
    def __init__(self, tool=None):
        self.tool = tool

    def measure(self, region):
        return {"value": float(np.ravel(self.tool[1](self.tool[0]))[0])}


def gaussian(variance):
    smoothing = SimpleITK.DiscreteGaussianImageFilter()
    smoothing.SetVariance(variance)
    return smoothing


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (lambda k: stats.gaussian_kde([0, k, 5], bw_method=0.3), lambda kde: kde(1)),
        (lambda k: SimpleNamespace(f=lambda: k), lambda space: space.f()),
        (lambda k: np.vectorize(lambda x: k * x), lambda function: function(1)),
        (lambda k: np.ma.masked_equal([1, 2, 9], k), lambda array: array.mean()),
        (lambda k: defaultdict(lambda: k), lambda table: table.default_factory()),
        (gaussian, lambda smoothing: smoothing.GetVariance()),
    ],
)
def test_objects_that_pickling_would_not_tell_apart(make, use):
    found = [Applying((make(k), use)).fit_transform(X)["value"][0] for k in (1, 2)]
    assert found == [np.ravel(use(make(k)))[0] for k in (1, 2)]


def test_the_fit_of_a_helper_class_is_code_too(cell):
    helper = "class Level:\n def fit(self): return {}"
    step = cell(STEP.format(1, "p.image * Level().fit()")).Step()
    for factor in 2, 3:
        cell(helper.format(factor))
        assert mean(step) == 108.5 * factor


def test_workers_with_an_older_module_hand_their_cases_back(tmp_path, monkeypatch, caplog):
    code = START + "import os\nLEVEL = 1\nclass Mine(BaseRegionExtractor):\n"
    code += " def measure(self, region): return {'level': LEVEL, 'pid': os.getpid()}"
    (tmp_path / "my_features.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    get_reusable_executor().shutdown()  # so that the next workers get that path
    module = importlib.import_module("my_features")
    regions = [Region(np.full((2, 2), float(n))) for n in range(4)]
    extractor = module.Mine(n_jobs=2, memory=tmp_path)
    assert os.getpid() not in set(extractor.fit_transform(regions)["pid"][1:])
    module.LEVEL = 2
    assert extractor.fit_transform(regions)["level"].tolist() == [2] * 4
    assert "another version of your code" in caplog.text
