"""Finds every public estimator, and how to set it up for the common tests.

An estimator is tested with its defaults, unless ``CASES`` in the file ``common.py`` of its test
folder gives it one `Case` or a list of them.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sksurv.util import Surv

import skradiomics
from skradiomics.datasets import make_lesions


def lesions():
    return make_lesions(6, spacing=4, random_state=0)


@dataclass
class Case:
    params: dict = field(default_factory=dict)
    data: Callable = lesions  # gives (X, y) to an estimator on Regions; X is a DataFrame
    adapter: type | None = None  # a mixin that makes scikit-learn's test data fit the estimator
    expected_failures: dict = field(default_factory=dict)  # check name: reason


class SurvivalTarget:
    """Reads a numeric y as times, and censors 2, 7, 12 and so on."""

    @staticmethod
    def _survival(y):
        if y is None or np.asarray(y).dtype.names:
            return y
        values = np.asarray(y).ravel()
        values = pd.factorize(values, sort=True)[0] if values.dtype.kind in "OUS" else values
        target = Surv.from_arrays(np.ones(len(values), dtype=bool), np.ones(len(values)))
        with np.errstate(invalid="ignore"):
            target["event"], target["time"] = values.real % 5 != 2, np.abs(values) + 1
        return target

    def fit(self, X, y):
        return super().fit(X, self._survival(y))


class SurvivalModel(SurvivalTarget):
    def score(self, X, y):
        return super().score(X, self._survival(y))


def public_modules():
    names = [module.name for module in pkgutil.iter_modules(skradiomics.__path__)]
    return [importlib.import_module(f"skradiomics.{n}") for n in names if not n.startswith("_")]


def _cases():
    for module in public_modules():
        folder = module.__name__.rpartition(".")[2]
        listed = {}
        if Path(__file__).with_name(folder).joinpath("common.py").exists():
            listed = importlib.import_module(f"tests.{folder}.common").CASES
        for name in module.__all__:
            cls = getattr(module, name)
            if inspect.isclass(cls) and issubclass(cls, BaseEstimator) and name[:4] != "Base":
                cases = listed.get(cls, Case())
                for case in cases if isinstance(cases, list) else [cases]:
                    yield cls, case


def _adapted(cls, adapter):
    """Make a subclass that can be pickled, as one of this module's."""
    name = cls.__name__ + adapter.__name__
    return globals().setdefault(name, type(name, (adapter, cls), {"__module__": __name__}))


ON_TABLES, ON_REGIONS = [], []
for cls, case in _cases():
    estimator = (_adapted(cls, case.adapter) if case.adapter else cls)(**case.params)
    on_tables = get_tags(estimator).input_tags.two_d_array
    (ON_TABLES if on_tables else ON_REGIONS).append((estimator, case))
