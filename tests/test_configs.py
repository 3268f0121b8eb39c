"""Every bundled config, end to end. One file, so that one process compiles each network once."""

import re
from pathlib import Path

import jax
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mono_jax import InputError, open_run
from mono_jax.experiments.published import beside_paper
from mono_jax.models.inspection import channels
from mono_jax.report.ledger import select
from mono_jax.runs.run import IDS, read_results

ROOT = Path(__file__).parents[1]
PAPER = read_results(ROOT / "experiments" / "paper-figures.csv")
CONFIGS = sorted({path.stem for path in ROOT.glob("configs/[a-z]*.py")} - {"taiwan"})


@pytest.mark.parametrize("name", CONFIGS)
def test_smoke_writes_sound_results_and_an_offline_report(name, run_config):
    run = run_config(f"{name}:smoke")
    assert list(run.results) == list(PAPER)
    assert len(run.results) > 0
    assert not run.results.duplicated(IDS).any()
    assert np.isfinite(run.results["mean"]).all()
    page = (run.folder / "report.html").read_text()
    assert "<table" in page
    assert not re.search(r"(src|href)=\"(?!data:|#)", page)


def test_e10_fills_the_papers_tables_under_its_ids(run_config):
    run = run_config("e10:smoke")
    wanted = select(PAPER, experiment="E10", table=["16", "17", "18"])
    assert len(wanted.merge(run.results, on=IDS)) == len(wanted)
    assert len(select(beside_paper(run.results), table="19").dropna(subset="paper_mean")) == 54
    assert select(run.results, metric="violations")["mean"].eq(0).all()
    names = {path.stem for path in run.folder.iterdir()}
    assert names >= {"table16", "table17", "table18", "table19", "figure6", "figure7", "figure8"}


def test_e10_rows_are_the_stored_predictions_figures(run_config):
    run = open_run(run_config("e10:smoke").folder)

    def aucs(arm):
        scored = [trial.predictions for trial in run.fits(arm, "A", "")]
        return np.array([roc_auc_score(each.labels, each.logits) for each in scored])

    deltas = aucs("exposure_rnn") - aucs("practice_gbm")
    row = select(run.results, table="18", regime="A", model="exposure_rnn-practice_gbm").iloc[0]
    assert (row["mean"], row["std"]) == pytest.approx((deltas.mean(), deltas.std(ddof=1)))
    assert row["ci_low"] < row["mean"] < row["ci_high"]


def test_e10_tunes_on_validation_rows(run_config):
    run, picked = run_config("e10:smoke"), []
    for seed in run.config["seeds"]:
        trials = run.fits("practice_gbm", "C", seed=seed)
        scores = {}
        for trial in (each for each in trials if each.cell.condition.startswith("leaves=")):
            _, validation, test = trial.splits
            score = roc_auc_score(validation.labels, trial.model.logits(validation))
            scores[score] = roc_auc_score(test.labels, trial.model.logits(test))
        picked.append(scores[max(scores)])
    row = select(run.results, regime="C", condition="tuned=true", model="practice_gbm")
    assert row["mean"].item() == pytest.approx(np.mean(picked))


def test_e6_control_scores_are_linear_in_the_states_and_the_papers_are_not(run_config):
    run = run_config("e6:smoke")

    def residual(condition):
        trial = run.fit("exposure_rnn", "A", condition, seed=42)
        x = trial.splits.test.values[:, :, 0]
        states = [each.states(x)[:, -1] for each in channels(trial.model)]
        design = np.column_stack([np.ones(len(x)), *states])
        return np.linalg.lstsq(design, trial.predictions.logits)[1].item()

    assert residual("activation=tanh;head=linear") < 1e-8 < residual("activation=tanh")
    trials = run.fits("exposure_rnn", "A", "activation=tanh;head=linear")
    decays = [expit(trial.params["channel_0"]["decay"]) for trial in trials]
    row = select(run.results, condition="activation=tanh;head=linear", metric="learned_decay")
    assert row["mean"].item() == pytest.approx(np.mean(decays))


def test_every_kind_of_stored_fit_reproduces_its_predictions(run_config):
    run = open_run(run_config("e10:smoke").folder)
    for arm in {trial.cell.arm for trial in run.trials}:
        trial = run.fits(arm)[0]
        np.testing.assert_array_equal(
            trial.model.logits(trial.splits.test), trial.predictions.logits
        )
    assert sum(leaf.size for leaf in jax.tree.leaves(run.fit("exposure_rnn", "C").params)) == 548


@pytest.mark.parametrize(
    ("regimes", "arms"), [("A,C", "exposure_rnn,practice_gbm"), ("K", "m9f"), ("D", "steelman_mlp")]
)
def test_narrowed_run_holds_only_what_was_asked_and_decides_nothing_on_it(
    regimes, arms, run_config
):
    narrow = f"--config.regimes={regimes}", f"--config.arms={arms}", "--config.seeds=(43,)"
    run = run_config("e10:smoke", *narrow)
    assert {trial.cell.regime for trial in run.trials} == set(regimes.split(","))
    assert {trial.cell.arm for trial in run.trials} == {*arms.split(","), "bayes"}
    assert {trial.replicate for trial in run.trials} == {43}
    assert "C8: supported" not in (run.folder / "report.html").read_text()


def test_ladder_runs_on_a_file_and_notices_when_the_file_changes(tmp_path, run_config):
    rng = np.random.default_rng(0)
    names = [f"{name}_{month}" for name in ("status", "util", "paid") for month in range(1, 7)]
    frame = pd.DataFrame(rng.normal(size=(600, 19)), columns=[*names, "LIMIT_BAL"])
    risky = frame["status_6"] - frame["paid_6"] > 0
    frame = frame.assign(id=range(600), default=risky.astype(int), fold=np.arange(600) % 2)
    frame.to_csv(path := tmp_path / "accounts.csv", index=False)

    run = run_config("taiwan:smoke", f"--config.data.path={path}", "--config.arms=practice_gbm")
    assert select(run.results, metric="auc")["mean"].item() > 0.85
    trial = open_run(run.folder).fit("practice_gbm", seed=1)
    assert {int(each) % 2 for each in trial.splits.test.ids} == {1}
    assert {int(each) % 2 for split in trial.splits[:2] for each in split.ids} == {0}

    path = path.rename(tmp_path / "moved.csv")
    run_config("taiwan:smoke", f"--config.data.path={path}", "--config.arms=practice_gbm")
    assert len(open_run(run.folder).fit("practice_gbm").splits.test) == 300

    frame[1:].to_csv(path, index=False)
    with pytest.raises(InputError, match="has changed"):
        _ = open_run(run.folder).fit("practice_gbm").splits


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_on_a_stored_run_and_retrains_none_of_it(path, run_config, monkeypatch):
    run = run_config("e10:smoke")
    stored = {each: each.stat().st_mtime_ns for each in run.folder.parent.glob("store/*/fit.json")}
    monkeypatch.setenv("MONO_JAX_RUN", str(run.folder))
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=path.parent)
    assert sum(len(cell.get("outputs", ())) for cell in notebook.cells) >= 2
    assert stored == {each: each.stat().st_mtime_ns for each in stored}
