"""E8's rows, phase by phase, and its tables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.report.ledger import Scores, paired, select
from mono_jax.report.page import Block, Heading
from mono_jax.report.tables import pivot
from mono_jax.runs.bases import BASES
from mono_jax.runs.run import StoredTrial
from mono_jax.runs.specs import Cell

from .arms import REPAIRS
from .bench import CEILING
from .layout import table
from .study import Study

INFORMATION = Cell("", "phase=information", "histogram_mi")
SEARCH = Cell("C", "phase=subset_search", "greedy_logistic")
TRANSFER, FRESH = "train=C", "pool=fresh"


class Ladder(NamedTuple):
    """A regime's subsets: learned without its statistic, and frozen with it."""

    learned: str
    target: str

    @property
    def frozen(self) -> str:
        return f"{self.learned}f"


_TARGETS = {"F": "m6f", "J": "m4f"} | REPAIRS
LADDERS = {"N": Ladder("m1", "m3f")} | {each: Ladder("m3", arm) for each, arm in _TARGETS.items()}

# The differences that the prose quotes: regimes, a model, and what is subtracted from it.
_QUOTED = (
    ("FG", "m4f", "m3f"),
    ("F", "m6f", "m4f"),
    ("G", "m5f", "m4f"),
    ("BCM", "m3", "m1"),
    ("O", "m3", "m8f"),
    ("K", "m7f", "m3f"),
)


def tabulate(study: Study, config: ConfigDict) -> None:
    for regime in config.suite:
        _information(study, INFORMATION._replace(regime=regime))
    _search(study)
    _ablations(study, config)
    _transfer(study, config)
    cells = study.of(*config.models)
    if runs := sum(len(study.cells.get(cell, ())) for cell in cells):
        study.note("text", Cell("all", "", "all"), "runs", runs)
    study.audits("text", Cell("all", "", "all"), cells)


def chosen(trial: StoredTrial) -> list[str]:
    """The subset at which a search stopped."""
    record = trial.record("search")
    return record["added"][: record["chosen"].item() + 1].tolist()


def _information(study: Study, cell: Cell) -> None:
    records = [trial.record("information") for trial in study.cells.get(cell, ())]
    for metric in records[0] if records else ():
        for basis, values in zip(BASES, np.array([r[metric] for r in records]).T, strict=True):
            label = cell._replace(condition=f"basis={basis}")
            study.add("text", label, metric, values)
            if label[:2] == ("A", "basis=breach_count"):
                study.extremes("text", label, metric, values)


def _search(study: Study) -> None:
    trials = study.cells.get(SEARCH, [])
    records = [trial.record("search") for trial in trials]
    for arm in ("oracle", "ewma_logistic"):
        study.add("text", SEARCH._replace(arm=arm), "auc", (record[arm] for record in records))
    for metric in ("auc", "monotone"):
        study.add("text", SEARCH, metric, (r[metric][r["chosen"].item()] for r in records))
    study.add("text", SEARCH, "size", (len(chosen(trial)) for trial in trials))
    for size, aucs in enumerate(np.array([record["auc"] for record in records]).T, start=1):
        study.add("text", SEARCH._replace(condition=f"{SEARCH.condition};size={size}"), "auc", aucs)


def _ablations(study: Study, config: ConfigDict) -> None:
    for cell in study.of(*config.models, CEILING):
        study.metric("text", cell)
    for regime, ladder in sorted(LADDERS.items()):
        for arm in (ladder.frozen, ladder.target, ladder.learned):
            study.metric("13", Cell(regime, "", arm))
        study.delta("13", Cell(regime, "", ladder.target), ladder.frozen)
        study.delta("13", Cell(regime, "", ladder.learned), ladder.target)
        study.delta("text", Cell(regime, "", ladder.target), CEILING)
    for regimes, arm, other in _QUOTED:
        for regime in regimes:
            study.delta("text", Cell(regime, "", arm), other)


def _transfer(study: Study, config: ConfigDict) -> None:
    def averaged(arm: str) -> Scores:
        """Over all the held-out regimes, for the seeds that have them all."""
        each = [study.scores(Cell(regime, TRANSFER, arm)) for regime in config.held_out]
        seeds = [seed for seed in config.seeds if each and all(seed in one for one in each)]
        return {seed: np.mean([one[seed] for one in each]) for seed in seeds}

    for arm in config.models:
        study.add("14", Cell("adversarial_mean", TRANSFER, arm), "auc", averaged(arm).values())
    cell = Cell("adversarial_mean", TRANSFER, "m7-m1")
    study.add("text", cell, "delta_auc", deltas := paired(averaged("m7"), averaged("m1")))
    study.extremes("text", cell, "delta_auc", deltas)


def exhibits(results: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Information")
    nats = results.assign(basis=results["condition"].str.removeprefix("basis="), std=np.nan)
    caption = "Each statistic's mutual information with the label, in nats, debiased."
    yield pivot(select(nats, metric="mi_nats"), caption, "regime", "basis", digits=3)
    beyond = select(nats, metric="incremental_mi_nats", basis=list(BASES)[2:])
    caption = "The same, given the EWMA and the high-water mark."
    yield pivot(beyond, caption, "regime", "basis", digits=3)

    yield Heading("Subset search")
    search = results[results["condition"].str.startswith(SEARCH.condition)]
    caption = "Logistic regressions on regime C. The oracle may use non-monotone statistics too."
    yield pivot(search, caption, ["model", "condition"], "metric")

    yield Heading("Ablations")
    ladder = select(results, table="13")
    rungs = [_rung(*ids) for ids in zip(ladder["regime"], ladder["model"], strict=True)]
    names = ladder["regime"].map(lambda each: f"{each}: {', '.join(LADDERS[each])}")
    caption = "Test AUC on each regime's ladder, whose learned base and frozen target are named."
    yield table(ladder.assign(rung=rungs, name=names), "13", caption, "name", "rung", digits=3)
    everything = select(results, table="text", condition="", metric="auc")
    bare = everything.assign(std=np.nan, paper_std=np.nan)
    yield pivot(bare, "Mean test AUC of every subset; f is frozen.", "model", "regime", digits=3)

    yield Heading("Transfer")
    transfer = select(results, table="14")
    arm = transfer["model"].str.endswith("f").map({True: "frozen", False: "learned"})
    transfer = transfer.assign(subset=transfer["model"].str.removesuffix("f"), arm=arm)
    caption = "AUC after training on regime C, averaged over the held-out regimes."
    yield table(transfer, "14", caption, "subset", "arm", digits=3)


def _rung(regime: str, model: str) -> str:
    ladder = LADDERS[regime]
    return {
        ladder.frozen: "frozen base",
        ladder.target: "frozen + target",
        ladder.learned: "learned base",
        f"{ladder.target}-{ladder.frozen}": "gap",
        f"{ladder.learned}-{ladder.target}": "residual",
    }[model]
