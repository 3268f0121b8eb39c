"""Runs docs/tutorial.md from top to bottom, and checks what it says will happen."""

import contextlib
import html
import io
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mono_jax
from mono_jax.cli import main
from mono_jax.report.ledger import select

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
CONFIG = Path("accounts.toml")


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which it ran, and what it printed."""
    folder, names, printed = tmp_path_factory.mktemp("tutorial"), {}, io.StringIO()
    blocks = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    with contextlib.chdir(folder), contextlib.redirect_stdout(printed):
        for kind, text in blocks:
            if kind == "python":
                exec(text, names)
            elif kind == "toml":
                assert tomllib.loads(text).items() <= tomllib.loads(CONFIG.read_text()).items()
            elif kind == "diff":
                old, new = (line[1:] for line in text.splitlines())
                assert old in CONFIG.read_text()
                CONFIG.write_text(CONFIG.read_text().replace(old, new))
            else:
                for _, *arguments in map(shlex.split, text.splitlines()):
                    assert main(arguments + ["--workers=0"] * (arguments[0] == "compare")) == 0
    return folder, printed.getvalue()


def test_the_examples_of_the_page_on_tables_run(tmp_path):
    page, names = TUTORIAL.with_name("tables.md").read_text(encoding="utf-8"), {}
    with contextlib.chdir(tmp_path):
        for text in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(text, names)
    np.testing.assert_array_equal(
        names["histories"].values[:, :, 0], [[0, np.nan, 2], [np.nan, 0, 1]]
    )


def test_the_drift_that_was_planted_is_reported(tutorial):
    folder, printed = tutorial
    alerts = pl.read_csv(folder / "drift.csv").drop_nulls("alert")
    assert set(alerts["input"]) - {"(log-odds)"} == {"utilisation"}
    assert "utilisation: " in printed


def test_the_report_describes_the_model_that_fit_saves(tutorial):
    folder, _ = tutorial
    final = mono_jax.open_run(folder / "runs/accounts-compare").fit("scorer", None, "all entities")
    saved = mono_jax.load(folder / "model.json")
    histories = saved.histories(pl.read_csv(folder / "new.csv"))
    np.testing.assert_array_equal(final.model.logits(histories), saved.decision_function(histories))


def test_the_report_is_whole_and_offline(tutorial):
    page = html.unescape((tutorial[0] / "runs/accounts-compare/report.html").read_text("utf-8"))
    sections = ["Discrimination", "Calibration", "Segments", "Stress and missingness"]
    assert re.findall("<h2>(.*)</h2>", page) == [*sections, "The model", "The guarantee", "Method"]
    assert "region: north" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3


def test_only_the_unconstrained_model_ever_falls(tutorial):
    results = mono_jax.open_run(tutorial[0] / "runs/accounts-compare").results
    assert select(results, table="quality", metric="auc")["mean"].between(0.7, 0.9).sum() == 5
    for metric in ("violations", "share_fallen"):
        rows = select(results, metric=metric)
        assert rows["model"].nunique() == 5
        assert set(rows["model"][rows["mean"] > 0]) == {"unconstrained_gbm"}
