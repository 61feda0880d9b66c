"""A look at every case before the heavy work."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ..region import Cases, Region, as_frame, region_columns, ungroup

_MEASURED = [
    *("size_x", "size_y", "size_z", "frames", "spacing_x", "spacing_y", "spacing_z"),
    *("voxels", "volume", "parts", "min", "mean", "max"),
]
_FEW_VOXELS = 10
_FAR = 10  # times the cohort's median


def check_cohort(
    X: Any, *, n_jobs: int | None = None, memory: Any = None, verbose: bool = False
) -> pd.DataFrame:
    """Open every Region, and report its geometry, its intensities and what is wrong with it.

    Parameters
    ----------
    X : list, Series or DataFrame with Regions
        Columns that hold no Regions are passed over.
    n_jobs, memory, verbose
        As in :class:`~skradiomics.region.BaseRegionExtractor`.

    Returns
    -------
    DataFrame
        One row for each Region, indexed as `X` is: its ``column``; the image's ``size_x`` to
        ``size_z``, ``frames`` and ``spacing_x`` to ``spacing_z`` (mm); the mask's ``voxels``,
        ``volume`` (mm³) and connected ``parts``; the ``min``, ``mean`` and ``max`` inside it;
        ``problem``, why it cannot be measured; and ``notes`` on what deserves a look. The last
        two are empty for a sound case.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.cohort import check_cohort
    >>> image = np.arange(64).reshape(4, 4, 4)
    >>> report = check_cohort([Region(image, image > 15), Region(image, image > 99)])
    >>> report["volume"].tolist(), report["problem"].tolist()
    ([48.0, nan], ['', 'The mask is empty. Check the contour, or leave the case out.'])
    """
    frame = ungroup(as_frame(X))
    columns = region_columns(frame)
    if not columns:
        raise ValueError("X holds no Regions. Build them with Region(image, mask) or read_cohort.")
    reports = []
    for column, regions in columns.items():
        names = [repr(case) for case in frame.index.tolist()]
        cases = Cases(regions, names, n_jobs=n_jobs, memory=memory, on_error="nan", verbose=verbose)
        measured: list[Any] = [
            found or ([np.nan] * len(_MEASURED), []) for found in cases.measure(_describe)
        ]
        report = pd.DataFrame([values for values, _ in measured], frame.index, _MEASURED, float)
        report.insert(0, "column", column)
        report["problem"] = [cases.failures.get(i, "") for i in range(len(frame))]
        notes = zip(measured, _unlike_the_others(report), strict=True)
        report["notes"] = ["; ".join(own + relative) for (_, own), relative in notes]
        reports.append(report)
    return pd.concat(reports)


def _describe(region: Region) -> tuple[list[Any], list[str]]:
    patch = region.load(dynamic=None)
    values = patch.intensities()
    voxels = np.count_nonzero(patch.mask)
    parts = ndimage.label(patch.mask, np.ones((3, 3, 3)))[1]
    grid = np.array(patch.grid_shape)
    at_edge = ((patch.offset == 0) | (patch.offset + patch.mask.shape == grid)) & (grid > 1)
    findings = {
        f"only {voxels} voxels": voxels <= _FEW_VOXELS,
        f"{parts} separate parts": parts > 1,
        "touches the image's edge": region.mask is not None and at_edge.any(),
        f"{voxels - len(values)} voxels left out (not finite, or re-segmented)": voxels
        > len(values),
        "constant intensity": values.min() == values.max(),
    }
    frames = values.shape[1] if values.ndim == 2 else 1
    geometry = [*grid, frames, *patch.spacing, voxels, voxels * patch.spacing.prod(), parts]
    notes = [note for note, found in findings.items() if found]
    return [*geometry, values.min(), values.mean(), values.max()], notes


def _unlike_the_others(report: pd.DataFrame) -> list[list[str]]:
    """Note the cases whose voxel size or intensity scale is far from the cohort's."""
    spacing = report[["spacing_x", "spacing_y", "spacing_z"]]
    peak = report[["min", "max"]].abs().max(axis=1)
    if peak.isna().all():
        return [[] for _ in peak]
    ratio = spacing / spacing.median()
    findings = {
        "voxel size differs from the cohort's by half or more": (
            (ratio >= 1.5) | (ratio <= 1 / 1.5)
        ).any(axis=1),
        "intensities on another scale than the cohort's": (peak > _FAR * peak.median())
        | (peak < peak.median() / _FAR),
    }
    return [[note for note, found in findings.items() if found.iloc[i]] for i in range(len(report))]
