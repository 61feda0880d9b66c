"""Features of change."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._utils.manual import ManualLinkMixin
from .._utils.names import join_name, match_visits, rival_visit, split_name
from .._utils.types import TableLike, TargetLike
from .._utils.validation import check_input_features, check_number, check_option, listing
from ..region import fitted_apart
from ._change import change, without_rounding, zero_levels
from ._order import Columns, follow_ups, in_time_order, may_be_measures, says_time

Table: TypeAlias = pd.DataFrame | np.ndarray


class DeltaFeatures(TransformerMixin, ManualLinkMixin, BaseEstimator):
    """Turn features measured at several visits into their changes.

    Columns pair by name: ``pre__x`` and ``post__x`` give ``delta_post__x``, as do ``x_pre`` and
    ``x_post``. The visit may stand anywhere in a name, so the prefixes that unions add do no
    harm. A missed visit gives NaN for that visit alone. A DataFrame gives a DataFrame.

    Parameters
    ----------
    baseline : str, default="pre"
        The name of the first visit.
    kind : {"relative", "absolute", "log_ratio", "slope"}, default="relative"
        ``(post - pre) / |pre|``, ``post - pre``, ``log(post / pre)``, or ``post - pre`` over the
        time between them. No change is 0; any other change from a baseline of 0 has no relative
        value, and is NaN, as is the log ratio of a negative value. What is 0 up to rounding
        counts as 0.
    reference : {"baseline", "previous"}, default="baseline"
        What each follow-up is compared with.
    visits : list of str, default=None
        The follow-ups, in order. By default they are found in the names, where a word such as
        "density" is no visit beside one such as "post". ``reference="previous"`` then needs names
        that settle the order: numbers, dates, or times like ``day10`` and ``week2``.
    times : dict, default=None
        For "slope": each visit's time, as a number or as the name of the column that holds it
        for each patient. The baseline's is 0 unless given.
    unpaired : {"error", "passthrough", "drop"}, default="error"
        What to do with a column that has no partner.
    n_timepoints : int, default=None
        For an array without names: the number of equal blocks of columns, the baseline first.
        The follow-ups are then called ``t1``, ``t2`` and so on, unless `visits` names them.

    Attributes
    ----------
    visits_ : list of str
        The follow-ups.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    pivot_visits : Makes such columns from a row for each visit.
    skradiomics.preprocessing.Register : Carries a baseline contour to a later scan.
    skradiomics.model_selection.delta_study_models : The models that the paper compares.

    References
    ----------
    .. [1] Chang Y, Lafata K, Sun W, Wang C, Chang Z, Kirkpatrick JP, Yin FF (2019). An
       investigation of machine learning methods in delta-radiomics feature analysis. PLoS ONE
       14(12), e0226348. https://doi.org/10.1371/journal.pone.0226348

    Examples
    --------
    >>> import pandas as pd
    >>> from skradiomics import DeltaFeatures
    >>> X = pd.DataFrame({"pre__volume": [10.0, 40.0], "post__volume": [15.0, 10.0]})
    >>> DeltaFeatures().fit_transform(X)
       delta_post__volume
    0                0.50
    1               -0.75
    """

    # A model of release 0.1 has none. It keeps the formulas that its later steps were trained on.
    _zero_levels: dict[str, np.ndarray] | None = None

    def __init__(
        self,
        baseline: str = "pre",
        *,
        kind: str = "relative",
        reference: str = "baseline",
        visits: Sequence[str] | None = None,
        times: Mapping[str, float | str] | None = None,
        unpaired: str = "error",
        n_timepoints: int | None = None,
    ) -> None:
        self.baseline = baseline
        self.kind = kind
        self.reference = reference
        self.visits = visits
        self.times = times
        self.unpaired = unpaired
        self.n_timepoints = n_timepoints

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: TableLike, y: TargetLike | None = None) -> Self:
        """Pair the columns, and learn the size below which each one's values are rounding error.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
        y : ignored, default=None

        Returns
        -------
        self
        """
        check_option(self.kind, "kind", ("relative", "absolute", "log_ratio", "slope"))
        check_option(self.reference, "reference", ("baseline", "previous"))
        check_option(self.unpaired, "unpaired", ("error", "passthrough", "drop"))
        check_number(self.n_timepoints, "n_timepoints", at_least=2, integer=True, optional=True)
        if not (isinstance(self.baseline, str) and self.baseline) or isinstance(self.visits, str):
            raise ValueError("baseline must be the name of a visit, and visits a list of names.")
        table = self._validate(X, reset=True)
        names = self._column_names()
        features = self._without_time_columns(names)
        first, later = match_visits(features, self.baseline, self.visits)
        if self.visits is None:
            later = self._follow_ups(later, names)
        self.visits_ = self._ordered(list(later))

        lone = self._pair_columns(first, later)
        if not self._names or not all(later.values()):
            raise ValueError(
                f"Found no columns to pair for baseline={self.baseline!r} and visits={self.visits} "
                f"among {listing(names)}. Name them like '{self.baseline}__x' and 'post__x', or "
                "set baseline= to the name of your first visit."
            )
        self._check_pairs(names)
        paired = {i for _, before, after in self._pairs.values() for i in before + after}
        rest = [i for i, name in enumerate(features) if name and i not in paired]
        if self.unpaired == "error" and (rest or lone):
            raise ValueError(
                f"These columns have no partner at some visit ({listing(self.visits_)}): "
                f"{listing(names[i] for i in sorted(lone.union(rest)))}. Mend their names, or set "
                "unpaired='passthrough' or 'drop'. If one is a visit, list them all in visits=."
            )
        self._passed = rest if self.unpaired == "passthrough" else []

        self._check_fits(table, names)
        self._zero_levels = {
            visit: zero_levels(_numbers(table, before), _numbers(table, after))
            for visit, (_, before, after) in self._pairs.items()
        }
        self._changes(table)  # refuses bad times now, rather than in `transform`
        return self

    def transform(self, X: TableLike) -> Table:
        """Compute the changes.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)

        Returns
        -------
        DataFrame or ndarray
            The changes, visit by visit, and then any columns that pass through.
        """
        check_is_fitted(self)
        table = self._validate(X, reset=False)
        changes = self._changes(table)
        if not isinstance(table, pd.DataFrame):
            return np.hstack([changes, table[:, self._passed]])
        blocks = [pd.DataFrame(changes, table.index), table.iloc[:, self._passed]]
        joined = pd.concat(blocks, axis=1, ignore_index=True)
        return joined.set_axis(self.get_feature_names_out(), axis=1)

    def get_feature_names_out(
        self, input_features: Sequence[str] | np.ndarray | None = None
    ) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        names = check_input_features(self, input_features)
        return np.array([*self._names, *names[self._passed]], dtype=object)

    def _validate(self, X: TableLike, reset: bool) -> Table:
        if not isinstance(X, pd.DataFrame):
            if not reset and hasattr(self, "feature_names_in_") and self.n_timepoints is None:
                raise _needs_names()
            return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        if not reset and set(X.columns) == set(getattr(self, "feature_names_in_", ())):
            X = X[self.feature_names_in_]
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _column_names(self) -> list[str]:
        """Return the names seen in fit, or make up those that the blocks of an array imply."""
        names = list(getattr(self, "feature_names_in_", ()))
        if names and (self.n_timepoints is None or match_visits(names, self.baseline, None)[0]):
            return names
        if self.n_timepoints is None:
            raise _needs_names()
        width, extra = divmod(self.n_features_in_, self.n_timepoints)
        visits = [self.baseline, *(self.visits or [f"t{i}" for i in range(1, self.n_timepoints)])]
        if not width or (extra and self.unpaired == "error") or len(visits) != self.n_timepoints:
            raise ValueError(
                f"X has {self.n_features_in_} feature(s), which do not make {self.n_timepoints} "
                f"equal blocks for the visits {visits}. Check n_timepoints."
            )
        return [f"{visit}__x{j}" for visit in visits for j in range(width)] + ["x"] * extra

    def _without_time_columns(self, names: list[str]) -> list[str]:
        """Blank the names of the columns that hold times, so that the others keep their places."""
        time_columns = {time for time in (self.times or {}).values() if isinstance(time, str)}
        absent = sorted(time_columns - set(names))
        if absent:
            raise ValueError(f"times names the columns {absent}, which X lacks. Add them.")
        return ["" if name in time_columns else name for name in names]

    def _pair_columns(self, first: Columns, later: dict[str, Columns]) -> set[int]:
        """Set `_pairs` and the output's `_names`; return the columns that a later visit lacks."""
        # By follow-up: the visit that it is compared with, that one's columns, and its own.
        self._pairs: dict[str, tuple[str, list[int], list[int]]] = {}
        self._names: list[str] = []
        earlier, before = self.baseline, first
        lone: set[int] = set()
        for visit in self.visits_:
            after = later[visit]
            shared = [feature for feature in first if feature in before and feature in after]
            self._pairs[visit] = earlier, [before[f] for f in shared], [after[f] for f in shared]
            self._names += [join_name(f"delta_{visit}", feature) for feature in shared]
            lone.update(i for feature, i in before.items() if feature not in after)
            if self.reference == "previous":
                earlier, before = visit, after
        return lone

    def _check_pairs(self, names: list[str]) -> None:
        """Refuse pairs that an extractor would have taken for two sequences, and fitted apart."""
        pairs = [
            (names[i], names[j])
            for _, before, after in self._pairs.values()
            for i, j in zip(before, after, strict=True)
        ]
        rival = rival_visit(pairs, names)
        if rival:
            raise ValueError(
                f"baseline={self.baseline!r} pairs {pairs[0][0]!r} with {pairs[0][1]!r}, but "
                f"{rival!r} in these names reads as the visit, so an extractor that learns would "
                "have fitted each on its own. Name the visits like 'pre' and 'post' or 'visit1' "
                f"and 'visit2', or rename {rival!r}."
            )

    def _check_fits(self, X: Table, names: list[str]) -> None:
        """Refuse pairs that are known to come from two fits, as from a branch for each visit."""
        for _, before, after in self._pairs.values():
            columns = zip(before, after, _numbers(X, before).T, _numbers(X, after).T, strict=True)
            for i, j, one, other in columns:
                if fitted_apart(one, other):
                    raise ValueError(
                        f"{names[i]!r} and {names[j]!r} come from two fits, so equal scans would "
                        "show a change. Give all the visits to one extractor, and not each its own "
                        "branch or sequence; sequences=[] has it learn once for all its columns."
                    )

    def _follow_ups(self, candidates: dict[str, Columns], names: list[str]) -> dict[str, Columns]:
        """Keep those candidates that are visits, or refuse names that leave this open."""
        later = follow_ups(candidates, self.baseline, list(self.times or ()))
        # A word between double underscores named a column of scans; one in psa_density need not.
        if any(self.baseline in split_name(name) for name in names):
            return later

        untold = [word for word in later if word not in (self.times or ())]
        unknown = [word for word in untold if not says_time(word)]
        # A word such as D95 is no visit if another has more features. With one each, nothing tells.
        most = max(map(len, later.values()), default=0)
        for word in set(may_be_measures(list(later), self.baseline)).intersection(untold):
            if len(later[word]) < most:
                del later[word]
            elif most == 1:
                unknown.append(word)
        if unknown and len(later) > 1 and says_time(self.baseline):
            raise ValueError(
                f"The names do not say which of {list(later)} are visits. List those in visits=."
            )
        return later

    def _ordered(self, visits: list[str]) -> list[str]:
        if self.visits is not None or len(visits) < 2:
            return visits
        times = {v: time for v, time in (self.times or {}).items() if not isinstance(time, str)}
        if all(visit in times for visit in visits):
            return sorted(visits, key=times.__getitem__)
        ordered = in_time_order(visits, self.baseline)
        if ordered is None and self.reference == "previous":
            raise ValueError(f"The order of the visits {visits} is not known. List it in visits=.")
        return ordered or visits

    def _changes(self, X: Table) -> np.ndarray:
        blocks: list[np.ndarray] = []
        names = iter(self._names)
        for visit, (earlier, columns_before, columns_after) in self._pairs.items():
            before, after = _numbers(X, columns_before), _numbers(X, columns_after)
            if self._zero_levels is not None:
                own = list(itertools.islice(names, before.shape[1]))
                before, after = without_rounding(before, after, self._zero_levels[visit], own)
                if self.kind == "log_ratio":  # that of two negative values falls as they rise
                    before = np.where(before < 0, np.nan, before)
            elapsed = self._elapsed(X, earlier, visit) if self.kind == "slope" else 1.0
            blocks.append(change(before, after, self.kind, elapsed))
        return np.hstack(blocks)

    def _elapsed(self, X: Table, earlier: str, visit: str) -> float | np.ndarray:
        """Return the time between two visits: a number, or a column with one for each row."""
        times = {self.baseline: 0.0, **(self.times or {})}
        if visit not in times:
            raise ValueError(
                f"kind='slope' needs the time of {visit!r}, as in times={{{visit!r}: 30}}."
            )
        start = _time_of(X, times[earlier])
        elapsed = _time_of(X, times[visit]) - start
        wrong = np.broadcast_to(elapsed <= 0, (len(X), 1))[:, 0]
        if wrong.any():
            cases = X.index[wrong] if isinstance(X, pd.DataFrame) else np.flatnonzero(wrong)
            raise ValueError(
                f"The time of {visit!r} is not after that of {earlier!r} for the cases "
                f"{listing(cases)}. Mend times."
            )
        return elapsed


def _time_of(X: pd.DataFrame, time: float | str) -> float | np.ndarray:
    return _numbers(X, [X.columns.get_loc(time)]) if isinstance(time, str) else time


def _numbers(X: Table, columns: list[int]) -> np.ndarray:
    if not isinstance(X, pd.DataFrame):
        return X[:, columns]
    part = X.iloc[:, columns].infer_objects()
    others = [name for name, dtype in part.dtypes.items() if dtype.kind not in "biuf"]
    text = [name for name in others if part[name].notna().any()]  # an empty column has any type
    if text:
        raise ValueError(
            f"The columns {listing(text)} do not hold numbers. Measure Regions before "
            "DeltaFeatures, and give times as numbers."
        )
    values = part.to_numpy(dtype=float, na_value=np.nan)
    return check_array(values, ensure_all_finite="allow-nan", ensure_min_features=0)


def _needs_names() -> ValueError:
    return ValueError(
        "DeltaFeatures pairs columns by name, and X has no names. Call "
        ".set_output(transform='pandas') on the Pipeline, or set n_timepoints for an array."
    )
