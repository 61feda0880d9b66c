"""Organs, sub-regions, lesions and habitats as parts of one patient's row."""

from ._burden import TumorBurden
from ._collect import collect_lesions
from ._habitats import Habitats
from ._lesions import whole_tumor as whole_tumor
from ._per_label import PerLabel
from ._pool import PoolLesions
from ._ungathered import find_ungathered as find_ungathered
from ._ungathered import pools_lesions as pools_lesions

__all__ = ["Habitats", "PerLabel", "PoolLesions", "TumorBurden", "collect_lesions"]
