import numpy as np
import pandas as pd
import pytest

from mono_jax import open_run
from mono_jax.audit.battery import audit
from mono_jax.data.regimes import regimes
from mono_jax.data.synthetic import Synthetic
from mono_jax.evaluation.metrics import Predictions, auc
from mono_jax.experiments.e12_teachers import Teacher
from mono_jax.models.descent import Descent
from mono_jax.models.features import Features
from mono_jax.models.neural import Neural
from mono_jax.models.trainer import Training
from mono_jax.nn import MonoStack
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.report.ledger import select
from mono_jax.runs.trainability import Trainability


def figures(model, teacher):
    splits = Teacher(teacher).load(0)
    return Trainability()(model.fit(splits, 0), splits, 0)


def test_default_block_trains_at_depth_and_its_branches_do_the_work():
    model = Descent(MonoStack(depth=32))
    assert figures(model, "softplus_sum")["test_mse"] < 0.004
    found = figures(model, "product")
    assert found["test_mse_without_branches"] > 2 * found["test_mse"]


def test_mononets_block_reaches_its_published_loss_with_dead_branches():
    found = figures(Descent(MonoStack(depth=4, mode="absolute"), double=True), "softplus_sum")
    assert 0.06 < found["train_mse"] < 0.13
    assert found["branch_gate_max"] < 1e-20
    assert found["test_mse_without_branches"] == pytest.approx(found["test_mse"])


def test_stack_serves_as_every_part_of_the_exposure_rnn():
    stack, splits = MonoStack(width=8, depth=2), Synthetic(regimes()["C"], 1000, 300, 1000).load(0)
    network = exposure_rnn(g1=stack, g2=stack, head=stack)
    fitted = Neural(network, Features(), Training(0.01, max_epochs=30)).fit(splits, 0)
    assert auc(Predictions(fitted.logits(splits.test), splits.test.labels)) > 0.82
    assert not any(each.violations for each in audit(fitted, splits.test, ["random", "p3"]))


def test_tables_are_read_compared_and_stored(tmp_path, run_config):
    rng, names = np.random.default_rng(0), ["Displacement", "Horsepower", "Weight", "Year"]
    for part in ("train", "test"):
        frame = pd.DataFrame(rng.normal(size=(200, 4)), columns=names)
        frame.eval("ground_truth = 20 - Weight + Year").to_csv(
            tmp_path / f"auto-{part}.csv", index=False
        )
    settings = f"--config.tables.path={tmp_path}", "--config.tables.names=auto"
    run = open_run(run_config("e12:smoke", *settings, "--config.regimes=auto").folder)
    for arm in ("residual_net", "monotone_gbm"):
        errors = []
        for trial in run.fits(arm):
            logits, test = trial.predictions.logits, trial.splits.test
            np.testing.assert_array_equal(trial.model.logits(test), logits)
            errors.append(np.mean((logits - test.labels) ** 2))
        row = select(run.results, model=arm, metric="mse").iloc[0]
        assert row["ci_low"] < row["mean"] == pytest.approx(np.mean(errors))
        assert row["mean"] < min(row["ci_high"], 3)
