"""Each label of a mask, side by side."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._utils.validation import listing
from ..io import ALL, Label, MaskLabel, find_labels
from ..region import Region
from ._base import BasePartwise, Finding, Findings, Part

OneLabel: TypeAlias = float | str
Labels: TypeAlias = Sequence[OneLabel] | Mapping[str, OneLabel | Sequence[OneLabel]]


class PerLabel(BasePartwise):
    """Measure each label of a mask, such as every organ, and lay the results side by side.

    Columns are named like ``liver__stat_mean`` where the mask's file names its labels, and like
    ``label_5__stat_mean`` where it does not. A label that a patient lacks gives NaN. Earlier
    preprocessing steps apply to each label on its own, and each scan is decoded once.

    Parameters
    ----------
    extractor : transformer
        From Regions to features; it may be a Pipeline. One clone is fitted on all the labels of the
        training patients, so a learned feature means the same for each. Its ``n_jobs``, ``memory``
        and ``on_error`` serve for reading the masks too.
    labels : list or dict, default=None
        None is all that `fit` sees. A list has numbers or names. A dict gives each part its own
        name, and a label or a list of labels to join, as in ``{"core": [1, 3, 4]}``.

    Attributes
    ----------
    labels_ : dict
        The label or labels of each part, by the name in its columns.
    extractor_ : transformer
        The fitted clone.

    See Also
    --------
    PoolLesions : One set of columns for any number of lesions.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.parts import PerLabel
    >>> from skradiomics.quantlets import QuantileFeatures
    >>> image = np.array([[10, 20, 60]])
    >>> X = [Region(image, np.array([[1, 2, 4]])), Region(image, np.array([[2, 2, 0]]))]
    >>> parts = PerLabel(QuantileFeatures([]), labels={"core": [1, 4], "oedema": 2})
    >>> parts.fit_transform(X)[["core__mean", "oedema__mean"]]
       core__mean  oedema__mean
    0        35.0          20.0
    1         NaN          15.0
    """

    def __init__(self, extractor: Any, labels: Labels | None = None) -> None:
        self.extractor = extractor
        self.labels = labels

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        return self._names_with(list(getattr(self, "labels_", ())), input_features)

    def check_parameters(self) -> None:
        """Refuse invalid parameters."""
        super().check_parameters()
        if self.labels is None:
            return
        if isinstance(self.labels, Mapping):
            items = [item for group in self.labels.values() for item in _listed(group) or [None]]
        else:
            items = [] if isinstance(self.labels, str | Real) else list(self.labels)
        if not items or not all(isinstance(item, str | Real) for item in items):
            raise ValueError(
                "labels must be None, a list of numbers or names, or a dict such as "
                f"{{'core': [1, 3, 4]}}; got {self.labels!r}."
            )

    def _survey(self) -> Callable[[Region], list[MaskLabel]]:
        return partial(_labels_in, every=self.labels is not None)

    def _learn_parts(self, findings: Findings) -> list[Part]:
        masks = [found.survey for cells in findings.values() for found in cells.values()]
        seen = sorted({label for labels in masks for label in labels}, key=lambda x: x[:2])
        if not seen:
            raise ValueError("PerLabel needs masks with labels. Give each Region its mask.")
        self.labels_ = _name_parts(self.labels, seen)
        parts = self._divide(findings)
        if not parts:
            present = listing(dict.fromkeys(label.label for label in seen), 40)
            raise ValueError(
                f"No training case has any of labels={self.labels!r}. They have: {present}."
            )
        return parts

    def _divide(self, findings: Findings) -> list[Part]:
        parts = []
        for row in sorted({row for cells in findings.values() for row in cells}):
            cells = {column: found[row] for column, found in findings.items() if row in found}
            # A scan without a mask is for the extractor to contour, as Register does.
            plain = {column: found.region for column, found in cells.items() if not found.survey}
            divided = {c: self._regions_of(found) for c, found in cells.items() if found.survey}
            for number in range(len(self.labels_)):
                regions = {column: own[number] for column, own in divided.items() if number in own}
                if regions:
                    parts.append(Part(row, number, plain | regions))
        return parts

    def _regions_of(self, found: Finding) -> dict[int, Region]:
        """Return, by its number, each part that one mask has."""
        listed = [item for label in self.labels_.values() for item in _listed(label)]
        own_names = {item for item in listed if isinstance(item, str)}
        try:
            chosen = [_choose(found.survey, label, own_names) for label in self.labels_.values()]
        except ValueError as error:
            self._fail(found, error)
            return {}
        return {n: found.region.with_label(x) for n, x in enumerate(chosen) if x is not None}

    def _combine(
        self, values: np.ndarray, parts: list[Part], findings: Findings, failed: np.ndarray
    ) -> np.ndarray:
        table = np.full((len(failed), len(self.labels_), values.shape[1]), np.nan)
        table[[part.row for part in parts], [part.number for part in parts]] = values
        return table.reshape(len(failed), -1)


def _labels_in(region: Region, every: bool) -> list[MaskLabel]:
    return (region.with_label(ALL) if every and region.label is not None else region).labels


def _name_parts(labels: Labels | None, seen: list[MaskLabel]) -> dict[str, Label]:
    """Give each part the name for its columns."""
    if isinstance(labels, Mapping):
        return {str(name): _as_label(_listed(group)) for name, group in labels.items()}
    if labels is None:
        return {item.name or f"label_{item.number:g}": item.name or item.number for item in seen}
    names = []
    for label in labels:
        # In structure sets, one number stands for other organs in other patients.
        called = {item.name for item in seen if item.number == label} - {""}
        by_number = called.pop() if len(called) == 1 else f"label_{label}"
        names.append(label if isinstance(label, str) else by_number)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"labels has {listing(repeated)} more than once. List each once.")
    return dict(zip(names, labels, strict=True))


def _choose(labels: list[MaskLabel], wanted: Label, own_names: set[str]) -> Any:
    """Return what selects a part in one mask, or None if the mask lacks it."""
    # A name that has a part of its own is no other spelling of this one.
    others = own_names.difference(_listed(wanted))
    if any(isinstance(item, str) for item in _listed(wanted)) and any(x.name for x in labels):
        labels = [item for item in labels if item.name not in others]
        if not any(item.name for item in labels):
            return None
    found = find_labels(labels, wanted)
    return _as_label([item.label for item in found]) if found else None


def _listed(label: Any) -> list[Any]:
    return list(label) if isinstance(label, list | tuple | range | np.ndarray) else [label]


def _as_label(items: list[OneLabel]) -> Label:
    return items[0] if len(items) == 1 else tuple(items)
