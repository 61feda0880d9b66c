"""The loop over cases: cached, parallel, and clear about which one failed."""

import itertools
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from .._utils.validation import check_option
from ._cache import IN_PROCESS, DiskCache, as_disk_cache
from ._fingerprint import fingerprint, library_digest
from ._region import Region

_TRIM_EVERY = 500  # cases measured between checks of the disk cache's size


class FailedCaseWarning(UserWarning):
    """Lists the cases that became rows of NaN under ``on_error="nan"``.

    Examples
    --------
    >>> import warnings
    >>> from skradiomics import QuantletTransformer, Region
    >>> from skradiomics.region import FailedCaseWarning
    >>> quantlets = QuantletTransformer(on_error="nan").fit([[1, 2, 4]])
    >>> with warnings.catch_warnings(action="ignore", category=FailedCaseWarning):
    ...     quantlets.transform([Region("lost.nii")])["quantlet_1"].tolist()
    [nan]
    """


class Cases:
    """Named Regions, and how to run a function on each of them.

    Parameters
    ----------
    regions : sequence of Region
        The cases. None stands for one that has no Region, which fails.
    names : sequence of str
        What messages call each case.
    n_jobs, memory, on_error, verbose
        As in :class:`BaseRegionExtractor`.

    Attributes
    ----------
    failures : dict of int to str
        Why each case that failed did so, by position.

    Examples
    --------
    >>> import numpy as np
    >>> from skradiomics.region import Cases, Region
    >>> cases = Cases([Region(np.ones((2, 2))), Region(np.ones((3, 3)))], ["a", "b"])
    >>> cases.measure(lambda region: region.volume)
    [4.0, 9.0]
    """

    def __init__(
        self,
        regions: Sequence[Region | None],
        names: Sequence[str],
        *,
        n_jobs: int | None = None,
        memory: object = None,
        on_error: str = "raise",
        verbose: bool = False,
    ) -> None:
        check_option(on_error, "on_error", ("raise", "nan"))
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be a number of workers, -1 or None; got {n_jobs!r}.")
        self.regions = regions
        self.names = names
        self.n_jobs = n_jobs
        self.disk = as_disk_cache(memory)
        self.on_error = on_error
        self.verbose = verbose
        self.failures: dict[int, str] = {}

    def measure(self, function: Callable[[Region], Any], settings: object = None) -> list[Any]:
        """Return ``function(region)`` for each case, or None for one that failed.

        A result is reused when the Region's content, the function and `settings` are the same.
        For a bound method, `settings` stands for the state of its object.
        """
        owner = getattr(function, "__self__", None)
        scope: Any = None if owner is None else type(owner)
        code = function if owner is None else (scope, function.__name__)
        prefix = fingerprint((library_digest(), code, settings))
        results: list[Any] = [None] * len(self.regions)
        with tqdm(total=len(results), unit="case", disable=not self.verbose) as progress:

            def jobs() -> Iterator[Any]:
                # Lazily, so that each file is hashed just before it is read.
                for index, region in enumerate(self.regions):
                    key = _key(prefix, region)
                    payload = key and self._cached(scope, key)
                    if payload:
                        results[index] = pickle.loads(payload)
                        progress.update()
                    else:
                        case = _Case(index, self.names[index], region, key, prefix)
                        yield delayed(case.run)(function, self.disk, self.on_error)

            for case, outcome in self._run(jobs()):
                index, key = case
                if isinstance(outcome, str):
                    self.failures[index] = outcome
                else:
                    results[index] = pickle.loads(outcome)
                    if key:
                        IN_PROCESS.put((scope, key), outcome)
                progress.update()
        return results

    def report(self) -> list[str]:
        """Return one line for each case that failed."""
        return [f"{self.names[i]}: {reason}" for i, reason in sorted(self.failures.items())]

    def warn(self) -> None:
        """Give one warning that lists the cases that failed, if any did."""
        warn_of_failures(self.report())

    def all_failed(self) -> ValueError:
        """Return the error for a fit that has no case to learn from."""
        reasons = self.report()[:10] or ["A column of Regions is empty in every training row."]
        return ValueError("\n- ".join(["No training case could be measured.", *reasons]))

    def _cached(self, scope: type | None, key: str) -> bytes | None:
        payload = IN_PROCESS.get((scope, key))
        if self.disk is None:
            return payload
        if payload is None:
            payload = self.disk._get(key)
            if payload:
                IN_PROCESS.put((scope, key), payload)
        elif not self.disk._touch(key):
            self.disk._put(key, payload)
        return payload

    def _run(self, jobs: Iterator[Any]) -> Iterator[Any]:
        first = next(jobs, None)
        if first is None:
            return
        try:
            with _ONE_BLAS_THREAD:
                parallel = Parallel(n_jobs=self.n_jobs, return_as="generator")
                for count, result in enumerate(parallel(itertools.chain([first], jobs)), 1):
                    yield result
                    if self.disk and count % _TRIM_EVERY == 0:
                        self.disk._trim(self.disk.max_bytes)
        finally:
            if self.disk:
                self.disk._trim(self.disk.max_bytes)


def warn_of_failures(lines: Sequence[str]) -> None:
    """Give one warning for the failures that :meth:`Cases.report` lists."""
    if lines:
        count = f"{len(lines)} case{'s' * (len(lines) > 1)}"
        message = "\n- ".join([f"{count} could not be measured, and gave NaN:", *lines])
        warnings.warn(message, FailedCaseWarning, stacklevel=4)


def _key(prefix: str, region: Region | None) -> str | None:
    try:
        return fingerprint((prefix, region and region._content()))
    except (OSError, ValueError):  # loading fails too, and says why
        return None


class _Case:
    """What a worker needs to measure one case."""

    def __init__(
        self, index: int, name: str, region: Region | None, key: str | None, prefix: str
    ) -> None:
        self.index, self.name, self.region, self.key = index, name, region, key
        self.prefix = prefix

    def run(
        self, function: Callable[[Region], Any], disk: DiskCache | None, on_error: str
    ) -> tuple[tuple[int, str | None], bytes | str]:
        """Return the position and key, and the pickled result or the reason for a failure."""
        key = self.key
        try:
            if self.region is None:
                raise ValueError("It has no Region. Give it one, or leave the case out.")
            # Another process may have got here first.
            if disk and key and (payload := disk._get(key)):
                return (self.index, key), payload
            with _ONE_BLAS_THREAD:
                payload = pickle.dumps(function(self.region), pickle.HIGHEST_PROTOCOL)
            if self.region._reads_files() and _key(self.prefix, self.region) != key:
                key = None  # a file was replaced while it was being measured
        except Exception as error:
            expected = isinstance(error, ValueError | OSError)
            if on_error == "nan":
                return (self.index, None), str(error) if expected else repr(error)
            if not expected:
                error.add_note(f"This happened in case {self.name}.")
                raise
            kind = FileNotFoundError if isinstance(error, FileNotFoundError) else ValueError
            raise kind(f"Case {self.name}: {error}") from error
        if disk and key:
            disk._put(key, payload)
        return (self.index, key), payload


class _OneBlasThread:
    """Limits BLAS while any thread measures, since its sums depend on the number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


_controller = cache(ThreadpoolController)
_ONE_BLAS_THREAD = _OneBlasThread()
