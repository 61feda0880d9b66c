import inspect

import pytest

import skradiomics
from tests.estimators import ON_REGIONS, ON_TABLES, public_modules

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in public_modules()
    if module.__name__ != "skradiomics.io"
    for name in module.__all__
}


def test_the_common_tests_find_the_top_level_estimators():
    found = [estimator for estimator, _ in ON_TABLES + ON_REGIONS]
    for name in set(skradiomics.__all__) - {"Region", "read_cohort"}:
        assert any(isinstance(estimator, getattr(skradiomics, name)) for estimator in found), name


@pytest.mark.parametrize(
    "name",
    [n for n, value in PUBLIC.items() if inspect.isclass(value) or inspect.isfunction(value)],
)
def test_every_public_name_has_an_example(name):
    assert ">>>" in PUBLIC[name].__doc__
