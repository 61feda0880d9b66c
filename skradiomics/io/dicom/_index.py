"""The series in a folder, from one reading of its headers."""

from dataclasses import dataclass, field
from pathlib import Path

from ..._utils.validation import listing
from .._volume import UnreadableError
from ._contours import References
from ._files import Header, is_dicom, list_files, read_header, uids_of

_MOST_HELD = 3000  # headers
_HEADER_BYTES = 20_000
_ENTRY_BYTES = 500


@dataclass
class _Series:
    number: str
    description: str
    modality: str
    files: list[Path] = field(default_factory=list)
    uids: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return (
            f"number {self.number} ({self.modality} {self.description!r}, {len(self.files)} files)"
        )


class SeriesIndex:
    """Which files make up each series. Headers are held until their series is read, if they fit."""

    def __init__(self, source: Path | tuple[Path, ...]) -> None:
        self._series: dict[str, _Series] = {}
        self._held: dict[Path, Header | None] = {}
        for header in map(read_header, filter(is_dicom, list_files(source))):
            if header.kind == "image":
                self._add(header)
        if not self._series:
            raise UnreadableError(
                "it holds no DICOM image. Check the path; a structure set or segmentation goes in "
                "the place of the mask."
            )

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        n_files = sum(len(series.files) for series in self._series.values())
        return n_files * _ENTRY_BYTES + len(self._held) * _HEADER_BYTES

    def choose(
        self, wanted: tuple[str, ...] | None, references: References | None = None
    ) -> tuple[str, ...]:
        """Return the UIDs of the series that `wanted`, or else a mask's references, picks."""
        if wanted is not None:
            return tuple(map(self._named, wanted))
        chosen = list(self._series)
        if len(chosen) > 1 and references is not None:
            chosen = references.best({uid: series.uids for uid, series in self._series.items()})
        if len(chosen) != 1:
            raise UnreadableError(
                f"it holds {len(self._series)} series: {listing(self._series.values(), 30)}. "
                "Choose with series=, by number, description, modality or UID."
            )
        return tuple(chosen)

    def headers(self, uids: tuple[str, ...]) -> list[Header]:
        """Return the headers of some series. Each is handed out once, as decoding uses it up."""
        files = [file for uid in uids for file in self._series[uid].files]
        return [self._held.pop(file, None) or read_header(file) for file in files]

    def _add(self, header: Header) -> None:
        uid = header.text("SeriesInstanceUID")
        if uid not in self._series:
            number, description = header.text("SeriesNumber"), header.text("SeriesDescription")
            self._series[uid] = _Series(number, description, header.text("Modality"))
        self._series[uid].files.append(header.path)
        self._series[uid].uids |= uids_of([header])
        if len(self._held) < _MOST_HELD:
            self._held[header.path] = header

    def _named(self, wanted: str) -> str:
        if wanted in self._series:
            return wanted
        matches = [
            uid
            for uid, series in self._series.items()
            if wanted in (series.number, series.description, series.modality)
        ]
        if len(matches) != 1:
            raise UnreadableError(
                f"it holds {len(matches)} series like {wanted!r}. Choose one by number, "
                f"description or UID: {listing(self._series.values(), 30)}."
            )
        return matches[0]
