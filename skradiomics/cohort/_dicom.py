"""An archive's DICOM export as a DataFrame of Regions."""

import os
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ..io import dicom, reading
from ..region import Region

_COLUMNS = [
    *("patient", "date", "modality", "description", "roi", "region"),
    *("image", "series_uid", "mask", "problem"),
]


@dataclass
class _Series:
    """The files of one image, and the little of their headers that is kept."""

    facts: dict[str, Any]
    files: list[Path] = field(default_factory=list)
    uids: set[str] = field(default_factory=set)
    source: Any = None


def scan_dicom(folder: str | Path, *, suv: bool = True, verbose: bool = False) -> pd.DataFrame:
    """List the series and contours in a folder tree, reading headers only.

    Each region of an RTSTRUCT or SEG is matched to the series that it refers to. One warning
    lists the contours without a series and the files that cannot be read. Each view of a
    mammogram counts as a series.

    Parameters
    ----------
    folder : path
        Searched through all its subfolders. Other files in it are passed over.
    suv : bool, default=True
        Whether PET Regions give SUV, or the stored units.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        Indexed by PatientID, with one row for each contour and one for each series that has
        none: ``date``, ``modality``, ``description``, ``roi`` (the contour's name) and
        ``region``, which is the whole image where there is no contour. ``image``,
        ``series_uid`` and ``mask`` say where it comes from. A row with a ``problem`` has no Region.

    Examples
    --------
    >>> import shutil, tempfile
    >>> from pydicom.data import get_testdata_file
    >>> from skradiomics.cohort import scan_dicom
    >>> with tempfile.TemporaryDirectory() as export:
    ...     _ = shutil.copy(get_testdata_file("CT_small.dcm", download=False), export)
    ...     found = scan_dicom(export)
    >>> found["modality"].to_dict()
    {'1CT1': 'CT'}
    """
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise FileNotFoundError(f"The folder '{folder}' does not exist. Check the path.")
    series: dict[str, _Series] = {}
    contours: list[tuple[dict[str, Any], str | int, dicom.References]] = []
    rows: list[dict[str, Any]] = []
    for path in tqdm(dicom.list_files(folder), unit="file", disable=not verbose):
        try:
            with reading(path, "file"):
                _note(path, series, contours)
        except ValueError as error:
            rows.append({"image": str(path), "problem": str(error)})
    if not (series or contours or rows):
        raise ValueError(
            f"'{folder}' holds no DICOM images or contours. Unpack any archives in it."
        )
    _settle_sources(list(series.values()))

    owners: dict[str, list[str]] = {}
    for key, one in series.items():
        for uid in one.uids:
            owners.setdefault(uid, []).append(key)
    contoured = set()
    for facts, label, references in contours:
        related = {key for uids in references for uid in uids for key in owners.get(uid, ())}
        matches = references.best({key: series[key].uids for key in related})
        if len(matches) == 1:
            one = series[matches[0]]
            contoured.add(matches[0])
            region = Region(one.source, facts["mask"], label=label, suv=suv)
            rows.append(facts | one.facts | {"region": region})
        else:
            cause = f"fits {len(matches)} series equally" if matches else "refers to no series here"
            problem = f"The contour {facts['roi']!r} in '{facts['mask']}' {cause}."
            rows.append(facts | {"problem": problem})
    for key, one in series.items():
        if key not in contoured:
            rows.append(one.facts | {"region": Region(one.source, suv=suv)})

    table = pd.DataFrame([{"problem": ""} | row for row in rows], columns=_COLUMNS)
    table["date"] = pd.to_datetime(table["date"], format="%Y%m%d", errors="coerce")
    if problems := [problem for problem in table["problem"] if problem]:
        message = "\n- ".join(["These have no Region; see the column 'problem':", *problems])
        warnings.warn(message, stacklevel=2)
    return table.sort_values(["patient", "date", "modality"], kind="stable").set_index("patient")


def _note(path: Path, series: dict[str, _Series], contours: list[Any]) -> None:
    """Add a file to its series, or its regions to the contours."""
    if not dicom.is_dicom(path):
        return
    header = dicom.read_header(path)
    facts = {
        "patient": header.text("PatientID"),
        "date": header.text("SeriesDate") or header.text("StudyDate"),
        "modality": header.text("Modality"),
        "description": header.text("SeriesDescription"),
    }
    if header.kind == "image":
        uid = header.text("SeriesInstanceUID")
        placed = header.text("ImagePositionPatient") or header.text("NumberOfFrames") not in (
            "",
            "1",
        )
        if not placed:
            view = [header.text(keyword) for keyword in ("ImageLaterality", "ViewPosition")]
            facts["description"] = " ".join(filter(None, [facts["description"], *view]))
        one = series.setdefault(uid if placed else str(path), _Series(facts | {"series_uid": uid}))
        one.files.append(path)
        one.uids |= dicom.uids_of([header])
    elif header.kind == "contours":
        found = dicom.contours_in(header)
        names = Counter(segment.name for segment in found.segments)
        for segment in found.segments:
            label = segment.name if segment.name and names[segment.name] == 1 else segment.number
            own = {"roi": str(label), "mask": str(path)}
            contours.append((facts | own, label, found.references([segment])))


def _settle_sources(series: list[_Series]) -> None:
    """Give each series by its folder where it has that to itself, and otherwise by its files."""
    users = Counter(
        folder
        for one in series
        for folder in {
            above for parent in {f.parent for f in one.files} for above in (parent, *parent.parents)
        }
    )
    for one in series:
        place = Path(os.path.commonpath(one.files))
        one.facts["image"] = str(place)
        one.source = place if users[place] <= 1 else tuple(one.files)
