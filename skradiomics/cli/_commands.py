"""What each command does. Each returns whether every case was sound."""

import contextlib
import json
import shutil
from argparse import Namespace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from .. import features
from ..cohort import check_cohort, read_cohort, scan_dicom, write_sheet
from ..io import ALL, replacing
from ..parts import PerLabel
from ..preprocessing import Normalize, Resample, Resegment
from ..region import DiskCache, Region, region_columns

_TABLES = (".csv", ".tsv", ".xlsx")
_SHEETS = (*_TABLES, ".txt", ".xlsm", ".xls", ".ods")
_SCAN_COLUMNS = ["date", "modality", "description", "roi", "image", "series_uid", "mask"]
_EXTRACTOR_SETTINGS = ("bins", "bin_width", "families", "aggregation")
_PREPROCESSING = ("normalize", "spacing", "interpolation", "round", "lower", "upper")


def scan(options: Namespace) -> bool:
    """Write the sheet of a DICOM export."""
    output = _check_output(options.output, _TABLES, [])
    if output.exists():
        raise ValueError(
            f"'{output}' exists, and may hold your outcomes. Choose another name with -o."
        )
    found = scan_dicom(options.folder, verbose=not options.quiet)
    rows = found[found["problem"] == ""]
    for column in "modality", "roi":
        if wanted := getattr(options, column):
            if absent := set(wanted) - set(rows[column]):
                present = sorted(set(rows[column].dropna()))
                raise ValueError(f"Found no {column} {sorted(absent)}, only {present}.")
            rows = rows[rows[column].isin(wanted)]
    if rows.empty:
        raise ValueError(f"'{options.folder}' holds no series that can be read.")
    contoured = rows["mask"].notna()
    rows = (rows[contoured] if contoured.any() else rows)[_SCAN_COLUMNS]
    relative = partial(_from, output.parent)
    paths = {name: rows[name].map(relative, na_action="ignore") for name in ("image", "mask")}
    write_sheet(rows.assign(**paths), output)
    patients = _count(rows.index.nunique(), "patient")
    print(f"Wrote {_count(len(rows), 'row')} for {patients} to {options.output}.")
    if not contoured.all():
        fate = "were left out" if contoured.any() else "need a mask: fill in that column"
        print(f"{(~contoured).sum()} series without a contour {fate}.")
    return bool((found["problem"] == "").all())


def check(options: Namespace) -> bool:
    """Print, and perhaps write, what each case looks like."""
    cohort = _read_input(options)
    output = options.output and _check_output(
        options.output, (".html", *_TABLES), _inputs(options, cohort)
    )
    running = {"n_jobs": options.jobs, "verbose": not options.quiet}
    table = check_cohort(cohort, **running)
    if output and output.suffix.lower() == ".html":
        from ..report import cohort_report

        cohort_report(cohort, **running).save(output)
    elif output:
        write_sheet(table, output)
    else:
        print(table.drop(columns=["problem", "notes"]).to_string(float_format="{:.6g}".format))
    for case, row in table.iterrows():
        if finding := row["problem"] or row["notes"]:
            print(
                f"{'Problem' if row['problem'] else 'Note'} in {case} ({row['column']}): {finding}"
            )
    n_bad = int((table["problem"] != "").sum())
    print(
        f"{len(table) - n_bad} of {len(table)} can be measured."
        + f" Wrote {options.output}." * bool(output)
    )
    return n_bad == 0


def extract(options: Namespace) -> bool:
    """Write the features of every case, with the settings beside them."""
    cohort = _read_input(options)
    inputs = _inputs(options, cohort) + [options.pyradiomics] * bool(options.pyradiomics)
    output = _check_output(options.output, _TABLES, inputs)
    settings_file = _check_output(
        output.with_name(output.stem + ".settings.json"), (".json",), inputs
    )
    cache = options.cache or output.with_name(f".{output.name}.cache")
    model = _model(options, DiskCache(cache))
    columns = list(region_columns(cohort))
    each = _is_all(options.label) and all(
        region is None or region.mask is None or _is_all(region.label)
        for name in columns
        for region in cohort[name]
    )
    table = (PerLabel(model) if each else model).fit_transform(cohort[columns])
    others = cohort.drop(columns=columns)
    others = others.rename(columns=lambda name: f"sheet_{name}" if name in table else name)
    write_sheet(pd.concat([others, table], axis=1), output)
    with replacing(settings_file) as draft:
        draft.write_text(json.dumps(_settings(options, model), indent=2, default=str) + "\n")
    n_failed = int(table.isna().all(axis=1).sum())
    complete = not options.failed
    if complete and not options.cache:
        with contextlib.suppress(OSError):
            shutil.rmtree(cache)
    done = f"{table.shape[1]} features of {_count(len(table) - n_failed, 'case')}"
    print(f"Wrote {done} to {options.output}, and the settings to {settings_file.name}.")
    return complete


def _is_all(label: object) -> bool:
    return isinstance(label, str) and label.casefold() == ALL


def _read_input(options: Namespace) -> pd.DataFrame:
    if options.mask:
        region = Region(options.input, options.mask, label=options.label, suv=options.suv)
        return pd.DataFrame({"region": [region]}, pd.Index([options.input.name], name="image"))
    if options.input.suffix.lower() not in _SHEETS:
        raise ValueError(
            f"'{options.input}' is not a cohort sheet ({', '.join(_TABLES)}). Give an image "
            "with its mask, or make a sheet of a DICOM folder with 'skradiomics scan'."
        )
    layout = {
        name: getattr(options, name)
        for name in ("id", "row", "label", "sheet", "decimal", "encoding", "suv")
    }
    cohort = read_cohort(options.input, options.columns and {"region": options.columns}, **layout)
    if cohort.index.name is None:  # without ids, only the paths say which row is which
        for name, regions in reversed(region_columns(cohort).items()):
            for role in "mask", "image":
                paths = [_from(options.input.absolute().parent, getattr(r, role)) for r in regions]
                cohort.insert(0, f"{name}_{role}".removeprefix("region_"), paths, True)
    return cohort


def _from(folder: Path, path: str | Path) -> str:
    """Write a path as a sheet in `folder` holds it."""
    path = Path(path)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _inputs(options: Namespace, cohort: pd.DataFrame) -> list[Path]:
    regions = [region for cells in region_columns(cohort).values() for region in cells if region]
    return [options.input, *(source for r in regions for source in (r.image, r.mask) if source)]


def _check_output(path: Path, suffixes: tuple[str, ...], inputs: list[Path]) -> Path:
    """Refuse, before any work, a file that cannot or must not be written."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write '{path}': end the name in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise ValueError(f"Cannot write '{path}': name a file in a folder that exists.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"'{path}' is an input. Choose another output with -o.")
    return path.absolute()


def _model(options: Namespace, cache: DiskCache) -> Pipeline:
    running: dict[str, Any] = {
        "n_jobs": options.jobs,
        "memory": cache,
        "verbose": not options.quiet,
    }
    running["on_error"] = "nan" if options.keep_going else "raise"
    given = {name: value for name, value in vars(options).items() if value is not None}
    if options.pyradiomics:
        if clash := [name for name in _PREPROCESSING + _EXTRACTOR_SETTINGS if name in given]:
            raise ValueError(f"With --pyradiomics, set {', '.join(clash)} in the parameter file.")
        return make_pipeline(features.PyRadiomicsExtractor(options.pyradiomics, **running))
    steps: list[Any] = [Normalize(options.normalize)] if options.normalize else []
    if spacing := options.spacing:
        how: dict[str, Any] = {
            "interpolation": options.interpolation or "linear",
            "round_values": bool(options.round),
        }
        steps.append(Resample(spacing if len(spacing) > 1 else spacing[0], **how))
    elif options.interpolation or options.round:
        raise ValueError("--interpolation and --round apply to resampling. Give --spacing too.")
    if given.keys() & {"lower", "upper"}:
        steps.append(Resegment(options.lower, options.upper))
    chosen = {name: given[name] for name in _EXTRACTOR_SETTINGS if name in given}
    return make_pipeline(*steps, features.RadiomicsExtractor(**chosen, **running))


def _settings(options: Namespace, model: Pipeline) -> dict[str, Any]:
    running = ("n_jobs", "memory", "verbose")
    steps = {
        type(step).__name__: {k: v for k, v in step.get_params().items() if k not in running}
        for _, step in model.steps
    }
    settings = {
        "input": options.input,
        "mask": options.mask,
        "label": options.label,
        "suv": options.suv,
        "steps": steps,
    }
    if options.pyradiomics:
        settings["parameter_file"] = options.pyradiomics.read_text(
            encoding="utf-8-sig", errors="replace"
        )
    libraries = ("skradiomics", "numpy", "scipy", "numba", "nibabel", "pydicom", "SimpleITK")
    return settings | {
        "versions": {name: version(name) for name in libraries},
        "warnings": options.warnings,
    }


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
