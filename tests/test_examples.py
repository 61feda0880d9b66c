"""Each example runs, finds what was planted in its data, and writes its figures."""

import runpy
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments, figures=0):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        pyplot.close("all")
        found = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert len(list(tmp_path.glob(f"figures/{name}/*.png"))) == figures
        return found

    return run


def test_every_example_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("[!_]*.py"))


def test_quickstart(run, tmp_path, capsys):
    scores = run("quickstart")["result"].scores["mean"]
    assert scores["radiomics"] > max(0.75, scores["volume"])
    assert capsys.readouterr().out.endswith(f"Open {tmp_path / 'report.html'}\n")
    assert "resample__spacing" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_sarcoma_pet(run, data, capsys):
    found = run("sarcoma_pet")
    assert len(found["y"]) == 51
    assert found["images"].mean() > 0.6
    assert f"volume alone                {found['volume'].mean():.2f}" in capsys.readouterr().out


def test_quantlets(run):
    result = run("quantlets", figures=4)["result"]
    assert result.best["model"] == "quantlets"
    assert result.best["ci_low"] > 0.8


def test_ellipsoid(run):
    found = run("ellipsoid", figures=3)
    assert {"h0", "h1"} & set(found["chosen"])
    assert found["result"].best["mean"] > found["result"].scores["mean"]["volume"]


def test_triangulation(run):
    adaptive = run("triangulation", figures=2)["scores"].loc["adaptive"]
    assert adaptive["of the true region"] == 1
    assert adaptive["of the rest"] < 0.05
    assert adaptive["concordance"] > 0.78


def test_dce(run):
    found = run("dce", figures=2)
    assert min(found["accuracy"].values()) > 0.9
    assert found["overlap"].mean().min() > 0.7


def test_delta(run):
    found = run("delta", figures=2)
    assert len(found["result"].scores) == 21
    assert found["result"].scores["mean"].min() > found["alone"]["pre"] + 0.1
