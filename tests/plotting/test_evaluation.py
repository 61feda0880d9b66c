from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.stats.proportion import proportion_confint

from skradiomics import plotting
from skradiomics.model_selection import compare

ODD = "_a $^$"  # hidden by a legend, and a syntax error as mathtext


@pytest.fixture(scope="module")
def result():
    X, y = make_classification(60, 5, random_state=0)
    X = pd.DataFrame(X).add_prefix(ODD)
    models = {
        f"{ODD}{k} + {name}": make_pipeline(SelectKBest(k=k), model)
        for k in (1, 3)
        for name, model in {f"{ODD}Bayes": GaussianNB(), "SVM": SVC()}.items()
    }
    return compare(models, X, np.array(["no", "yes"])[y], n_repeats=2)


def texts(labels):
    return [label.get_text() for label in labels]


def band(ax, x, number=0):
    points = ax.collections[number].get_paths()[0].vertices
    at = points[np.isclose(points[:, 0], x), 1]
    return np.array([at.min(), at.max()])


@pytest.mark.parametrize(
    "name", ["scores", "score_grid", "selection_frequency", "roc", "calibration"]
)
def test_names_stay_text_and_no_setting_changes(result, ax, name):
    before = dict(dict.items(matplotlib.rcParams))
    assert getattr(plotting, f"plot_{name}")(result, ax=ax) is ax
    ax.figure.savefig(BytesIO())
    labels = ax.get_legend().get_texts() if ax.get_legend() else ax.get_yticklabels()
    assert labels
    assert all(text.startswith(ODD) for text in texts(labels))
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_each_score_is_beside_its_name(result, ax):
    plotting.plot_scores(result, ax=ax)
    scores = result.scores.loc[texts(ax.get_yticklabels())]
    assert scores["mean"].is_monotonic_decreasing
    assert [line.get_xdata()[0] for line in ax.lines[:4]] == scores["mean"].tolist()
    drawn = [lines.get_segments()[0][:, 0] for lines in ax.collections]
    np.testing.assert_array_equal(drawn, scores[["ci_low", "ci_high"]])


def test_each_cell_of_the_grid_is_its_models_score(result, ax):
    plotting.plot_score_grid(result, ax=ax)
    rows, columns = texts(ax.get_yticklabels()), texts(ax.get_xticklabels())
    expected = [[result.scores["mean"][f"{r} + {c}"] for c in columns] for r in rows]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)


def test_selection_bars_are_the_top_shares(ax):
    shares = pd.Series({"a": 0.2, "b": 1.0, "c": 0.5})
    plotting.plot_selection_frequency(shares, top=2, ax=ax)
    assert texts(ax.get_yticklabels()) == ["b", "c"]
    assert [bar.get_width() for bar in ax.patches] == [100, 50]


def test_roc_agrees_with_scikit_learn_with_ties(result, ax):
    name = result.scores.index[0]
    table = result.predictions.query("model == @name")
    plotting.plot_roc(result, models=[name], ax=ax)
    area = roc_auc_score(table["observed"], table["score"])
    assert texts(ax.get_legend().get_texts()) == [f"{name} (pooled AUC {area:.2f})"]
    tied, y = table["score"].round(1), table["observed"] == "yes"
    plotting.plot_roc({"tied": tied}, y, ax=ax)
    expected = roc_curve(y, tied, drop_intermediate=False)[:2]
    np.testing.assert_allclose(ax.lines[2].get_data(), expected)


def test_the_roc_band_has_the_width_of_the_binormal_formula(ax):
    y = np.arange(4000) % 2
    plotting.plot_roc({"a": y + np.random.default_rng(0).normal(size=4000)}, y, ax=ax)
    cut = norm.isf(0.3)
    true, slope = norm.sf(cut - 1), norm.pdf(cut - 1) / norm.pdf(cut)
    error = np.sqrt((true * (1 - true) + slope**2 * 0.3 * 0.7) / 2000)
    assert np.ptp(band(ax, 0.3)) == pytest.approx(2 * 1.96 * error, rel=0.25)


@pytest.mark.parametrize("plot", [plotting.plot_roc, plotting.plot_calibration])
def test_copies_of_a_patient_do_not_narrow_the_bands(plot, ax):
    rng = np.random.default_rng(0)
    p = pd.DataFrame({"a": rng.random(200)})
    y, rows = rng.random(200) < p["a"].to_numpy(), np.arange(200).repeat(5)
    plot(p, y, ax=ax)
    plot(p.iloc[rows], y[rows], ax=ax)
    plot({"a": p["a"].to_numpy()[rows]}, y[rows], groups=rows, ax=ax)
    once, *copies = (shade.get_paths()[0].vertices for shade in ax.collections)
    np.testing.assert_allclose(copies, [once, once], atol=1e-9)


def test_the_groups_of_a_comparison_are_resampled_whole(ax):
    X, y = make_classification(40, 5, class_sep=0.3, random_state=0)
    rows = np.arange(40).repeat(4)
    result = compare({"a": GaussianNB()}, X[rows], y[rows], groups=rows, n_repeats=1)
    table = result.predictions
    plotting.plot_roc(result, ax=ax)
    plotting.plot_roc({"a": table["score"]}, table["observed"], ax=ax)
    assert np.ptp(band(ax, 0.4, 0)) > 1.3 * np.ptp(band(ax, 0.4, 1))


def test_calibration_draws_the_comparisons_bins_for_models_with_probabilities(result, ax):
    plotting.plot_calibration(result, ax=ax)
    names = texts(ax.get_legend().get_texts())
    assert set(names) == {name for name in result.scores.index if name.endswith("Bayes")}
    expected = result.calibration.loc[names[0], ["predicted", "observed"]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)


def test_a_bin_without_events_has_wilsons_interval(ax):
    plotting.plot_calibration({"a": np.repeat([0.1, 0.9], 12)}, np.repeat([0, 1], 12), ax=ax)
    np.testing.assert_allclose(band(ax, 0.1), proportion_confint(0, 12, method="wilson"), atol=1e-9)


def test_kaplan_meier_agrees_with_two_libraries_and_counts_those_at_risk(ax):
    rng = np.random.default_rng(0)
    event, time = rng.random(80) < 0.7, rng.integers(1, 20, 80).astype(float)
    by = np.where(np.arange(80) < 30, ODD, "b")
    y = Surv.from_arrays(event, time)
    plotting.plot_kaplan_meier(y, by, times=[0, 5, 19], unit="$^$", ax=ax)
    ax.figure.savefig(BytesIO())
    assert texts(ax.get_legend().get_texts()) == [ODD, "b"]
    for number, label in enumerate([ODD, "b"]):
        e, t = event[by == label], time[by == label]
        steps, survival, limits = kaplan_meier_estimator(e, t, conf_type="log-log")
        line, marks = ax.lines[2 * number : 2 * number + 2]
        assert line.get_drawstyle() == "steps-post"
        np.testing.assert_allclose(line.get_data(), [np.r_[0, steps], np.r_[1, survival]])
        other = SurvfuncRight(t, e)
        at_events = np.isin(line.get_xdata(), other.surv_times)
        np.testing.assert_allclose(line.get_ydata()[at_events], other.surv_prob)
        np.testing.assert_allclose(band(ax, steps[5], number), [limits[0, 5], limits[1, 4]])
        assert set(marks.get_xdata()) == set(t[~e])
        row = texts(ax.texts[1 + 4 * number : 5 + 4 * number])
        assert row == [label, *(str(sum(t >= tick)) for tick in (0, 5, 19))]


def test_a_group_without_events_stays_at_one(ax):
    plotting.plot_kaplan_meier(Surv.from_arrays([False, False], [1, 2]), ax=ax)
    assert set(ax.lines[0].get_ydata()) == set(band(ax, 2)) == {1}


def test_bad_input_is_refused(result, ax):
    three = compare({"a": GaussianNB()}, np.arange(30.0)[:, None], np.arange(30) % 3, n_repeats=1)
    survival = Surv.from_arrays([True, False], [1, 2])
    for plot, arguments, options, message in [
        (plotting.plot_roc, [three], {}, "needs two classes"),
        (plotting.plot_roc, [result], {"models": ["lost"]}, "No score for lost"),
        (plotting.plot_roc, [{"a": [1, 2]}], {}, "either"),
        (plotting.plot_roc, [{"a": [1, 2]}, [1, 1]], {}, "two classes"),
        (plotting.plot_roc, [{"a": [1, np.nan]}, [0, 1]], {}, "gaps"),
        (plotting.plot_calibration, [{"a": [1, 2]}, [0, 1]], {}, "Give probabilities"),
        (plotting.plot_score_grid, [three], {}, "No model is named"),
        (plotting.plot_selection_frequency, [three], {}, "No model selected"),
        (plotting.plot_kaplan_meier, [survival, ["a", None]], {}, "empty for 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(*arguments, ax=ax, **options)
