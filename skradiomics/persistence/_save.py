"""Writing a model's file."""

import io
import json
import sys
import warnings
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..io import replacing
from ..region import BaseRegionExtractor, BaseRegionPreprocessor, TrainingScans
from ._allowed import names_in
from ._archive import SCHEMA, ModelFileError, with_manifest
from ._clean import Cleaner, refuse_identifiers, steps_with_rows
from ._graph import objects_in
from ._info import installed_versions, scan_rows, training_scans_in
from ._load import load_model
from ._portable import Portable
from ._selfcheck import is_checked_whole, make_probes


def save_model(
    model: BaseEstimator,
    path: str | Path,
    *,
    notes: Mapping[str, object] | None = None,
    allow_categories: Collection[str] = (),
) -> None:
    """Write a fitted model to one file, which holds no code and no id, path or scan.

    The file also records the libraries' versions, the modality and ranges of the training scans,
    and what the model gives for a few generated cases. It is read back before it replaces any
    file at `path`. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        Fitted, such as a Pipeline or a search.
    path : path
        By convention its name ends in ``.skr``.
    notes : dict, default=None
        Numbers, text and lists to store beside it, such as a threshold; `model_info` gives them.
    allow_categories : list of str, default=()
        Columns whose categories may be stored although they look like ids.

    See Also
    --------
    load_model : Open the file, and check that the model still works.
    model_info : Read its versions, notes and training scans.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skradiomics.persistence import load_model, save_model
    >>> model = LogisticRegression().fit([[0], [1]], ["benign", "malignant"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.skr")
    ...     print(load_model(f"{folder}/model.skr").predict([[2]]))
    ['malignant']
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(
            f"model must be one fitted estimator; got a {type(model).__name__}. The call is "
            "save_model(model, path), once for each model."
        )
    check_is_fitted(model)
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder '{path.parent}'. Make it first.")
    _bring_up_to_date(model)
    model = Cleaner().copy(model)
    if isinstance(allow_categories, str):
        allow_categories = [allow_categories]
    refuse_identifiers(model, allow_categories)
    for scans in training_scans_in(model):
        scans.enforced = False  # as it was if the model was itself loaded

    probes = make_probes(model)
    archive = _dumps({"model": model, "probes": probes})
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        names = names_in(json.loads(members.read(SCHEMA)))
    manifest = {
        "estimator": type(model).__name__,
        "versions": installed_versions(),
        "scans": scan_rows(model),
        "checked_whole": is_checked_whole(model, probes),
        "steps_with_rows": steps_with_rows(model),
        "notes": dict(notes or {}),
        "needs_trust": sorted(name for name, allowed in names.items() if not allowed),
    }
    with replacing(path) as draft:
        draft.write_bytes(with_manifest(archive, manifest))
        try:
            load_model(draft, trusted=list(names), max_bytes=sys.maxsize)
        except ModelFileError as error:
            raise _cannot_store(error.__cause__ or error) from error
    if homeless := sorted(name for name in names if name.startswith("__main__.")):
        warnings.warn(
            f"The model uses {', '.join(homeless)}, from this script or notebook. The file holds "
            "no code, so it opens only where that is defined again. To share it, move your code "
            "to a module, import it from there, and fit and save again.",
            stacklevel=2,
        )


def _bring_up_to_date(model: BaseEstimator) -> None:
    """Do what the steps put off until it is needed."""
    for item in objects_in(model):
        if isinstance(item, TrainingScans):
            item.complete()
        elif isinstance(item, BaseRegionExtractor | BaseRegionPreprocessor):
            item._update_copies()


def _dumps(content: dict[str, object]) -> bytes:
    import skops.io

    portable = Portable().copy(content)
    try:
        return bytes(skops.io.dumps(portable, compression=zipfile.ZIP_DEFLATED))
    except (TypeError, RecursionError) as error:
        raise _cannot_store(error) from error


def _cannot_store(error: BaseException) -> ValueError:
    return ValueError(
        f"The model holds something that cannot be stored without a pickle ({error}). Nothing was "
        "written. Let your own steps keep only numbers, text, arrays, tables and estimators."
    )
