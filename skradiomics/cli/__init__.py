"""The ``skradiomics`` command."""

from ._main import main as main

__all__: list[str] = []
