import dataclasses
import errno
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from mono_jax import InputError, open_run
from mono_jax.data.regimes import regimes
from mono_jax.data.shifts import Scale
from mono_jax.data.synthetic import Synthetic
from mono_jax.errors import RunError
from mono_jax.launcher import launch
from mono_jax.models import checkpoint
from mono_jax.models.bayes import Bayes
from mono_jax.models.features import Features
from mono_jax.models.gbm import Gbm
from mono_jax.models.neural import Neural
from mono_jax.models.trainer import Training
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Report
from mono_jax.runs import runner
from mono_jax.runs.executors import local_pools
from mono_jax.runs.measures import Predict
from mono_jax.runs.specs import Cell, Fit, Trial
from mono_jax.runs.store import Store
from mono_jax.settings import load_config

DATA = Synthetic(regimes()["C"], 300, 200, 200)
GBM = Gbm(Features("aggregate", raw=True), max_rounds=5)
RNN = Neural(exposure_rnn("tiny"), Features(raw=True), Training(0.1, 64, 60, 3))


def trials(model=GBM, seeds=(1, 2, 3), shift=None):
    cell, measures = Cell("C", "", "arm"), {"predictions": Predict(shift)}
    return [Trial(cell, seed, Fit(DATA, model, seed), measures) for seed in seeds]


def report(run, config):
    ledger = Ledger(run, "test")
    ledger.metric("1", Cell("C", "", "arm"))
    return Report("<b>title</b>", ledger.frame(), ["<script>text</script>"])


def run(folder, wanted, **options):
    experiment = SimpleNamespace(trials=lambda config: wanted, report=report)
    config = load_config("e10:smoke")[1]
    return launch(config, folder / "run", experiment=experiment, workers=0, **options)


@pytest.fixture
def fitted(monkeypatch):
    """Logs the seed of every GBM fit. Seeds in `.failing` raise, and those in `.bad` diverge."""
    log, fit = SimpleNamespace(seeds=[], failing=set(), bad=set()), Gbm.fit

    def spy(self, splits, seed):
        log.seeds.append(seed)
        if seed in log.failing:
            raise ZeroDivisionError("planted")
        model = fit(self, splits, seed)
        summary = dataclasses.replace(model.summary, diverged=seed in log.bad)
        return dataclasses.replace(model, summary=summary)

    monkeypatch.setattr(Gbm, "fit", spy)
    return log


def test_no_fit_is_repeated_for_another_cell_run_or_measure(tmp_path, fitted):
    twice = [*trials(), *(each._replace(cell=Cell("C", "again", "arm")) for each in trials())]
    run(tmp_path, twice)
    run(tmp_path, trials(seeds=(2, 4)))
    shifted = run(tmp_path, trials(shift=Scale(2.0))).fit("arm", seed=1)
    assert sorted(fitted.seeds) == [1, 2, 3, 4]
    doubled = Scale(2.0)(shifted.splits.test, None)
    np.testing.assert_array_equal(shifted.predictions.logits, shifted.model.logits(doubled))


def test_fit_that_raises_costs_only_itself(tmp_path, fitted):
    fitted.failing = {2}
    with pytest.raises(RunError, match=r"(?s)1 of 3 fits.*ZeroDivisionError: planted"):
        run(tmp_path, trials())
    fitted.failing, fitted.seeds = set(), []
    assert len(run(tmp_path, trials()).trials) == 3
    assert fitted.seeds == [2]


def test_diverged_seed_is_reported_and_left_out(tmp_path, fitted):
    expected = run(tmp_path / "sound", trials(seeds=(1, 3))).results
    fitted.bad = {2}
    done = run(tmp_path, trials())
    assert select(done.results, metric="auc")["mean"].item() == expected["mean"].item()
    assert select(done.results, metric="failed_seeds")["mean"].item() == 1
    assert "diverged" in (done.folder / "report.html").read_text()
    with pytest.raises(InputError, match="diverged"):
        _ = done.fit("arm", seed=2).predictions


def test_full_disk_leaves_no_half_written_fit_and_the_earlier_report_whole(tmp_path, monkeypatch):
    earlier = run(tmp_path, trials(seeds=(1,))).results

    def full(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("mono_jax.runs.store.write_versioned", full)
        with pytest.raises(RunError, match=r"is full.*run again"):
            run(tmp_path, trials())
    assert open_run(tmp_path / "run").results.equals(earlier)
    assert run(tmp_path, trials()).results.equals(run(tmp_path / "fresh", trials()).results)


def test_disk_that_fills_under_orbax_gets_the_same_advice(tmp_path, monkeypatch):
    resource, save = pytest.importorskip("resource"), checkpoint.save

    def cramped(path, params):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            save(path, {"large": np.random.default_rng(0).random(10_000)})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(checkpoint, "save", cramped)
    with pytest.raises(RunError, match="is full"):
        run(tmp_path, trials(RNN, (1,)))


def test_fit_that_raises_spares_its_vmapped_group(tmp_path, monkeypatch):
    load = Synthetic.load
    monkeypatch.setattr(Synthetic, "load", lambda self, seed: load(self, seed + 0 // (seed - 2)))
    with pytest.raises(RunError, match="1 of 3 fits"):
        run(tmp_path, trials(RNN), width=3)
    assert len(list(tmp_path.glob("store/*/fit.json"))) == 2


def test_interrupted_network_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    expected = run(tmp_path / "whole", trials(RNN, (1,))).fit("arm")
    store, put = Store(tmp_path), Store.put_paused

    def interrupt(self, key, state):
        put(self, key, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, store.locked(), local_pools(0) as pools:
        patch.setattr(Store, "put_paused", interrupt)
        [entry], tasks = runner.plan(trials(RNN, (1,)), store)
        with pytest.raises(KeyboardInterrupt):
            runner.execute(tasks, store, pools, seconds=0)
    assert runner._resumed(tasks[0], store).state == store.paused(entry.fit) != None  # noqa: E711
    resumed = run(tmp_path, trials(RNN, (1,))).fit("arm")
    np.testing.assert_array_equal(resumed.predictions.logits, expected.predictions.logits)
    assert store.paused(entry.fit) is None


def test_vmapped_group_sheds_finished_seeds_and_gives_the_same_fits(tmp_path, monkeypatch):
    singly, widths, work = run(tmp_path / "singly", trials(RNN)), [], runner.work

    def spy(tasks, seconds):
        widths.append(len(tasks))
        return work(tasks, 0)

    monkeypatch.setattr(runner, "work", spy)
    grouped = run(tmp_path, trials(RNN), width=3)
    epochs = [trial.summary.epochs for trial in singly.trials]
    assert widths == [sum(each > done for each in epochs) for done in range(max(epochs))]
    for one, other in zip(singly.trials, grouped.trials, strict=True):
        np.testing.assert_allclose(one.predictions.logits, other.predictions.logits, atol=0.02)


def test_second_launch_on_a_busy_workdir_is_refused(tmp_path):
    with Store(tmp_path).locked(), pytest.raises(InputError, match="another run is using"):
        run(tmp_path, trials())


def test_damaged_checkpoint_of_an_unfinished_fit_is_set_aside(tmp_path):
    with (store := Store(tmp_path)).locked():
        [entry], _ = runner.plan(trials(RNN, (1,)), store)
        store.put_paused(entry.fit, bytes(range(256)))
    [path] = store.folder.glob("*.paused")
    path.write_bytes(path.read_bytes()[:-9])
    assert run(tmp_path, trials(RNN, (1,))).results.equals(
        run(tmp_path / "fresh", trials(RNN, (1,))).results
    )


@pytest.mark.parametrize("model", [GBM, RNN], ids=["gbm", "rnn"])
@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: x[:99] + x[:98:-1]])
def test_damaged_fit_is_named_and_remade_once_deleted(model, damage, tmp_path):
    done = run(tmp_path, trials(model, (1, 2)))
    expected, folder = done.results, done.trials[0].stored.folder
    for path in folder.rglob("*"):
        if path.is_file() and path.suffix != ".json":
            path.write_bytes(damage(path.read_bytes()))
    for part in ("model", "predictions"):
        with pytest.raises(InputError, match=f"delete {folder} and run again"):
            getattr(open_run(done.folder).trials[0], part)
    shutil.rmtree(folder)
    assert run(tmp_path, trials(model, (1, 2))).results.equals(expected)


def test_damaged_or_newer_files_are_named(tmp_path):
    done = run(tmp_path, trials(Bayes(DATA.regime), (1,)))
    header = done.trials[0].stored.folder / "fit.json"
    for text, message in (("{", "delete .* and run again"), ('{"format": 99}', "newer mono-jax")):
        header.write_text(text)
        with pytest.raises(InputError, match=message):
            _ = open_run(done.folder).trials[0].summary
    with pytest.raises(InputError, match="no finished run"):
        open_run(tmp_path)


def test_text_stays_text_on_the_page(tmp_path):
    page = (run(tmp_path, trials(seeds=(1,))).folder / "report.html").read_text()
    assert "&lt;script&gt;text" in page
    assert "<script>" not in page
    assert "<b>" not in page


def test_new_report_removes_stale_figures_and_spares_the_users_files(tmp_path):
    store, folder = Store(tmp_path), tmp_path / "run"
    for names in (["figure6.png", "report.html"], ["report.html"]):
        with store.locked(), store.replacing(folder) as staged:
            for name in names:
                (staged / name).touch()
        (folder / "mine.png").touch()
    assert {path.name for path in folder.glob("[a-z]*")} == {"mine.png", "report.html"}
