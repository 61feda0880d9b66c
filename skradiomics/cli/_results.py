"""A result's predictions as a sheet, and its findings in plain words."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..model_selection import Comparison, Evaluation
from ._cases import Rows
from ._design import CLINICAL, COMBINED, RADIOMICS

_SMALL_GAIN = 0.05  # an interval that reaches higher leaves room for a gain that matters


def held_out_table(result: Evaluation) -> pd.DataFrame:
    """Return each row's outcome, and each model's mean prediction of it when it was held out."""
    predictions = result.predictions.reset_index(drop=True)
    outcome = ["event", "time"] if "event" in predictions else ["observed"]
    table = predictions.groupby("row")[outcome].first()
    for name, own in predictions.groupby("model", sort=False):
        by_row = own.groupby("row")
        if own["probability"].notna().all():
            table[f"{name}_risk"] = by_row["probability"].mean()
        elif own["score"].notna().all():
            table[f"{name}_score"] = by_row["score"].mean()
        elif result.settings["task"] == "regression":
            table[f"{name}_predicted"] = by_row["predicted"].mean()
        else:
            table[f"{name}_predicted"] = by_row["predicted"].agg(lambda said: said.mode()[0])
    return table.reindex(np.arange(len(result.y)))


def with_keys(table: pd.DataFrame, rows: Rows, options: Namespace) -> pd.DataFrame:
    """Put before a table what tells its rows apart: the id or else the place, and --row."""
    index = rows.table.index
    table = table.set_axis(index if index.name else pd.Index(rows.kept + 1, name="entry"))
    for name in ("roi", options.row):
        if name in rows.table and name not in table:
            table.insert(0, name, rows.table[name].to_numpy())
    return table


def verdicts(result: Comparison) -> Iterator[str]:
    """Say what radiomics adds to the volume, and to the clinical columns."""
    baselines = [name for name in result.settings["rivals"][RADIOMICS] if name != "site"]
    for name in baselines:
        yield _verdict(result, RADIOMICS, name, "volume")
    if not baselines:
        yield "Radiomics was not set against volume. Name the volume's column with --volume."
    if COMBINED in result.scores.index:
        yield _verdict(result, COMBINED, CLINICAL, "the clinical columns")


def _verdict(result: Comparison, model: str, other: str, what: str) -> str:
    pairs = result.differences[["mean", "ci_low", "ci_high", "p_holm"]]
    scores = result.scores
    if (model, other) in pairs.index:
        gain, low, high, p = pairs.loc[(model, other)]
    else:
        loss, least, most, p = pairs.loc[(other, model)]
        gain, low, high = -loss, -most, -least
    numbers = (
        f"{result.settings['scoring']} {scores.loc[model, 'mean']:.3f} against "
        f"{scores.loc[other, 'mean']:.3f}, a difference of {gain:+.3f} ({low:+.3f} to {high:+.3f}; "
        f"p = {p:.2g} once adjusted for the number of comparisons)"
    ).replace("-", "−")
    level = 1 - result.settings["confidence"]
    if gain > 0 and p < level and scores.loc[model, "ci_low"] > result.chance:
        adds = "adds a little" if high <= _SMALL_GAIN else "adds"
        return f"Radiomics {adds} to {what}: {numbers}."
    if high > _SMALL_GAIN:
        return f"These patients are too few to show whether radiomics adds to {what}: {numbers}."
    return f"Radiomics adds nothing to {what} beyond chance: {numbers}."
