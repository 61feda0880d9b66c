"""The methods section of a comparison, each sentence from what was run."""

from collections.abc import Iterator

import pandas as pd

from ..model_selection import Comparison, Settings
from ._paper import statistics_sentences
from ._words import count, joined

_INTERVALS = {
    "share": "Wilson's at that variance",
    "loss": "Student's, on the logarithm of the error",
    "explained": "Student's, on the logarithm of the unexplained share",
    "any": "Student's",
}


def methods(result: Comparison, tested: pd.DataFrame) -> list[str]:
    """Return the paragraphs. `tested` has one prediction for each row that was ever tested."""
    design = [
        *cohort_sentences(result.settings, tested),
        *_design(result),
        *_baselines(result, tested),
    ]
    inference = [*_variance(result), *_inference(result), *statistics_sentences(result)]
    if result.settings["threshold"] == "youden" and len(result.at_threshold):
        inference.append(
            "Each split's threshold maximised Youden's index in the held-out predictions of its "
            "training patients; the one given is from those of all patients."
        )
    return [" ".join(design), " ".join(inference)]


def cohort_sentences(settings: Settings, tested: pd.DataFrame) -> Iterator[str]:
    """Say who the patients were, and what became of them."""
    n_rows, n_patients = settings["n_rows"], settings["n_patients"]
    text = f"The cohort had {count(n_patients, 'patient')}"
    if n_rows != n_patients:
        text += f" with {count(n_rows, 'row')}"
    if settings["n_groups"] != n_patients:
        text += f" in {count(settings['n_groups'], 'group')}"
    if settings["sites"]:
        text += f" from {count(len(settings['sites']), 'site')}"
    yield f"{text}."
    if n_rows == n_patients:
        yield "Nothing in the input gave two rows to one patient, so each row counted as a patient."

    whose = "these" if n_rows == n_patients else "the rows"
    if len(tested) != n_rows:
        whose = f"the {count(len(tested), 'row')} that were ever tested"
    if "event" in tested:
        yield f"Of {whose}, {tested['event'].sum()} had an event."
    elif settings["task"] == "regression":
        values = tested["observed"]
        yield f"In {whose}, the outcome's mean was {values.mean():.3g} (SD {values.std():.3g})."
    else:
        counts = tested["observed"].value_counts().sort_index().items()
        parts = [f"{n} {'was' if n == 1 else 'were'} of class “{label}”" for label, n in counts]
        yield f"Of {whose}, {joined(parts)}."
    if settings["pos_label"] is not None:
        yield f"The positive class was “{settings['pos_label']}”."
    if settings["horizon"] is not None:
        status = tested["observed"]
        text = (
            f"By the horizon of {settings['horizon']:g}, {(status == 1).sum()} had an event and "
            f"{(status == 0).sum()} had none"
        )
        n_unknown = status.isna().sum()
        if n_unknown:
            text += (
                f"; the status of {n_unknown} was unknown, as they were censored before it, so "
                "calibration and the predicted classes were weighted for censoring"
            )
        yield f"{text}."


def _design(result: Comparison) -> Iterator[str]:
    settings, n_models = result.settings, len(result.settings["models"])
    subject = f"The {n_models} models were" if n_models > 1 else "The model was"
    shared = ", all on the same splits" if n_models > 1 else ""
    yield f"{subject} scored by {settings['scoring']} in {settings['cv']}{shared}."
    if settings["known_by"]:
        yield f"Rows that were linked by {' or by '.join(settings['known_by'])} were never split."
    tuning = ", with its tuning," if len(result.best_params) else ""
    yield f"Every step listed below{tuning} was fitted anew on the training rows alone."
    if settings["seeded"]:
        yield "Steps without a seed of their own got one from that of the comparison."
    size = "sums of squares" if settings["scale"] == "explained" else "numbers of patients"
    n_scored, n_splits = len(result.fold_scores), len(result.splits)
    if settings["pooled"]:
        yield "A score is that of the predictions of all test sets together."
    elif n_splits > 1:
        text = f"A score is the mean over {count(n_scored, 'test set')}"
        if settings["by_size"]:
            text += f", weighted by their {size}"
        if n_scored < n_splits:
            text += f"; in {n_splits - n_scored} more it was undefined"
        yield f"{text}."
    if settings["sites"] and not settings["leaves_sites_out"]:
        yield f"The score within sites is the mean over the sites, weighted by their {size}."


def _baselines(result: Comparison, tested: pd.DataFrame) -> Iterator[str]:
    kind = "linear" if result.settings["task"] == "regression" else "logistic"
    if "observed" not in tested:  # survival, without a horizon
        kind = "Cox"
    for name, knows in result.settings["baselines"].items():
        yield f"The baseline “{name}” was a {kind} model of {knows}."


def _variance(result: Comparison) -> Iterator[str]:
    settings = result.settings
    unit = "patient" if settings["n_groups"] == settings["n_patients"] else "group"
    if settings["interval"] == "nested":
        yield (
            "A score's error was estimated by nested cross-validation (Bates, Hastie and "
            "Tibshirani, Journal of the American Statistical Association 119, 1434–1445, 2024)."
        )
        return
    if settings["interval"] == "folds" and not settings["in_parts"]:
        yield (
            "The variance of a mean of J scores with variance s² was taken as s² (1/J + 2 "
            "n_test/n_train): the correction of Nadeau and Bengio (Machine Learning 52, 239–281, "
            "2003), with its second term doubled because each patient both tests and trains."
        )
        return
    if settings["interval"] == "folds":
        yield "A score's variance V was taken from its spread over stratified parts of the rows."
    else:
        yield f"A score's variance V was estimated from each {unit}'s influence on it."
    if len(result.splits) == 1:
        yield "The fitted models were taken as given."
    elif settings["repeated"] and settings["interval"] == "influence":
        yield (
            f"To allow for training, V was raised by the variance of each {unit}'s influence "
            "between training sets, scaled by n_train/n_test, and at most doubled. This rule is a "
            "heuristic of skradiomics, checked by simulation."
        )
    else:
        yield "V was doubled, because each patient both tests and trains."
    if settings["leaves_sites_out"]:
        yield "It stands for new patients of these sites, and not for other sites."


def _inference(result: Comparison) -> Iterator[str]:
    settings = result.settings
    yield f"The {100 * settings['confidence']:g}% intervals are {_INTERVALS[settings['scale']]}."
    if settings["floor"] > 0:
        yield (
            "With so few patients left out at a time, noise can score far under 0.5, so such a "
            "score was taken to stand for any value up to 0.5."
        )
    n_pairs = len(result.differences)
    if n_pairs:
        adjusted = ""
        if n_pairs > 1:
            adjusted = f", and adjusted by Holm's method for {n_pairs} pairs of models"
        yield f"Differences were tested by paired t-tests with that estimate of variance{adjusted}."
    if len(settings["models"]) > 1:
        yield (
            "The best model's score was corrected for its choice by data fission, and its interval "
            "was extended down by that amount."
        )
    n_permutations = settings["n_permutations"]
    if n_permutations:
        yield (
            f"The whole analysis was repeated on {count(n_permutations, 'permutation')} of the "
            f"outcomes {settings['permuted']}."
        )
    if hasattr(result, "estimators"):
        yield "Each model was then fitted on all rows, by the same rules."
