"""One row for each lesion of a mask."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from .._utils.validation import check_number, listing
from ..region import (
    BaseRegionPreprocessor,
    Cases,
    Margin,
    Patch,
    Reader,
    Region,
    as_frame,
    region_columns,
)


class Lesions(NamedTuple):
    """What :func:`split_lesions` returns."""

    lesions: pd.DataFrame
    groups: np.ndarray
    n_dropped: pd.Series


def split_lesions(
    X: Any,
    column: str | None = None,
    *,
    min_distance: float = 5.0,
    min_voxels: int = 11,
    n_jobs: int | None = None,
    memory: Any = None,
) -> Lesions:
    """Give each separate lesion of a mask its own row.

    Parameters
    ----------
    X : list, Series or DataFrame with Regions
        One row for each patient. Other columns, such as outcomes, are repeated for each lesion.
    column : str, default=None
        The column to split, if several hold Regions.
    min_distance : float, default=5.0
        Parts that do not touch, and whose nearest voxel centres are at least this many mm
        apart, are separate lesions.
    min_voxels : int, default=11
        Smaller lesions are dropped and counted.
    n_jobs, memory
        As in :class:`~skradiomics.region.BaseRegionExtractor`.

    Returns
    -------
    lesions : DataFrame
        The columns of `X`, indexed by patient, with each patient's largest lesion first.
    groups : ndarray
        Each row's patient, for grouped folds.
    n_dropped : Series
        How many small lesions each row of `X` lost.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skradiomics import Region
    >>> from skradiomics.preprocessing import split_lesions
    >>> mask = np.zeros((30, 4, 4))
    >>> mask[:2], mask[12:15], mask[29, 0, 0] = 1, 1, 1
    >>> X = pd.Series({"P1": Region(np.ones(mask.shape), mask)})
    >>> lesions, groups, n_dropped = split_lesions(X)
    >>> [lesion.volume for lesion in lesions["region"]], groups.tolist(), n_dropped.tolist()
    ([48.0, 32.0], ['P1', 'P1'], [1])
    """
    check_number(min_distance, "min_distance", at_least=0)
    check_number(min_voxels, "min_voxels", at_least=1, integer=True)
    frame = as_frame(X)
    found = region_columns(frame)
    if column is None and len(found) == 1:
        [column] = found
    if column not in found:
        raise ValueError(f"Set column= to one of the columns that hold Regions: {list(found)}.")
    ids = frame.index.tolist()
    cases = Cases(found[column], list(map(repr, ids)), n_jobs=n_jobs, memory=memory)
    sizes = cases.measure(partial(_sizes, min_distance=min_distance))
    kept = np.array([np.count_nonzero(counts >= min_voxels) for counts in sizes])
    if not kept.all():
        warnings.warn(
            f"These cases have no lesion of {min_voxels} voxels or more, and so no row: "
            f"{listing(frame.index[kept == 0].tolist(), len(ids))}. Lower min_voxels to keep them.",
            stacklevel=2,
        )
    lesions = frame.iloc[np.repeat(np.arange(len(frame)), kept)].copy()
    lesions[column] = [
        Lesion(number, min_distance).fit_transform([region]).iloc[0, 0]
        for region, count in zip(found[column], kept, strict=True)
        for number in range(1, count + 1)
    ]
    dropped = pd.Series([len(counts) for counts in sizes] - kept, frame.index, name="n_dropped")
    return Lesions(lesions, lesions.index.to_numpy(), dropped)


class Lesion(BaseRegionPreprocessor):
    """Keep the lesion of one rank in size."""

    def __init__(self, number: int, min_distance: float) -> None:
        self.number = number
        self.min_distance = min_distance

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        patch = read(margin)
        return patch.with_mask(_number_lesions(patch, self.min_distance) == self.number)


def _sizes(region: Region, min_distance: float) -> np.ndarray:
    return np.bincount(_number_lesions(region.load(dynamic=None), min_distance).ravel())[1:]


def _number_lesions(patch: Patch, min_distance: float) -> np.ndarray:
    """Label the lesions from 1, the largest first."""
    parts, n_parts = ndimage.label(patch.mask, np.ones((3, 3, 3)))
    sizes = np.bincount(parts.ravel())[1:]
    largest = sizes.argmax() + 1
    joined = DisjointSet(range(1, n_parts + 1))
    for part, box in enumerate(ndimage.find_objects(parts), 1):
        if part != largest:  # its neighbours find it
            start, stop = np.array([(side.start, side.stop) for side in box]).T
            near = parts[Margin(min_distance).around(start, stop, patch.spacing, parts.shape)]
            distance = ndimage.distance_transform_edt(near != part, patch.spacing)
            for other in np.unique(near[(distance < min_distance - 1e-6) & (near > 0)]):
                joined.merge(part, int(other))
    lesions = [np.array(sorted(members)) for members in joined.subsets()]
    numbers = np.zeros(n_parts + 1, dtype=np.int32)
    for number, members in enumerate(sorted(lesions, key=lambda m: -sizes[m - 1].sum()), 1):
        numbers[members] = number
    return numbers[parts]
