"""Applies to the tests and to the docstrings' examples."""

import sys

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def _seed_numpy():
    """Make a test repeat even if another library's estimator in it has no `random_state`."""
    np.random.seed(0)  # noqa: NPY002
