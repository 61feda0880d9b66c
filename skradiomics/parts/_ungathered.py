"""Noticing a row for each lesion, where a model expects all of a patient's lesions in one row."""

from collections.abc import Hashable
from typing import NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from .._utils.steps import fitted_steps
from ..region import Region, fingerprint, region_columns
from ._burden import TumorBurden
from ._pool import PoolLesions


class Ungathered(NamedTuple):
    """The ids with several contours: on `one_scan`, or else on `several_scans`, as visits are."""

    one_scan: list[object]
    several_scans: list[object]


def pools_lesions(model: BaseEstimator) -> bool:
    """Say whether a model takes each row for all of a patient's lesions."""
    return any(isinstance(step, PoolLesions | TumorBurden) for step in fitted_steps(model))


def find_ungathered(frame: pd.DataFrame) -> Ungathered:
    """Find the ids whose rows hold different Regions. Copies, as from a bootstrap, do not count."""
    found = Ungathered([], [])
    repeated = frame[frame.index.duplicated(keep=False)]
    cells = pd.DataFrame(region_columns(repeated), repeated.index.to_flat_index(), dtype=object)
    for patient, rows in cells.groupby(level=0, sort=False):
        columns = [rows[name].dropna().tolist() for name in rows]
        differing = [own for own in columns if len(set(map(_content, own))) > 1]
        if any(all(map(own[0].shares_scan, own)) for own in differing):
            found.one_scan.append(patient)
        elif differing:
            found.several_scans.append(patient)
    return found


def _content(region: Region) -> Hashable:
    try:
        return fingerprint(region)
    except OSError:  # a missing file is reported, with its case, when that is measured
        return id(region)
