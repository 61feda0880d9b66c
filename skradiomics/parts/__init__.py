"""Organs, sub-regions and lesions as parts of one patient's row."""

from ._burden import TumorBurden
from ._collect import collect_lesions
from ._lesions import whole_tumor as whole_tumor
from ._per_label import PerLabel
from ._pool import PoolLesions

__all__ = ["PerLabel", "PoolLesions", "TumorBurden", "collect_lesions"]
