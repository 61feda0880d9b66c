"""Radiomics as scikit-learn estimators."""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cohort import read_cohort
    from .dce import HaarDCETransformer
    from .delta import DeltaFeatures
    from .ellipsoid import EllipsoidGradientTransformer
    from .features import RadiomicsExtractor
    from .quantlets import QuantletTransformer
    from .region import Region
    from .triangulation import TriangulationGroupLassoCox

__version__ = "0.1.0"

__all__ = [
    "DeltaFeatures",
    "EllipsoidGradientTransformer",
    "HaarDCETransformer",
    "QuantletTransformer",
    "RadiomicsExtractor",
    "Region",
    "TriangulationGroupLassoCox",
    "read_cohort",
]

# A package is imported when it is first used, so that a worker loads only the method it runs.
_PACKAGE_OF = {
    "DeltaFeatures": "delta",
    "EllipsoidGradientTransformer": "ellipsoid",
    "HaarDCETransformer": "dce",
    "QuantletTransformer": "quantlets",
    "RadiomicsExtractor": "features",
    "Region": "region",
    "TriangulationGroupLassoCox": "triangulation",
    "read_cohort": "cohort",
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGE_OF:
        return getattr(importlib.import_module(f".{_PACKAGE_OF[name]}", __name__), name)
    if name.isidentifier() and importlib.util.find_spec(f".{name}", __name__):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
