"""RT structure sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._volume import ImageInfo, Segment, UnreadableError, Volume, check_size, spacing_of
from ._contours import Contours, References, stack_planes, uids_in
from ._files import Header

_FLAT = 0.25  # voxels
_WIDEST = 4  # times the image's diagonal
_ON_CONTOUR = 1e-3  # mm, the precision to which vertices are usually stored


class StructureSet(Contours):
    """The regions of an RTSTRUCT that have closed contours."""

    def __init__(self, header: Header) -> None:
        self._dataset = dataset = header.dataset
        self._outlines: dict[int, list[Any]] = {}
        for roi in dataset.ROIContourSequence:
            for outline in roi.get("ContourSequence") or ():
                if outline.ContourGeometricType in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR"):
                    self._outlines.setdefault(int(roi.ReferencedROINumber), []).append(outline)
        self._rois = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
        self.segments = [
            Segment(str(roi.get("ROIName") or "").strip(), number)
            for number, roi in self._rois.items()
            if number in self._outlines
        ]

    def references(self, chosen: Sequence[Segment]) -> References:
        """Say which scan the chosen regions were drawn on."""
        outlines = [outline for segment in chosen for outline in self._outlines[segment.number]]
        frames = uids_in([self._rois[s.number] for s in chosen], "ReferencedFrameOfReferenceUID")
        scans = [
            item
            for item in self._dataset.get("ReferencedFrameOfReferenceSequence") or ()
            if not frames or item.get("FrameOfReferenceUID") in frames
        ]
        path = "RTReferencedStudySequence", "RTReferencedSeriesSequence"
        slices = "ContourImageSequence", "ReferencedSOPInstanceUID"
        return References(
            uids_in(outlines, *slices) or uids_in(scans, *path, *slices),
            uids_in(scans, *path, "SeriesInstanceUID"),
            frames or uids_in(scans, "FrameOfReferenceUID"),
        )

    def draw(self, segment: Segment, image: ImageInfo, on_image: bool) -> Volume:
        """Mark the voxel centres that lie inside an odd number of contours."""
        polygons = [_points(outline) for outline in self._outlines[segment.number]]
        width = np.ptp(np.concatenate(polygons), axis=0).max()
        diagonal = np.linalg.norm(spacing_of(image.affine) * image.shape)
        if image.frame == "world" and width > _WIDEST * diagonal:
            raise UnreadableError(
                f"its contour spans {width:,.0f} mm and the image only {diagonal:,.0f} mm, so it "
                "lies mostly outside the image or is damaged. Check that it was drawn on this scan."
            )
        affine = _drawing_grid(polygons, image)
        centres = np.array([polygon.mean(axis=0) for polygon in polygons])
        normal = affine[:3, 2].copy()
        slices, step = stack_planes(centres, normal, image, on_image)
        to_grid = np.linalg.inv(affine)
        polygons = [polygon @ to_grid[:2, :3].T + to_grid[:2, 3] for polygon in polygons]
        corners = np.concatenate(polygons)
        low, high = np.floor(corners.min(axis=0)) - 1, np.ceil(corners.max(axis=0)) + 1
        shape = (*map(int, high - low + 1), int(slices.max()) + 1)
        check_size(shape)
        inside = np.zeros(shape, dtype=bool)
        tolerance = _ON_CONTOUR / spacing_of(affine)[:2]
        for z in np.unique(slices):
            in_slice = [polygons[i] - low for i in np.flatnonzero(slices == z)]
            inside[:, :, z] = _fill(in_slice, shape[:2], tolerance)
        depth = np.mean((centres - affine[:3, 3]) @ normal - slices * step)
        affine[:3, 3] += affine[:3, :3] @ [*low, depth]
        affine[:3, 2] *= step
        return Volume(inside, affine)


def _points(outline: Any) -> np.ndarray:
    """Return a contour's vertices in RAS, parsed in bulk from the stored text."""
    value = outline.get_item("ContourData").value
    numbers = value.strip(b"\0 ").split(b"\\") if isinstance(value, bytes) else value
    points = np.array(numbers, dtype=float).reshape(-1, 3)
    if len(points) != outline.get("NumberOfContourPoints") or not np.isfinite(points).all():
        raise UnreadableError("its contour points are truncated or damaged. Export it again.")
    return points * [-1, -1, 1]


def _drawing_grid(polygons: list[np.ndarray], image: ImageInfo) -> np.ndarray:
    """Return an affine whose first two axes span the contours' plane, and third is its normal.

    Where the image has slices parallel to the contours, these are its own voxel centres.
    """
    to_image = np.linalg.inv(image.affine[:3, :3])
    spread = np.max([np.ptp(polygon @ to_image.T, axis=0) for polygon in polygons], axis=0)
    across = 2 - int(spread[::-1].argmin())
    if spread[across] < _FLAT:
        in_plane = np.delete(image.affine[:3, :3], across, axis=1).T
    else:
        widest = max(polygons, key=lambda polygon: np.linalg.norm(np.ptp(polygon, axis=0)))
        directions = np.linalg.svd(widest - widest.mean(axis=0), full_matrices=False)[2]
        in_plane = directions[:2] * spacing_of(image.affine).min() / 3
    normal = np.cross(*in_plane)
    affine = image.affine.copy()
    affine[:3, :3] = np.column_stack([*in_plane, normal / np.linalg.norm(normal)])
    thickness = max(np.ptp(polygon @ affine[:3, 2]) for polygon in polygons)
    if thickness > _FLAT * spacing_of(image.affine).max():
        raise UnreadableError("its contours do not lie in parallel planes. Export it as a mask.")
    return affine


def _fill(polygons: list[np.ndarray], shape: tuple[int, ...], tolerance: np.ndarray) -> np.ndarray:
    """Mark the centres inside an odd number of polygons, and those on the edge of that area.

    Some tools draw contours through voxel centres. Counting these as inside gives back the mask
    that was drawn, and does not depend on which way the image's axes run.
    """
    start = np.concatenate(polygons)
    end = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    inside = np.zeros(shape, dtype=bool)
    for shift in tolerance * [[1, 0], [0, 1], [-1, 0], [0, -1]]:
        crossings = np.zeros(shape, dtype=bool)
        np.logical_xor.at(crossings, _crossings(start + shift, end + shift), True)
        inside |= np.logical_xor.accumulate(crossings, axis=0)
    on_centres = start[(np.abs(start - np.rint(start)) < tolerance).all(axis=1)]
    inside[tuple(np.rint(on_centres).astype(int).T)] = True
    return inside


def _crossings(start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first voxel to the right of each place where an edge crosses a row of centres."""
    # Taking every edge upwards makes the two sides of a keyhole's channel cancel exactly.
    upwards = start[:, 1:] < end[:, 1:]
    start, end = np.where(upwards, start, end), np.where(upwards, end, start)
    first = np.ceil(start[:, 1]).astype(int)
    counts = np.ceil(end[:, 1]).astype(int) - first
    edge = np.repeat(np.arange(len(start)), counts)
    y = np.arange(len(edge)) + (first - np.cumsum(counts) + counts)[edge]
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    return np.ceil(x0 + (y - y0) / (y1 - y0) * (x1 - x0)).astype(int), y
