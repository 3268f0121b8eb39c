"""A stored run, as reports and notebooks read it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mono_jax.audit.findings import Finding, from_arrays
from mono_jax.data.histories import Splits
from mono_jax.errors import InputError, require_known
from mono_jax.evaluation.metrics import Predictions
from mono_jax.models.base import Fitted, Summary
from mono_jax.runs.runner import Entry
from mono_jax.runs.specs import Cell, Fit, Record
from mono_jax.runs.store import Store, StoredFit, read_versioned, write_versioned

IDS = ["experiment", "table", "regime", "condition", "model", "metric"]
FIGURES = ["mean", "std", "ci_low", "ci_high"]


@dataclass(frozen=True, eq=False)
class StoredTrial:
    """A fit, in its place in a run."""

    cell: Cell
    replicate: int
    stored: StoredFit
    measures: Mapping[str, str]

    @property
    def spec(self) -> Fit:
        """The resolved data, model and seed."""
        return self.stored.spec

    @property
    def summary(self) -> Summary:
        return self.stored.summary

    @property
    def model(self) -> Fitted:
        """The trained model. `model.logits(histories)` scores with it."""
        return self.stored.model

    @property
    def params(self) -> Any:
        """A network's Flax parameters."""
        return self.model.params  # type: ignore[attr-defined]

    @property
    def splits(self) -> Splits:
        """The data, made or read again, before any shift."""
        return self.spec.data.load(self.spec.seed)

    @property
    def predictions(self) -> Predictions:
        """The stored log-odds and labels of the test rows."""
        return Predictions(**self.record("predictions"))

    @property
    def findings(self) -> list[Finding]:
        """The stored audit, if the trial had one."""
        return from_arrays(self.record("audit")) if "audit" in self.measures else []

    def record(self, measure: str) -> Record:
        """The arrays of any measure, by the name that the experiment gave it."""
        require_known("measure", [measure], self.measures)
        if self.summary.diverged:
            raise InputError(f"{self.cell.arm} diverged on {self.cell.regime}, so was not measured")
        return self.stored.record(self.measures[measure])


class Run:
    """The trials of one launch, and the results that were made from them."""

    def __init__(self, folder: Path, config: dict[str, Any], entries: Sequence[Entry]) -> None:
        self.folder, self.config, self._entries = folder, config, entries
        store = Store(folder.parent)
        fits = {entry.fit: StoredFit(store.folder / entry.fit) for entry in entries}
        self.trials = [StoredTrial(e.cell, e.replicate, fits[e.fit], e.measures) for e in entries]

    @functools.cached_property
    def results(self) -> pd.DataFrame:
        """`results.csv`."""
        return read_results(self.folder / "results.csv")

    def fits(
        self,
        arm: str | None = None,
        regime: str | None = None,
        condition: str | None = None,
        seed: int | None = None,
    ) -> list[StoredTrial]:
        """The trials that match every argument given. For a table, `seed` picks the fold."""
        wanted = regime, condition, arm, seed
        return [
            trial
            for trial in self.trials
            if all(
                w in (None, v) for w, v in zip(wanted, (*trial.cell, trial.replicate), strict=True)
            )
        ]

    def fit(
        self, arm: str, regime: str | None = None, condition: str = "", seed: int | None = None
    ) -> StoredTrial:
        """The first trial that matches."""
        require_known("arm", [arm], dict.fromkeys(trial.cell.arm for trial in self.trials))
        if found := self.fits(arm, regime, condition, seed):
            return found[0]
        raise InputError(f"this run has no {arm} with {regime=}, {condition=} and {seed=}")

    def save(self, folder: Path) -> None:
        """Writes `run.json`."""
        entries = [entry._asdict() for entry in self._entries]
        write_versioned(folder / "run.json", config=self.config, trials=entries)


def open_run(path: str | PathLike[str]) -> Run:
    """Opens a finished run, such as `runs/e10`. Its fits lie beside it, in `runs/store`."""
    folder = Path(path).resolve()
    if not (folder / "run.json").is_file():
        raise InputError(f"{path} holds no finished run")
    saved = read_versioned(folder / "run.json")
    entries = [Entry(**each | {"cell": Cell(*each["cell"])}) for each in saved["trials"]]
    return Run(folder, saved["config"], entries)


def read_results(path: Path) -> pd.DataFrame:
    """A file in the columns of `results.csv`. Empty ids stay empty text."""
    gaps = {name: [""] for name in FIGURES}
    return pd.read_csv(path, dtype=dict.fromkeys(IDS, str), keep_default_na=False, na_values=gaps)
