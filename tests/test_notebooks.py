"""Each notebook, run as plain Python and under stand-ins for Databricks' `dbutils` and `display`."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import pytest

from swayrec.simulate.tv import Panel

pytestmark = [pytest.mark.deployment, pytest.mark.filterwarnings("ignore:FigureCanvasAgg")]
NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.fixture
def run(spark, monkeypatch):
    plt.switch_backend("agg")

    def run_notebook(name, *arguments, **names):
        assert (NOTEBOOKS / name).read_text().startswith("# Databricks notebook source\n")
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(NOTEBOOKS / name), names)

    return run_notebook


def test_quick_start_on_tables_of_ones_own(spark, run, capsys):
    spark.createDataFrame(Panel(users=40, days=7, channels=4).logs()[0]).createOrReplaceTempView("own_plays")
    run("quick_start.py", "choices=own_plays", "members=3,4", "schema=own")
    assert spark.table("own.recommendations").count() == 10
    assert "It is a popular choice." in capsys.readouterr().out  # with no attributes, that weighs most here


def test_quick_start_as_it_comes(run, capsys):
    run("quick_start.py")
    assert "It matches the group's taste" in capsys.readouterr().out


def test_who_sways_whom(run):
    say = run("who_sways_whom.py")["say"]
    assert say.shape[0] >= 3
    assert say.sum(axis=1).tolist() == pytest.approx([1] * len(say))
    assert len(plt.get_fignums()) == 2


def test_compare_methods(run, capsys):
    assert "<svg" in run("compare_methods.py")["evaluation"]._repr_html_()
    assert "Recall@1" in capsys.readouterr().out


def test_places_in_context_with_widgets(run):
    values, shown = {"page": "2", "day": "unknown"}, []

    def define(name, default, choices=None):
        assert choices is None or default in choices
        values.setdefault(name, default)

    dbutils = SimpleNamespace(widgets=SimpleNamespace(text=define, dropdown=define, get=values.get))
    run("places_in_context.py", dbutils=dbutils, display=shown.append)
    assert shown[0]["rank"].tolist() == [7, 8, 9, 10, 11, 12]
    assert shown[0]["why"].str.startswith("★ It").any()
    assert not shown[0]["why"].str.contains("weekend|working day").any()
