"""Digests of content, which are the keys of the cache."""

import dataclasses
import inspect
import time
from collections.abc import Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np
import xxhash
from sklearn.base import BaseEstimator

# A file can change again within its timestamp's resolution, which is 2 s on FAT.
_SETTLED_NS = 2 * 10**9
_MOST_REMEMBERED = 100_000
_remembered: dict[Path, tuple[int, str]] = {}
_first_values: WeakKeyDictionary[type, str] = WeakKeyDictionary()

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
_TRUSTED = ("skradiomics", "sklearn", "builtins", "abc")
# Attributes that say how an estimator runs or what its columns are called, not what it computes.
_NOT_SETTINGS = {
    *("n_jobs", "memory", "on_error", "verbose"),
    *("n_features_in_", "feature_names_in_", "_columns", "_names", "_by_sequence"),
    *("_sklearn_output_config", "_metadata_request", "_skl_callbacks", "_parent_callback_ctx"),
}


def fingerprint(value: object) -> str:
    """Digest a value by content."""
    digest = xxhash.xxh3_128()
    _feed(digest, value)
    return digest.hexdigest()


def settings_of(estimator: BaseEstimator) -> dict[str, Any]:
    """Return the parameters and fitted attributes that can affect an estimator's values."""
    return {name: value for name, value in vars(estimator).items() if name not in _NOT_SETTINGS}


@cache
def library_digest() -> str:
    """Digest this package's source, so that no version takes another's cached values."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint([file.read_bytes() for file in files])


def file_state(files: list[Path]) -> tuple[int, int]:
    """Return a number that changes when the files do, and the time in ns of their last change."""
    stats = [file.stat() for file in files]
    state = hash(tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats))
    return state, max((max(s.st_mtime_ns, s.st_ctime_ns) for s in stats), default=0)


def file_digest(files: list[Path]) -> str:
    """Digest the bytes of an image's files, reading them only if they may have changed."""
    path = files[0]
    now = time.time_ns()
    state, changed = file_state(files)
    known_state, known_digest = _remembered.get(path, (None, ""))
    if known_state == state:
        return known_digest
    digest = xxhash.xxh3_128()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(2**18):
                digest.update(block)
    if now - changed > _SETTLED_NS:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[path] = state, digest.hexdigest()
    return digest.hexdigest()


def _feed(digest: xxhash.xxh3_128, value: Any) -> None:
    if isinstance(value, _PLAIN):
        digest.update(value if isinstance(value, bytes) else ascii(value).encode())
    elif isinstance(value, list | tuple):
        digest.update(b"(")
        for item in value:
            _feed(digest, item)
        digest.update(b")")
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        # Memory order is part of the key, which saves a copy of Fortran-ordered images.
        turned = value.flags.f_contiguous and not value.flags.c_contiguous
        digest.update(f"{value.dtype.str}{value.shape}{turned}".encode())
        digest.update(np.ascontiguousarray(value.T if turned else value).data)
    else:
        _feed(digest, (type(value).__name__, _parts(value)))
    digest.update(b",")


def _parts(value: Any) -> object:
    """Break a value into simpler ones."""
    if isinstance(value, type):
        own = [base for base in value.__mro__ if base.__module__.partition(".")[0] not in _TRUSTED]
        return value.__module__, value.__qualname__, list(map(_body, own))
    if hasattr(value, "_content"):
        return value._content()
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, BaseEstimator):
        return type(value), sorted(settings_of(value).items())
    if dataclasses.is_dataclass(value):
        return type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__name__, value.__self__
    if isinstance(value, FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        captured = [item for item in captured if item is not value]
        return value.__module__, value.__code__, value.__defaults__, value.__kwdefaults__, captured
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    return joblib.hash(value)


def _body(cls: type) -> object:
    """Return the code and constants of a user's class, so that editing it changes the key."""
    members = dict(sorted(vars(cls).items()))
    methods = {name: f for name, member in members.items() if (f := _function_in(member))}
    # Values count as they were at first use, since a class may also keep a tally or a log in them.
    if cls not in _first_values:
        cells = [cell for f in methods.values() for cell in f.__closure__ or ()]
        values = [member for name, member in members.items() if not name.startswith("__")]
        values += [cell.cell_contents for cell in cells if cell != CellType()]
        _first_values[cls] = fingerprint(list(filter(_is_data, values)))
    return (
        [(name, f.__code__, f.__defaults__, f.__kwdefaults__) for name, f in methods.items()],
        [member for name, member in members.items() if name.isupper() and _is_data(member)],
        _first_values[cls],
    )


def _function_in(member: Any) -> FunctionType | None:
    """Return the function of a method or property, without its decorators."""
    if isinstance(member, property | cached_property):
        member = member.fget if isinstance(member, property) else member.func
    member = inspect.unwrap(member)
    return member if isinstance(member, FunctionType) else None


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    return isinstance(value, (*_PLAIN, np.ndarray, range))
