"""The transformer from a lesion's channels to the features of its habitats."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from threadpoolctl import threadpool_limits

from ..._utils.names import join_name
from ..._utils.types import NamesLike, TableLike, TargetLike
from ..._utils.validation import check_number, check_option
from ...region import (
    BaseRegionExtractor,
    CacheLike,
    Region,
    Row,
    TableCases,
    TrainingCases,
    ignores,
    note_fit,
    run_options,
    warn_of_failures,
)
from .._wrapped import check_extractor
from ._channels import Layer, channels_of, leader, read_lesion
from ._clustering import find_clusters, fixed_order, one_patients, usual_sample_size
from ._columns import Visits, find_visits
from ._features import measure_habitats, name_channels, name_features
from ._inside import Inside
from ._learn import Sample, cases_in, sample_patients
from ._maps import PaintHabitats, Rule, with_habitats
from ._sample import draw, spread_of
from ._steps import check_steps, shared_steps
from ._units import check_units, refuse_raw_mr


class Habitats(BaseRegionExtractor):
    """Divide lesions into sub-regions of like voxels, learned from the training patients.

    The Region columns of `X` are the channels, and so is each frame of a 4D scan. The first column
    with a contour gives the voxels, and the others are read at the same places in the patient.
    Columns named like ``pre__t1`` and ``post__t1`` are visits, which share the habitats and each
    get their own features. Every patient weighs the same in `fit`, and so does every image.

    Habitats are numbered from 1, from dark to bright, by the mean of their standardised channels.
    Those within a tenth of a standard deviation go by the first channel, and then by the next. A
    habitat that is mostly one patient's comes before the rest, as it is not in every fold.

    The columns, after a prefix such as ``habitat_1__``, are:

    - ``fraction``, of the voxels that have a value in every channel, and ``volume_ml``;
    - ``mean_t1`` and so on for each channel, or ``mean_intensity`` for the only one;
    - ``n_fragments``, ``largest_fragment_share`` and ``surface_to_volume_per_mm``;
    - ``contact_outside_mm2``, and ``contact_2_mm2`` and so on for each later habitat;
    - the features of `extractor`, as in ``t1__stat_mean``.

    An absent habitat has 0 for its fraction, volume, fragments and contacts, and NaN for the rest.

    Parameters
    ----------
    n_habitats : int or "auto", default=3
        "auto" takes the most, from 2 to 8, that all have a dip in density between them, or if
        there are none the number with the best silhouette.
    extractor : transformer, default=None
        From Regions to features; it may be a Pipeline. For each column one clone is fitted on all
        the habitats of the training patients. A habitat that it cannot measure gives NaN.
    clusterer : clusterer or mixture, default=None
        Any of scikit-learn's; None is k-means. `n_habitats` sets its number of clusters, unless it
        finds that itself, as DBSCAN does. It gets channels with a standard deviation of 1.
    scale : {"auto", "cohort", "lesion"}, default="auto"
        "cohort" takes a value to mean the same in every scan, as HU, SUV and normalised MR do.
        "auto" does too, and refuses raw MR, or a channel whose scans differ by a gain. "lesion"
        standardises each lesion on its own, so that habitats are its darker and brighter parts.
    supervoxel_mm : float, default=None
        Cluster the means of supervoxels of about this width, in place of single voxels.
    min_voxels : int, default=10
        `extractor` gives NaN for a smaller habitat.
    max_voxels : int, default=None
        The most voxels to cluster, from all patients together. None is 30,000 for k-means and
        mixtures, and 2,000 for other clusterers.
    sequences : list of str, default=None
        The channels, where the columns' names leave open which are visits. ``[]`` makes every
        column a visit.
    random_state : int, default=0
        Seeds the draw of voxels, and a clusterer that has no seed.
    n_jobs, memory, on_error, verbose
        As in :class:`~skradiomics.region.BaseRegionExtractor`.

    Attributes
    ----------
    n_habitats_ : int
    channels_ : list of str
    centers_ : ndarray of shape (n_habitats, n_channels)
        Each habitat's mean in the channels' own units, or standardised if ``scale="lesion"``.
    extractors_ : dict
        The fitted clone of `extractor` for each column of a visit.

    See Also
    --------
    skradiomics.parts.PerLabel : Features of sub-regions that were drawn.
    skradiomics.plotting.plot_habitats : Shows the maps that `masks` gives.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics import Region
    >>> from skradiomics.parts import Habitats
    >>> X = [Region(np.array([[1, 1, 1, 9]])), Region(np.array([[1, 9, 9, 9]]))]
    >>> habitats = Habitats(2).fit(X)
    >>> habitats.transform(X)[["habitat_1__fraction", "habitat_2__mean_intensity"]]
       habitat_1__fraction  habitat_2__mean_intensity
    0                 0.75                        9.0
    1                 0.25                        9.0
    >>> habitats.masks(X)["habitats"][0].intensities()
    array([1., 1., 1., 2.])
    """

    def __init__(
        self,
        n_habitats: int | str = 3,
        extractor: BaseEstimator | None = None,
        *,
        clusterer: BaseEstimator | None = None,
        scale: str = "auto",
        supervoxel_mm: float | None = None,
        min_voxels: int = 10,
        max_voxels: int | None = None,
        sequences: Sequence[str] | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
        memory: CacheLike = None,
        on_error: str = "raise",
        verbose: bool = False,
    ) -> None:
        super().__init__(n_jobs=n_jobs, memory=memory, on_error=on_error, verbose=verbose)
        self.n_habitats = n_habitats
        self.extractor = extractor
        self.clusterer = clusterer
        self.scale = scale
        self.supervoxel_mm = supervoxel_mm
        self.min_voxels = min_voxels
        self.max_voxels = max_voxels
        self.sequences = sequences
        self.random_state = random_state

    def check_parameters(self) -> None:
        if self.n_habitats != "auto":
            check_number(self.n_habitats, "n_habitats, unless 'auto',", at_least=1, integer=True)
        check_option(self.scale, "scale", ("auto", "cohort", "lesion"))
        check_number(self.supervoxel_mm, "supervoxel_mm", above=0, optional=True)
        check_number(self.min_voxels, "min_voxels", at_least=1, integer=True)
        check_number(self.max_voxels, "max_voxels", at_least=10, integer=True, optional=True)
        check_number(self.random_state, "random_state", at_least=0, integer=True)
        if self.extractor is not None:
            check_extractor(self.extractor)
        if self.clusterer is not None and not hasattr(self.clusterer, "fit_predict"):
            raise ValueError(
                "clusterer must have fit_predict, as KMeans() and GaussianMixture() do; got "
                f"{self.clusterer!r}."
            )

    def find_sequences(self, columns: list[str]) -> dict[str, str]:
        """Have all the columns learned from together."""
        return dict.fromkeys(columns, "")

    def _check_contours(self, cells: Mapping[str, Sequence[Region | None]]) -> None:
        """Allow a channel without a mask, which is read at another's contour."""

    def learn(self, cases: TrainingCases, y: TargetLike | None) -> None:
        """Cluster a sample of the training voxels, and fit the extractor on the habitats."""
        self._visits: Visits = find_visits(self.input_names(), self.sequences)
        frame = cases.table()
        check_consistent_length(frame, y)
        draw_voxels = partial(
            draw, supervoxel_mm=self.supervoxel_mm, scale=self.scale, seed=self.random_state
        )
        size = self.max_voxels or usual_sample_size(self.clusterer)
        sample = sample_patients(frame, self._visits, draw_voxels, size, run_options(self))
        if self.scale == "auto":
            refuse_raw_mr(sample.raw_mr, self._visits)
            check_units(sample.levels, sample.layers, frame, self._visits)
        self._earlier_steps = shared_steps(frame)
        self._cluster(sample)
        self.extractors_: dict[str, BaseEstimator] = {}
        self._extracted: dict[str, list[str]] = {}
        if self.extractor is not None:
            self._fit_extractors(frame, y)

    def name_features(self) -> list[str]:
        """Name what `measure` gives."""
        return [
            join_name(f"habitat_{number}", name)
            for number in range(1, self.n_habitats_ + 1)
            for name in name_features(number, self.n_habitats_, self.channels_)
        ]

    @ignores("extractor", "extractors_", "_extracted", "min_voxels")
    def measure(self, region: Region) -> Row:
        """Return the features of one visit's habitats, whose sizes in voxels are the notes."""
        lesion = read_lesion(region)
        labels = self._rule().label(lesion)
        sizes = np.bincount(labels[labels > 0], minlength=self.n_habitats_ + 1)[1:]
        values = measure_habitats(lesion, labels, self.n_habitats_)
        return Row(self.name_features(), values, sizes.tolist())

    def transform(self, X: TableLike) -> pd.DataFrame:
        """Measure each case's habitats.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
            With the columns seen in `fit`. A visit that lacks a channel gives NaN.

        Returns
        -------
        DataFrame of shape (n_cases, n_features)
        """
        frame = self.check_input(X)
        cases = cases_in(frame, self._visits, run_options(self))
        measured = cases.measure(self.measure)
        # A case is one visit. Its row is the habitats' own features, and then the extractor's.
        own = np.full((len(measured), len(self.name_features())), np.nan)
        for position, row in enumerate(measured):
            if row is not None:
                own[position] = row.array
        inside = Inside.of(self._rule(), cases, measured, frame.index, self.min_voxels)
        blocks = [own]
        for channel, (name, extractor) in enumerate(self.extractors_.items()):
            block = np.full((len(own), self.n_habitats_, len(self._extracted[name])), np.nan)
            inside.fill(block, extractor, channel)
            blocks += list(np.moveaxis(block, 1, 0))
        rows = np.hstack(blocks)
        rows[list(cases.failures)] = np.nan
        warn_of_failures(cases.failed())

        # A patient's visits go side by side.
        table = np.full((len(frame), len(self._visits), rows.shape[1]), np.nan)
        table[cases.rows, self._visit_numbers(cases)] = rows
        for block in np.moveaxis(table, 1, 0):
            note_fit(block, [self])
        values = table.reshape(len(frame), -1)
        return pd.DataFrame(values, frame.index, self.get_feature_names_out(), copy=False)

    def masks(self, X: TableLike) -> pd.DataFrame:
        """Return each case's map of habitats, on the grid of its scan before any `Resample`.

        Parameters
        ----------
        X : list, Series, object array or DataFrame of Regions
            As for `transform`, and so after the same preprocessing steps; others are refused.

        Returns
        -------
        DataFrame of Regions
            With the column "habitats", or one for each visit. Each image has the habitats'
            numbers, and 0 elsewhere. It is computed when it is loaded, or written by ``save``.
        """
        frame = self.check_input(X)
        check_steps(frame, self._earlier_steps)
        cases, step = cases_in(frame, self._visits, {}), PaintHabitats(self._rule())
        cells = np.full((len(frame), len(self._visits)), None, dtype=object)
        places = zip(cases.rows, self._visit_numbers(cases), strict=True)
        for place, case in zip(places, filter(None, cases.regions), strict=True):
            channels = channels_of(case)
            cells[place] = with_habitats(channels[leader(channels)], step, case)
        return pd.DataFrame(cells, frame.index, [visit or "habitats" for visit in self._visits])

    def get_feature_names_out(self, input_features: NamesLike | None = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        self.input_names(input_features)
        names = self.name_features() + [
            join_name(f"habitat_{number}", channel, name)
            for channel, own in self._extracted.items()
            for number in range(1, self.n_habitats_ + 1)
            for name in own
        ]
        return np.array([join_name(v, name) for v in self._visits for name in names], dtype=object)

    def _channel_columns(self) -> list[str]:
        return list(next(iter(self._visits.values())))

    def _visit_numbers(self, cases: TableCases) -> list[int]:
        firsts = [next(iter(columns.values())) for columns in self._visits.values()]
        return [firsts.index(column) for column in cases.columns]

    def _cluster(self, sample: Sample) -> None:
        values, layers = sample.values, sample.layers
        spread = spread_of(values, layers)
        # The frames of a 4D scan together weigh as much as one 3D image.
        n_frames = [layer.n_frames for layer in layers]
        weights = 1 / np.repeat(n_frames, n_frames)
        self._mean, self._unit = values.mean(axis=0), spread / np.sqrt(weights)
        points = (values - self._mean) / self._unit
        with threadpool_limits(1):  # threads would sum in another order each time
            found = find_clusters(points, self.clusterer, self.n_habitats, self.random_state)
        # Number the habitats from dark to bright.
        centers = found.centers * self._unit + self._mean
        brightness = np.average(centers / spread, axis=1, weights=weights)
        order = fixed_order(np.column_stack([brightness, centers / spread]))
        # One patient's habitat comes and goes with the fold. Among the others, it would shift them.
        passing = one_patients(found, points, sample.patients)
        order = order[np.argsort(~passing[order], kind="stable")]
        self.n_habitats_, self.centers_ = len(order), centers[order]
        self.channels_ = name_channels(self._channel_columns(), layers)
        self._layers = [tuple(layer) for layer in layers]  # plain, so that any format stores them
        self._prototypes, self._mixture = found.prototypes, found.mixture
        self._owners = np.argsort(order)[found.owners] + 1

    def _rule(self) -> Rule:
        return Rule(
            layers=[Layer._make(layer) for layer in self._layers],
            supervoxel_mm=self.supervoxel_mm,
            by_lesion=self.scale == "lesion",
            mean=self._mean,
            unit=self._unit,
            prototypes=self._prototypes,
            mixture=self._mixture,
            owners=self._owners,
        )

    def _fit_extractors(self, frame: pd.DataFrame, y: TargetLike | None) -> None:
        cases = cases_in(frame, self._visits, run_options(self))
        measured = cases.measure(self.measure)
        inside = Inside.of(self._rule(), cases, measured, frame.index, self.min_voxels)
        if not inside.pieces:
            raise ValueError(
                f"No training habitat has {self.min_voxels} voxels for the extractor to measure. "
                "Lower min_voxels."
            )
        for channel, name in enumerate(self._channel_columns()):
            self.extractors_[name], self._extracted[name] = inside.fit(self.extractor, channel, y)
