"""DICOM segmentations: binary, fractional and label maps."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._volume import ImageInfo, Segment, UnreadableError, Volume, check_size
from ._contours import Contours, References, stack_planes, uids_in
from ._files import Header
from ._frames import Frame, frames_of


class Segmentation(Contours):
    """The segments of a SEG file."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._dataset = dataset = header.dataset
        self._labelmap = dataset.SegmentationType == "LABELMAP"
        background = dataset.get("PixelPaddingValue", 0) if self._labelmap else None
        self.segments = [
            Segment(str(item.get("SegmentLabel") or "").strip(), int(item.SegmentNumber))
            for item in dataset.SegmentSequence
            if item.SegmentNumber != background
        ]

    def references(self, chosen: Sequence[Segment]) -> References:
        """Say which scan was segmented."""
        root, series = [self._dataset], "ReferencedSeriesSequence"
        return References(
            uids_in(root, series, "ReferencedInstanceSequence", "ReferencedSOPInstanceUID")
            | uids_in(root, "SourceImageSequence", "ReferencedSOPInstanceUID"),
            uids_in(root, series, "SeriesInstanceUID"),
            uids_in(root, "FrameOfReferenceUID"),
        )

    def draw(self, segment: Segment, image: ImageInfo, on_image: bool) -> Volume:
        """Stack a segment's frames by their positions; planes without a frame are empty."""
        frames = self._frames_of(segment)
        if not frames:
            return Volume(np.zeros((1, 1), dtype=bool), image.affine)
        columns, rows = self._dataset.Columns, self._dataset.Rows
        check_size([columns, rows])
        planes = [plane for frame in frames if (plane := frame.plane()) is not None]
        if not planes and len(frames) == 1:
            return Volume(self._inside(frames[0].index, segment), np.eye(4), "picture")
        if len(planes) < len(frames):
            raise UnreadableError("its frames have no positions (0020,0032). Export it as a mask.")
        positions = np.array(planes)[:, :3, 3]
        declared = float(frames[0].get("SpacingBetweenSlices", 0))
        slices, step = stack_planes(positions, planes[0][:3, 2], image, on_image, declared)
        affine = planes[slices.argmin()].copy()
        affine[:3, 2] *= step
        shifts = (positions - affine[:3, 3]) @ np.linalg.inv(affine[:3, :3])[:2].T
        if np.abs(shifts).max() > 0.25:
            raise UnreadableError("its frames are shifted within their plane. Export it as a mask.")
        check_size([columns, rows, slices.max() + 1])
        inside = np.zeros((slices.max() + 1, rows, columns), dtype=bool)
        for frame, z in zip(frames, slices, strict=True):
            inside[z] |= self._inside(frame.index, segment)
        return Volume(inside.T, affine)

    def is_empty(self, segment: Segment) -> bool:
        """Say whether none of a segment's frames marks a pixel."""
        return not any(self._inside(f.index, segment).any() for f in self._frames_of(segment))

    def _frames_of(self, segment: Segment) -> list[Frame]:
        return self._frames.get(None if self._labelmap else segment.number, [])

    @cached_property
    def _frames(self) -> dict[int | None, list[Frame]]:
        """The frames by segment; those of a label map hold every segment, and are under None."""
        frames: dict[int | None, list[Frame]] = {}
        for frame in frames_of(self._header):
            number = None if self._labelmap else frame.get("ReferencedSegmentNumber")
            frames.setdefault(number, []).append(frame)
        return frames

    def _inside(self, index: int, segment: Segment) -> np.ndarray:
        from pydicom.pixels import pixel_array

        dataset = self._dataset
        if dataset.BitsAllocated == 1 and not dataset.file_meta.TransferSyntaxUID.is_encapsulated:
            # Frames of single bits follow each other without padding, which pydicom's access to
            # one frame does not allow for.
            size = dataset.Rows * dataset.Columns
            first, skipped = divmod(index * size, 8)
            packed = np.frombuffer(dataset.PixelData, np.uint8)[first : first + size // 8 + 2]
            bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + size]
            return bits.reshape(dataset.Rows, dataset.Columns).view(bool)
        pixels = pixel_array(dataset, index=index)
        if self._labelmap:
            return pixels == segment.number
        return pixels >= dataset.get("MaximumFractionalValue", 1) / 2
