"""Opening a model's file."""

import inspect
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeAlias

import joblib
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from .._utils.validation import check_number
from ..region import BaseRegionExtractor, BaseRegionPreprocessor
from ._allowed import check_values, names_in
from ._archive import MAX_BYTES, ModelFileError, is_pickle, read_archive, reading
from ._graph import objects_in
from ._info import ModelInfo, installed_versions, model_info, training_scans_in
from ._selfcheck import find_difference

Trusted: TypeAlias = str | Callable[..., object]
"""A class or function that a file may name, or its full name."""


def load_model(
    path: str | Path,
    trusted: bool | Collection[Trusted] = False,
    *,
    check_scans: bool = True,
    max_bytes: int = MAX_BYTES,
) -> BaseEstimator:
    """Open a model that :func:`save_model` wrote, if it computes here what it computed there.

    Parameters
    ----------
    path : path
    trusted : bool or list, default=False
        The classes and functions that the file may name beyond the usual ones, such as your own,
        or their full names. True allows all, and also opens a joblib file. Either can then run
        code, so trust only what you know.
    check_scans : bool, default=True
        Whether the model raises :class:`UnfamiliarScanError` for a scan of another modality than
        its training scans, or far outside their range.
    max_bytes : int, default=1_000_000_000
        The most that the file may unpack to.

    Returns
    -------
    estimator
        The fitted model, of the class that was saved.

    Raises
    ------
    ModelFileError
        If the file is damaged, too large, of a newer format or not trusted, or if the model gives
        other results for its generated cases than when it was saved.

    See Also
    --------
    save_model : Write such a file.
    model_info : Read its versions, notes and training scans without loading it.
    skradiomics.model_selection.validate : Score the model on new patients.

    Examples
    --------
    >>> import tempfile
    >>> import joblib
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skradiomics.persistence import load_model, save_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = joblib.dump(StandardScaler().fit([[1], [3]]), f"{folder}/old.joblib")
    ...     save_model(load_model(f"{folder}/old.joblib", trusted=True), f"{folder}/new.skr")
    ...     load_model(f"{folder}/new.skr").mean_
    array([2.])
    """
    if not isinstance(trusted, bool | list | tuple | set | frozenset):
        raise ValueError(f"trusted must be True, False or a list of names; got {trusted!r}.")
    check_number(max_bytes, "max_bytes", above=0)
    path = Path(path).expanduser()
    if trusted is True and is_pickle(path):
        model = _unpickle(path)
    else:
        model = _load_checked(path, trusted, max_bytes)
    for scans in training_scans_in(model):
        scans.enforced = check_scans
    return model


def _unpickle(path: Path) -> BaseEstimator:
    try:
        return joblib.load(path)  # the classes upgrade what an earlier release stored
    except Exception as error:
        raise ModelFileError(
            f"joblib cannot open '{path}' ({type(error).__name__}: {error}). Either it is damaged, "
            "or it needs the libraries that wrote it: open it there, and use save_model."
        ) from error


def _load_checked(path: Path, trusted: bool | Collection[Trusted], max_bytes: int) -> BaseEstimator:
    import skops.io
    import sksurv  # noqa: F401, which gave a Pipeline its predict_survival_function when it was saved

    info = model_info(path)
    archive, schema = read_archive(path, max_bytes)
    try:
        names = names_in(schema)
        _require_trust(path, [name for name in sorted(names) if not names[name]], trusted)
        # The generated cases show what this warning can only suspect.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            content = skops.io.loads(archive, trusted=list(names))
        for step in reversed(objects_in(content)):
            if isinstance(step, BaseEstimator):
                _settle_in(step)
    except ModelFileError:
        raise
    except Exception as error:
        raise _does_not_work(path, info, f"{type(error).__name__}: {error}") from error
    with reading(path):
        check_values(objects_in(content))
        difference = find_difference(content["probes"])
    if difference:
        raise _does_not_work(path, info, f"for a generated case, {difference}")
    changes = "" if info.checked_whole else _changes(info)
    if changes:
        warnings.warn(
            f"'{path}' was saved with {changes}, and only parts of the model could be checked "
            "here. Compare its predictions for a known case, or install those versions.",
            stacklevel=3,
        )
    return content["model"]


def _require_trust(path: Path, names: list[str], trusted: bool | Collection[Trusted]) -> None:
    if trusted is True:
        return
    given = {
        code if isinstance(code, str) else f"{code.__module__}.{code.__name__}"
        for code in trusted or ()
    }
    if not given.issuperset(names):
        raise ModelFileError(
            f"'{path}' names code that is not known to be safe: "
            f"{', '.join(name for name in names if name not in given)}. If you know what that "
            f"does and can import it, open the file with load_model(path, trusted={names})."
        )


def _settle_in(step: BaseEstimator) -> None:
    """Fit a step that was just read to this installation."""
    # `repr` and `clone` need any parameter that the saving release lacked.
    for name, parameter in inspect.signature(type(step).__init__).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(step, name):
            setattr(step, name, parameter.default)
    if "memory" in vars(step):
        step.memory = None  # save_model writes no other, and a cache's entries are pickles
    if isinstance(step, BaseRegionExtractor | BaseRegionPreprocessor) and step._as_copied:
        # Digests differ between machines, which must not be taken for a change of settings.
        step._as_copied = step._digest_attributes()


def _changes(info: ModelInfo) -> str:
    here = installed_versions()
    changed = [name for name in here if info.versions.get(name, here[name]) != here[name]]
    return ", ".join(f"{name} {info.versions[name]} (here {here[name]})" for name in changed)


def _does_not_work(path: Path, info: ModelInfo, cause: str) -> ModelFileError:
    changes = _changes(info)
    if changes:
        remedy = f"It was saved with {changes}. Install those versions, or fit it again here."
    else:
        remedy = (
            "The libraries have the versions that it was saved with, so the file or some code has "
            "been changed, or a module of your own is missing. Restore that, or fit it again."
        )
    return ModelFileError(
        f"The model in '{path}' does not work here as it did when it was saved: {cause}. {remedy}"
    )
