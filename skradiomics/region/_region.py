"""A sample: an image, a mask, and the steps still to be applied to them."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import io
from .._utils.box import bounding_box
from .._utils.validation import check_number
from ._cache import remember
from ._fingerprint import file_digest, file_state
from ._patch import Margin, Patch, cut_patch, finite

Reader: TypeAlias = Callable[[Margin], Patch]
"""Gives a step its input: the mask's box with the margin asked for."""


class Step(NamedTuple):
    """One entry of a recipe.

    `estimator` is a private copy of a preprocessor, `digest` stands for its settings, and
    `context` is what it takes from the rest of the patient's row.
    """

    estimator: Any
    digest: str
    context: tuple[Any, ...] = ()

    def run(self, read: Reader, margin: Margin) -> Patch:
        """Apply the step to what `read` gives, and cut the result to `margin`."""
        if any(item is None for item in self.context):
            raise ValueError(
                f"{self.estimator!r} needs a Region from another column, and that cell is empty. "
                "Fill it in, or leave the case out."
            )
        patch = self.estimator._apply(read, margin, *self.context)
        box = bounding_box(patch.mask)
        counted = patch.intensity_mask & patch.mask & finite(patch.image)
        if box is None or not counted.any():
            raise ValueError(
                f"The mask is empty after {self.estimator!r}. Change that step's settings, or "
                "leave the case out."
            )
        start, stop = np.array([(part.start, part.stop) for part in box]).T
        box = margin.around(start, stop, patch.spacing, patch.mask.shape)
        return patch.replace(intensity_mask=counted).crop(box)


class Region:
    """An image, a mask and their geometry: one cell of a table of patients.

    A Region is immutable and lazy. Nothing is read until a value is asked for, and then
    only the mask's bounding box is converted and processed.

    Parameters
    ----------
    image : path, ndarray, or nibabel or SimpleITK image
        A NIfTI, NRRD, MHA, PNG or TIFF file; a DICOM folder, file or list of files; or an image
        in memory. An array has axes (x, y), (x, y, z) or (x, y, z, t), and is not copied.
    mask : path, ndarray, or nibabel or SimpleITK image, default=None
        The contour, in those formats or as a DICOM RTSTRUCT or SEG; None is the whole image.
        If both have a position, the mask is aligned to the image in world coordinates.
        Otherwise their shapes must be equal.
    label : int, str or list, default=None
        The value or segment name to take from a mask that holds several. A list gives
        their union.
    spacing : float or sequence of float, default=None
        The voxel size in mm of an array or picture; None is 1 mm.
    times : sequence of float, default=None
        The frame times in seconds of a 4D image, in place of any that the file records.
    series : int, str or list, default=None
        The number, description, modality or UID of the DICOM series to take from a folder
        that holds several, if the mask does not refer to one. A list makes one 4D image of
        series that were acquired one after the other.
    suv : bool, default=True
        Whether a DICOM PET image gives SUV by body weight, or its stored units.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> image = np.arange(27).reshape(3, 3, 3)
    >>> region = Region(image, image > 23, spacing=(1, 1, 3))
    >>> region.intensities()
    array([24., 25., 26.])
    >>> region.volume
    9.0
    """

    __slots__ = ("_image", "_mask", "_options", "_steps")

    def __init__(
        self,
        image: Any,
        mask: Any = None,
        *,
        label: float | str | Sequence[float | str] | None = None,
        spacing: float | Sequence[float] | np.ndarray | None = None,
        times: Sequence[float] | np.ndarray | None = None,
        series: int | str | Sequence[Any] | None = None,
        suv: bool = True,
    ) -> None:
        if mask is None and label is not None:
            raise ValueError(f"label={label!r} was given without a mask. Give the mask too.")
        self._image = io.as_source(image, "image")
        self._mask = None if mask is None else io.as_source(mask, "mask")
        self._options = io.Options(
            None if label is None else _check_label(label),
            None if spacing is None else _check_spacing(spacing),
            None if times is None else _check_times(times),
            None if series is None else tuple(map(str, np.atleast_1d(series))),
            bool(suv),
        )
        self._steps: tuple[Step, ...] = ()

    @classmethod
    def from_patch(cls, patch: Patch) -> "Region":
        """Make a Region of a patch's image and mask, at their place in the patient."""
        affine = patch.affine
        return cls(io.Volume(patch.image, affine, times=patch.times), io.Volume(patch.mask, affine))

    @property
    def image(self) -> io.Source:
        """The image as given; a path is absolute."""
        return self._image

    @property
    def mask(self) -> io.Source:
        """The mask as given, or None."""
        return self._mask

    @property
    def label(self) -> io.Label:
        """The label or labels taken from the mask, or None."""
        return self._options.label

    @property
    def volume(self) -> float:
        """The number of voxels in the mask times the voxel volume, in mm³."""
        return float(remember(Region._volume, self))

    def intensities(self) -> np.ndarray:
        """Return the values inside the mask: (n_voxels,) or (n_voxels, n_frames).

        Voxels that are not finite, or that a re-segmentation removed, are left out.
        """
        return self.load(dynamic=None).intensities()

    def load(self, margin: float | Margin = 0.0, *, dynamic: bool | None = False) -> Patch:
        """Read the voxels and run the preprocessing steps.

        Parameters
        ----------
        margin : float, default=0.0
            How much image to keep around the mask's bounding box, in mm, as far as the image
            reaches. ``np.inf`` gives the whole image.
        dynamic : bool or None, default=False
            Whether the result must be a 4D image (True), must not be one (False), or may be.

        Returns
        -------
        Patch
        """
        read: Reader = partial(cut_patch, *io.read_pair(self._image, self._mask, self._options))
        for step in self._steps:
            read = partial(step.run, read)
        patch = read(margin if isinstance(margin, Margin) else Margin(margin))
        if dynamic is False:
            patch.require_static()
        if patch.image.ndim == 3 and dynamic:
            raise ValueError("The image has one frame. Give a 4D image with axes (x, y, z, t).")
        return patch

    def save(
        self,
        image: str | Path | None = None,
        mask: str | Path | None = None,
        *,
        margin: float = np.inf,
    ) -> None:
        """Write the preprocessed image, its mask or both as NIfTI, in the patient's geometry.

        Parameters
        ----------
        image, mask : path, default=None
            Where to write each, ending in ``.nii`` or ``.nii.gz``. The mask holds the voxels
            whose values count.
        margin : float, default=np.inf
            How much to keep around the mask's bounding box, in mm.
        """
        if image is None and mask is None:
            raise ValueError("Give a path for the image, the mask or both.")
        inputs = {s.resolve() for s in (self._image, self._mask) if isinstance(s, Path)}
        for path in filter(None, (image, mask)):
            if not str(path).lower().endswith((".nii", ".nii.gz")):
                raise ValueError(f"Cannot write '{path}': end the name in .nii or .nii.gz.")
            if Path(path).resolve() in inputs:
                raise ValueError(f"'{path}' is an input of this Region. Choose another name.")
        patch = self.load(margin, dynamic=None)
        if image is not None:
            io.write_nifti(image, patch.image, patch.affine, patch.times)
        if mask is not None:
            io.write_nifti(mask, patch.intensity_mask, patch.affine)

    def __repr__(self) -> str:
        parts = [io.describe(source) for source in (self._image, self._mask) if source is not None]
        options = zip(io.Options._fields, self._options, io.Options(), strict=True)
        parts += [f"{name}={value!r}" for name, value, default in options if value != default]
        steps = "".join(f" → {step.estimator!r}" for step in self._steps)
        return f"Region({', '.join(parts)}){steps}"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pipeline(memory=) keys on the pickle, which must therefore change when a file does.
        try:
            state = list(map(file_state, self._files()))
        except (OSError, ValueError):  # loading fails too, and says why
            state = None
        return _rebuild, (type(self), self._image, self._mask, self._options, self._steps, state)

    def _volume(self) -> float:
        patch = self.load(dynamic=None)
        return float(np.count_nonzero(patch.mask) * patch.spacing.prod())

    def _with_steps(self, *steps: Step) -> "Region":
        return _rebuild(type(self), self._image, self._mask, self._options, steps)

    def _content(self) -> object:
        """Return all that the Region's values depend on."""
        contents = [io.content_of(s) for s in (self._image, self._mask) if s is not None]
        digests = [files and file_digest(files) for files, _ in contents]
        # One string is much quicker to digest than its parts, and a search asks often.
        text = repr((self._options, digests, [step.digest for step in self._steps]))
        return text, *(held for _, held in contents), *(step.context for step in self._steps)

    def _reads_files(self) -> bool:
        """Say whether another program can change the Region's content."""
        others = [item for step in self._steps for item in step.context if isinstance(item, Region)]
        return bool(self._files()) or any(map(Region._reads_files, others))

    def _files(self) -> list[list[Path]]:
        paths = [s for s in (self._image, self._mask) if isinstance(s, Path | tuple)]
        return [files for files, _ in map(io.content_of, paths)]


def _rebuild(kind: type[Region], *parts: Any) -> Region:
    region = object.__new__(kind)
    region._image, region._mask, region._options, region._steps = parts[:4]
    return region


def _check_label(label: Any) -> Any:
    if np.ndim(label) == 0 and isinstance(label, str | Real):
        return label.item() if isinstance(label, np.generic) else label
    if isinstance(label, list | tuple | range | np.ndarray) and len(label) > 0:
        return tuple(map(_check_label, label))
    raise ValueError(f"label must be a number, a name or a list of them; got {label!r}.")


def _check_spacing(spacing: Any) -> tuple[float, ...]:
    sizes = [spacing] * 3 if np.ndim(spacing) == 0 else list(spacing)
    if len(sizes) not in (2, 3):
        raise ValueError(
            f"spacing must give 2 or 3 sizes in mm; got {spacing!r}. Frame times go in times=."
        )
    for size in sizes:
        check_number(size, "Each value of spacing", above=0)
    return tuple(map(float, sizes))


def _check_times(times: Any) -> tuple[float, ...]:
    seconds = np.asarray(times, dtype=float)
    if seconds.ndim != 1 or not np.isfinite(seconds).all() or (np.diff(seconds) <= 0).any():
        raise ValueError(f"times must be increasing frame times in seconds; got {times!r}.")
    return tuple(seconds.tolist())
