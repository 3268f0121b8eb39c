"""Turns a run's records into the rows of `results.csv`."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mono_jax.evaluation import bootstrap
from mono_jax.evaluation.bootstrap import Interval
from mono_jax.evaluation.metrics import METRICS
from mono_jax.evaluation.verdicts import Contrast
from mono_jax.runs.run import FIGURES, IDS, Run, StoredTrial
from mono_jax.runs.specs import Cell

Scores: TypeAlias = dict[int, Any]
"""A value for each replicate."""

_NO_INTERVAL = Interval(np.nan, np.nan)


class Ledger:
    """Collects one experiment's rows.

    A run may have been narrowed, so a cell that it lacks adds no row and raises nothing. A diverged
    fit is left out of every figure, and counted in a `failed_seeds` row for its cell.

    Attributes:
        cells: The sound trials of each cell. An experiment may add cells of its own making.
    """

    def __init__(self, run: Run, experiment: str) -> None:
        self.experiment = experiment
        self.cells: dict[Cell, list[StoredTrial]] = {}
        self._rows: dict[tuple[str, ...], tuple[float, ...]] = {}
        self._metric = functools.cache(lambda trial, name: METRICS[name](trial.predictions))
        self._resampled = functools.cache(
            lambda trial: bootstrap.resample(trial.predictions, trial.replicate)
        )
        failed: dict[Cell, int] = defaultdict(int)
        for trial in run.trials:
            if trial.summary.diverged:
                failed[trial.cell] += 1
            else:
                self.cells.setdefault(trial.cell, []).append(trial)
        for cell, count in failed.items():
            self.add("text", cell, "failed_seeds", [count])

    def scores(self, cell: Cell, metric: str | Callable[[StoredTrial], Any] = "auc") -> Scores:
        """A metric, by its name in `METRICS` or as a function, for each of a cell's replicates."""
        found = defaultdict(list)
        for trial in self.cells.get(cell, ()):
            value = self._metric(trial, metric) if isinstance(metric, str) else metric(trial)
            found[trial.replicate].append(value)
        return {replicate: np.mean(values, axis=0) for replicate, values in found.items()}

    def resampled(self, cell: Cell) -> Scores:
        """The AUC on each bootstrap resample, for each of a cell's replicates."""
        return self.scores(cell, self._resampled)

    def add(
        self,
        table: str,
        cell: Cell,
        metric: str,
        values: Iterable[float | np.ndarray],
        interval: Interval = _NO_INTERVAL,
    ) -> None:
        """Adds the mean of `values`, with their standard deviation if there are several."""
        if len(sample := np.fromiter(values, float)):
            spread = sample.std(ddof=1) if len(sample) > 1 else np.nan
            self._rows[self.experiment, table, *cell, metric] = sample.mean(), spread, *interval

    def metric(self, table: str, cell: Cell, metric: str = "auc") -> None:
        """Adds a metric of the predictions."""
        self.add(table, cell, metric, self.scores(cell, metric).values())

    def delta(self, table: str, cell: Cell, other: str | Cell, metric: str = "auc") -> np.ndarray:
        """Adds and returns the paired differences: `cell` minus another arm, or another cell."""
        rival, label = _rival(cell, other)
        deltas = paired(self.scores(cell, metric), self.scores(rival, metric))
        self.add(table, label, f"delta_{metric}", deltas)
        return deltas

    def contrast(self, table: str, cell: Cell, other: str | Cell) -> Contrast | None:
        """`delta` for AUC, with its bootstrap interval."""
        if not len(deltas := self.delta(table, cell, other)):
            return None
        rival, label = _rival(cell, other)
        interval = bootstrap.interval(paired(self.resampled(cell), self.resampled(rival)))
        self.add(table, label, "delta_auc", deltas, interval)
        return Contrast(deltas, interval)

    def audits(self, table: str, label: Cell, cells: Sequence[Cell]) -> None:
        """Adds the violations and the pairs tried in `cells`. A shared audit counts once."""
        audited = {
            (trial.stored, trial.measures["audit"]): trial
            for cell in cells
            for trial in self.cells.get(cell, ())
            if "audit" in trial.measures
        }
        if findings := [each for trial in audited.values() for each in trial.findings]:
            self.add(table, label, "violations", [sum(each.violations for each in findings)])
            self.add(table, label, "test_pairs", [sum(each.pairs for each in findings)])

    def frame(self) -> pd.DataFrame:
        """The rows so far."""
        rows = [(*ids, *figures) for ids, figures in self._rows.items()]
        return pd.DataFrame(rows, columns=IDS + FIGURES)


def paired(first: Scores, second: Scores) -> np.ndarray:
    """The differences, over the replicates that both have."""
    return np.array([first[each] - second[each] for each in first if each in second])


def select(results: pd.DataFrame, **wanted: str | Sequence[str]) -> pd.DataFrame:
    """The rows whose ids equal, or are among, those given."""
    for column, value in wanted.items():
        results = results[results[column].isin([value] if isinstance(value, str) else value)]
    return results


def _rival(cell: Cell, other: str | Cell) -> tuple[Cell, Cell]:
    rival = cell._replace(arm=other) if isinstance(other, str) else other
    return rival, cell._replace(arm=f"{cell.arm}-{rival.arm}")
