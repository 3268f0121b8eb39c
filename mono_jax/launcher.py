"""Config → experiment → trials → runner → store → the experiment's report.

An experiment is any module with `trials(config)` and `report(run, config)`.
"""

import dataclasses
import importlib
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from mono_jax.errors import InputError, require_known
from mono_jax.models.bayes import Bayes
from mono_jax.report.page import Report
from mono_jax.runs import runner
from mono_jax.runs.cluster import cluster_pools
from mono_jax.runs.executors import local_pools
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Trial
from mono_jax.runs.store import Store

MAX_SEED = 2**32 - 1


def launch(
    config: ConfigDict,
    folder: str | Path,
    *,
    experiment: Any = None,
    workers: int | None = None,
    width: int | None = None,
    cluster: str | None = None,
) -> Run:
    """Runs an experiment, or what is left of it, and writes its report.

    Args:
        folder: Where the report goes. Its parent is the workdir, which holds the shared store.
        experiment: By default, the module that `config.experiment` names.
        workers, width: See `local_pools`.
        cluster: The address of a dask scheduler, to use in place of local workers.
    """
    folder = Path(folder).resolve()
    experiment = experiment or _find(config.experiment)
    _check_seeds(config.seeds)
    trials = _narrow(list(experiment.trials(config)), config)
    store = Store(folder.parent)
    if folder == store.folder or folder.is_file():
        raise InputError(f"cannot write a run to {folder}; choose another name or workdir")
    with store.locked():
        entries, tasks = runner.plan(trials, store)
        fits = len({entry.fit for entry in entries})
        print(f"{folder.name}: {fits:,} fits, {fits - len(tasks):,} already done", file=sys.stderr)
        if tasks:
            opened = cluster_pools(cluster, width) if cluster else local_pools(workers, width)
            with opened as pools:
                runner.execute(tasks, store, pools)
        run = Run(folder, json.loads(config.to_json_best_effort()), entries)
        report = _with_failures(experiment.report(run, config), run)
        with store.replacing(folder) as staged:
            report.write(staged)
            run.save(staged)
    return run


def _find(name: str) -> Any:
    """A bundled experiment, or else any importable module."""
    for module in (f"mono_jax.experiments.{name}", name):
        try:
            found = importlib.util.find_spec(module) and importlib.import_module(module)
            if hasattr(found, "trials") and hasattr(found, "report"):
                return found
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
    raise InputError(f"unknown experiment {name!r}")


def _check_seeds(seeds: Sequence[Any]) -> None:
    if not seeds:
        raise InputError("config.seeds is empty; give at least one seed")
    for seed in seeds:
        if type(seed) is not int or not 0 <= seed <= MAX_SEED:
            raise InputError(f"a seed is a whole number from 0 to {MAX_SEED}, not {seed!r}")
    if len(set(seeds)) < len(seeds):
        raise InputError(f"config.seeds repeats a seed, which would count twice: {seeds}")


def _narrow(trials: list[Trial], config: ConfigDict) -> list[Trial]:
    """Keeps `config.regimes` and `config.arms`, and the ceiling of whatever remains."""
    kept = trials
    for kind in ("regime", "arm"):
        if (wanted := config.get(f"{kind}s")) is not None:
            known = dict.fromkeys(getattr(trial.cell, kind) for trial in trials)
            require_known(kind, wanted, known)
            kept = [trial for trial in kept if getattr(trial.cell, kind) in wanted]
    if not kept:
        raise InputError("this config leaves nothing to run; widen config.regimes or config.arms")
    places, cells = {trial.cell[:2] for trial in kept}, {trial.cell for trial in kept}
    return [
        trial
        for trial in trials
        if trial.cell in cells or (isinstance(trial.fit.model, Bayes) and trial.cell[:2] in places)
    ]


def _with_failures(report: Report, run: Run) -> Report:
    failed = {trial.stored: trial for trial in reversed(run.trials) if trial.summary.diverged}
    if not failed:
        return report
    names = "; ".join(
        " ".join(filter(None, (*trial.cell, f"({trial.replicate})"))) for trial in failed.values()
    )
    notice = f"Failed: {len(failed)} fits diverged, and are left out of every figure: {names}."
    print(notice, file=sys.stderr)
    return dataclasses.replace(report, blocks=[notice, *report.blocks])
