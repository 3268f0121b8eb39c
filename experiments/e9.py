"""E9: claims C1 and C3 at four sizes (sections 5.4 and 6.9)."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.errors import require_known
from mono_jax.models.base import Model
from mono_jax.nn import baselines
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.nn.generic import AccumulatorBank
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Clause, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from .arms import AGGREGATE, FREE
from .bench import RNN, Bench
from .layout import publish, table
from .study import MARGIN, POINTWISE, Study, audited, every, guarantee

# The width of the generic and the unconstrained recurrences, and the depth of the latter.
TIERS = {"tiny": (8, 1), "small": (16, 1), "medium": (32, 2), "large": (128, 2)}
COMPARATOR = "lstm"


def trials(config: ConfigDict) -> Iterator[Trial]:
    require_known("tier", [*config.tiers, config.diagnostic.tier], TIERS)
    bench = Bench(config)
    for tier, regime in itertools.product(config.tiers, "AC"):
        models, measures = _models(bench, tier), audited(POINTWISE)
        yield from bench.trials(regime, f"tier={tier}", models, measures=measures)
    yield from _diagnostic(config)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E9", trials(config))
    sweep = [cell for cell in study.planned if ";" not in cell.condition]
    for cell in sweep:
        number = "15" if cell.arm in (RNN, COMPARATOR) else "text"
        summaries = [trial.summary for trial in study.cells.get(cell, ())]
        study.add(number, cell, "params", [each.size for each in summaries[:1]])
        study.metric(number, cell)
        study.audits(number, cell, [cell])
        study.note("text", cell, "runs_at_epoch_cap", _capped(study, cell))
    for arm in FREE:
        _pool(study, arm, config.tiers)
    for cell in study.of(RNN):
        if "epochs=" in cell.condition:
            study.metric("text", cell)
            losses = study.scores(cell, lambda trial: trial.summary.validation_loss)
            study.add("text", cell, "validation_loss", losses.values())
        elif cell not in sweep:
            epochs = study.scores(cell, lambda trial: trial.summary.epochs)
            study.add("text", cell, "stopping_epoch", epochs.values())
    claims = [
        Claim("C1", "The guarantee holds at every size.", guarantee(study, sweep)),
        Claim("C3", "Larger baselines do not overturn parity.", [_parity(study, sweep)]),
    ]
    return publish("the claims at four sizes", study, config, claims, _exhibits)


def _models(bench: Bench, tier: str) -> dict[str, Model]:
    width, layers = TIERS[tier]
    networks = {
        RNN: exposure_rnn(tier),
        "generic_bank_relu": AccumulatorBank(width, "relu"),
        "rnn": baselines.RNN(width, layers),
        "lstm": baselines.LSTM(width, layers),
    }
    unsized = {arm: bench.models[arm] for arm in (AGGREGATE, "free_aggregate")}
    return {arm: bench.neural(network) for arm, network in networks.items()} | unsized


def _diagnostic(config: ConfigDict) -> Iterator[Trial]:
    """One seed on regime A: each budget without early stopping, then the largest with it."""
    seed, tier, budgets = config.seeds[0], config.diagnostic.tier, config.diagnostic.epochs
    benches = {f";epochs={n}": Bench(config, max_epochs=n, patience=n) for n in budgets}
    if budgets:
        benches[""] = Bench(config, max_epochs=max(budgets))
    for suffix, bench in benches.items():
        arm, condition = {RNN: bench.neural(exposure_rnn(tier))}, f"tier={tier};seed={seed}{suffix}"
        yield next(bench.trials("A", condition, arm, measures={"predictions": Predict()}))


def _capped(study: Study, cell: Cell) -> float:
    """The adequacy audit: how many runs were still improving when their budget ended."""
    flags = study.scores(cell, lambda trial: trial.summary.at_cap)
    return sum(flags.values()) if flags else np.nan


def _pool(study: Study, arm: str, tiers: tuple[str, ...]) -> None:
    """Table 25. Like the paper's, its total counts the aggregate, which has no tiers, in each."""
    counts = {
        tier: study.violations([Cell(regime, f"tier={tier}", arm) for regime in "AC"])
        for tier in tiers
    }
    for tier, count in (counts | {"all": sum(counts.values())}).items():
        study.note("25", Cell("A+C", f"tier={tier}", arm), "violations", count)


def _parity(study: Study, sweep: list[Cell]) -> Clause:
    lows = {}
    for cell in (each for each in sweep if each.arm == RNN):
        low, rival = study.bounds("15", cell, COMPARATOR).low, cell._replace(arm=COMPARATOR)
        if not np.isnan(low):
            label = cell._replace(arm=f"{RNN}-{COMPARATOR}")
            study.note("15", label, "non_inferior", low >= -MARGIN)
        best = max(FREE, key=lambda arm: np.nan_to_num(study.auc(cell._replace(arm=arm))))
        study.contrast("text", cell, best)
        caveat = " (LSTM runs hit the cap)" if _capped(study, rival) > 0 else ""
        if cell.condition != "tier=tiny":
            lows[f"{cell.condition.removeprefix('tier=')} on {cell.regime}{caveat}"] = low
    rule = (
        "At every tier that learns its transforms, which the tiny one does not, the lead over the "
        f"LSTM has a 95% bound ≥ −{MARGIN}."
    )
    return every(rule, lows, lambda low: low >= -MARGIN)


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    place = ["condition", "regime"]
    shown = results[results["metric"] != "test_pairs"]
    caption = "Size, AUC and violations, and the paired difference with its 95% interval."
    yield table(shown, "15", caption, ["regime", "model", "metric"], "condition")
    text = select(results, table="text")
    diagnostic = text["condition"].str.contains(";")
    others = select(text[~diagnostic], metric="auc")
    yield pivot(others, "Test AUC of the rest of the core set.", place, "model")
    caption = "The same contrast, against each cell's best unconstrained model."
    yield pivot(select(text, metric="delta_auc"), caption, place, "model")
    caption = "The adequacy audit: runs that were still improving when their budget ended."
    yield pivot(select(text, metric="runs_at_epoch_cap"), caption, place, "model")
    caption = "One seed on regime A under larger budgets. A set number of epochs never stops early."
    yield pivot(text[diagnostic], caption, "condition", "metric")
    caption = "Table 25, E9's part. Violations on A and C. The paper does not give its budget."
    yield pivot(select(results, table="25"), caption, "model", "condition", name="table25_e9")
