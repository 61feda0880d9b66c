"""From Regions to tables with a row for each voxel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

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
from ._checks import require_dynamic


def voxel_curves(
    X: Any,
    target: Any = None,
    *,
    max_voxels: int | None = None,
    n_jobs: int | None = None,
    memory: Any = None,
) -> Bunch:
    """Stack the curves of every patient's voxels, to train a model of voxels.

    Parameters
    ----------
    X : list, Series or one-column DataFrame of Regions
        4D Regions with the same frames, such as :class:`NormalizeDCE` gives. An empty cell gives
        no voxels.
    target : list, Series or one-column DataFrame of Regions, default=None
        For each row of X, a 3D map on the same grid, such as :class:`ToftsMap` gives.
    max_voxels : int, default=None
        The most to take from each Region, in a draw that is the same each time.
    n_jobs, memory
        As in :class:`~skradiomics.region.BaseRegionExtractor`.

    Returns
    -------
    Bunch
        ``curves`` is a DataFrame with a row for each voxel, indexed by patient, and a column for
        each frame. ``groups`` is that index as an array, for a splitter. ``target`` is the map's
        value at each voxel, or None. ``n_left_out`` is a Series that counts each contour's
        voxels with no curve or no target.

    Examples
    --------
    >>> from skradiomics.datasets import make_dce
    >>> from skradiomics.dce import NormalizeDCE, voxel_curves
    >>> X, _, truth = make_dce(2, random_state=0)
    >>> voxels = voxel_curves(NormalizeDCE().fit_transform(X), truth["blood_volume"], max_voxels=2)
    >>> voxels.curves.shape, voxels.groups.tolist()
    ((4, 32), ['P001', 'P001', 'P002', 'P002'])
    """
    check_number(max_voxels, "max_voxels", at_least=1, integer=True, optional=True)
    index, regions = _one_column(X, "X")
    rows = [row for row, region in enumerate(regions) if region]
    if target is not None:
        ids, maps = _one_column(target, "target")
        labelled = all(isinstance(table, pd.DataFrame | pd.Series) for table in (X, target))
        if len(ids) != len(index) or (labelled and not ids.equals(index)):
            raise ValueError("target must have the rows of X, in the same order.")
        if absent := [index[row] for row in rows if maps[row] is None]:
            raise ValueError(f"target has no map for {absent}. Add one, or leave the case out.")
        pairs = pd.DataFrame({"curves": regions, "target": maps})
        regions = list(_JoinTarget().fit_transform(pairs)["curves"])
    names = [repr(case) for case in index[rows].tolist()]
    cases = Cases([regions[row] for row in rows], names, n_jobs=n_jobs, memory=memory)
    tables, left_out = zip(*cases.measure(partial(draw_curves, max_voxels)), strict=True)
    curves = stack_curves(tables, names)
    curves.index = index[rows].repeat([len(table) for table in tables])
    values = None
    if target is not None:
        curves, values = curves.iloc[:, :-1], curves.iloc[:, -1].to_numpy()
    counts = pd.Series(left_out, index[rows], name="n_left_out")
    return Bunch(curves=curves, groups=curves.index.to_numpy(), target=values, n_left_out=counts)


class _JoinTarget(BaseRegionPreprocessor):
    """Append a map as one more frame, so that the two lose the same voxels."""

    def _companion(self) -> str:
        return "target"

    def _apply(self, read: Reader, margin: Margin, *context: Any) -> Patch:
        patch, target = read(margin), context[0].load()
        require_dynamic(patch)
        values = values_on(target, patch)[..., None]
        times = None if patch.times is None else np.append(patch.times, np.inf)
        return patch.replace(image=np.concatenate([patch.image, values], axis=3), times=times)


def curve_table(patch: Patch) -> pd.DataFrame:
    """Return a patch's curves, in columns that are named by time so that a model can check them."""
    frames = [f"frame_{i}" for i in range(patch.image.shape[3])]
    names = frames if patch.times is None else [f"{time:g}s" for time in patch.times]
    return pd.DataFrame(patch.intensities(), columns=names)


def draw_curves(most: int | None, region: Region) -> tuple[pd.DataFrame, int]:
    """Return up to `most` of a Region's curves, and how many of its voxels have none."""
    patch = region.load(dynamic=True)
    table = curve_table(patch)
    drawn = np.sort(np.random.default_rng(0).permutation(len(table))[:most])
    return table.iloc[drawn], int(patch.mask.sum()) - len(table)


def stack_curves(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    """Join the curves of several cases, which must have the same frames."""
    for table, name in zip(tables, names, strict=True):
        if not table.columns.equals(tables[0].columns):
            raise ValueError(
                f"Case {name} has other frames than case {names[0]}. Apply NormalizeDCE first."
            )
    return pd.concat(tables, ignore_index=True)


def curves_for(model: Any, patch: Patch) -> Any:
    """Return a patch's curves in the form that a model was trained on."""
    table = curve_table(patch)
    if not hasattr(model, "feature_names_in_"):
        return table.to_numpy()
    if list(table) != list(model.feature_names_in_):
        raise ValueError(
            f"Its frames are {listing(table, 3)}, and the model was trained on "
            f"{listing(model.feature_names_in_, 3)}. Apply the same NormalizeDCE to both."
        )
    return table


def values_on(source: Patch, patch: Patch) -> np.ndarray:
    """Return a map's counted values at the voxels of another patch, and NaN where it has none."""
    motion = np.linalg.solve(patch.affine, source.affine)
    shift = motion[:3, 3].round()
    if not np.allclose(motion[:3], np.column_stack([np.eye(3), shift]), atol=0.01):
        raise ValueError("The map is not on the scan's grid. Resample both in the same way.")
    places = np.argwhere(source.intensity_mask) + shift.astype(int)
    inside = ((places >= 0) & (places < patch.mask.shape)).all(axis=1)
    values = np.full(patch.mask.shape, np.nan)
    values[tuple(places[inside].T)] = source.intensities()[inside]
    return values


def _one_column(X: Any, name: str) -> tuple[pd.Index, list[Region | None]]:
    frame = as_frame(X)
    columns = region_columns(frame)
    if len(columns) != 1:
        raise ValueError(
            f"{name} must have one column of Regions, and has {list(columns)}. Choose one, or "
            "join visits with pandas.concat."
        )
    [regions] = columns.values()
    return frame.index, regions
