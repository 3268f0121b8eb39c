"""E11: one learned channel, regressed onto each hand-crafted statistic (sections 5.4 and 6.11)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.data.derived import Regression
from mono_jax.data.regimes import REFERENCE_DECAY, Signal
from mono_jax.errors import require_known
from mono_jax.evaluation.uncertainty import spearman
from mono_jax.evaluation.verdicts import LEAN_BELOW
from mono_jax.models.objectives import SquaredError
from mono_jax.nn.channels import Channel
from mono_jax.nn.exposure_rnn import ExposureRNN
from mono_jax.nn.monotone import MonotoneMLP
from mono_jax.report import figures
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Figure, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.bases import THRESHOLD
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run, StoredTrial
from mono_jax.runs.specs import Cell, Trial
from mono_jax.statistics import library as lib

from .bench import CEILING, RNN, Bench
from .layout import publish, table
from .study import Study, every, mean

STATEMENT = (
    "One learned channel reproduces each separable statistic to rank equivalence. A run, an early "
    "window and the floor are beyond it, and an explicit channel restores each."
)
LEARNED, PEAK, RUNG = "e_channel", "m_channel", "recent_sum_rung"
SEPARABLE, WINDOW, EXTREME, CONTROL = "separable", "window", "extreme", "control"


class Target(NamedTuple):
    """A statistic, and the channels besides the learned one that try it, the explicit one last."""

    family: str
    statistic: lib.Statistic
    channels: tuple[str, ...] = ()


def targets(length: int) -> dict[str, Target]:
    decays, windows = (0.5, 0.6, 0.7, 0.8, 0.85, 0.95), (3, 12)
    means = {w: lib.Trailing(lib.Mean(), w) for w in windows}
    maxima = {w: lib.Trailing(lib.HighWater(), w) for w in windows}
    return {
        **{f"ewma;decay={decay}": Target(SEPARABLE, lib.Ewma(decay)) for decay in decays},
        "cumulative_sum": Target(SEPARABLE, lib.Sum()),
        "breach_count": Target(SEPARABLE, lib.BreachCount(THRESHOLD)),
        "cumulative_excess": Target(SEPARABLE, lib.Excess(THRESHOLD)),
        "last_value": Target(SEPARABLE, lib.Last()),
        **{f"window_mean;window={w}": Target(WINDOW, means[w]) for w in windows},
        "hwm": Target(EXTREME, lib.HighWater(), (PEAK,)),
        **{f"window_max;window={w}": Target(EXTREME, maxima[w], (PEAK,)) for w in windows},
        "longest_run": Target(CONTROL, lib.LongestRun(THRESHOLD), ("run_length_channel",)),
        "early_window_ewma": Target(CONTROL, _early(length), ("early_window_channel",)),
        "lwm": Target(CONTROL, lib.LowWater(), (PEAK, "lwm_channel")),
    }


def channels(length: int) -> dict[str, Channel]:
    return {
        LEARNED: Channel(lib.Ewma(REFERENCE_DECAY), MonotoneMLP(), learn_decay=True),
        PEAK: Channel(lib.HighWater(), MonotoneMLP()),
        "lwm_channel": Channel(lib.LowWater(), MonotoneMLP()),
        "early_window_channel": Channel(_early(length), MonotoneMLP(), learn_decay=True),
        "run_length_channel": Channel(lib.LongestRun(THRESHOLD)),
    }


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench = Bench(config, objective=SquaredError())
    known = channels(bench.length)
    require_known("channel", config.channels, known)
    for name, target in targets(bench.length).items():
        arms = {
            arm: bench.neural(ExposureRNN((known[arm],), MonotoneMLP()))
            for arm in (LEARNED, *target.channels)
            if arm in config.channels
        }
        data = Regression(Signal(target.statistic), **config.data)
        measures = {"predictions": Predict()}
        yield from bench.trials("", f"target={name}", arms, data=data, measures=measures)
    yield from Bench(config).trials("P", "", (*config.window_models, CEILING))


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E11", trials(config))
    for cell in study.of(*config.channels):
        study.add("20", cell, "r2", study.scores(cell, _r2).values())
        study.add("20", cell, "spearman", study.scores(cell, _spearman).values())
    for cell in study.of(*config.window_models, CEILING):
        study.metric("text", cell)
    for arm in config.window_models:
        study.delta("text", Cell("P", "", arm), CEILING)
        if arm != RNN:
            study.delta("text", Cell("P", "", RNN), arm)
    study.audits("text", Cell("P", "", "all"), study.of(*config.window_models))
    claim = _c7(study, targets(config.data.length))
    return publish("what one channel can emulate", study, config, [claim], _exhibits)


def _early(length: int) -> lib.Statistic:
    return lib.Early(lib.Ewma(REFERENCE_DECAY), max(length // 3, 1))


def _r2(trial: StoredTrial) -> float:
    fitted, target, *_ = trial.predictions
    return float(1 - np.mean((fitted - target) ** 2) / target.var())


def _spearman(trial: StoredTrial) -> float:
    return spearman(*trial.predictions[:2])


def _c7(study: Study, known: dict[str, Target]) -> Claim:
    def rho(family: str, explicit: bool = False) -> dict[str, float]:
        cells = {
            name: Cell("", f"target={name}", target.channels[-1] if explicit else LEARNED)
            for name, target in known.items()
            if target.family == family
        }
        return {name: mean(study.scores(cell, _spearman).values()) for name, cell in cells.items()}

    clauses = [
        every("Each separable target has ρ ≥ 0.99.", rho(SEPARABLE), lambda r: r >= 0.99, ".3f"),
        every("No control has ρ ≥ 0.95.", rho(CONTROL), lambda r: r < 0.95, ".3f"),
        every(
            "Its own channel gives each ρ ≥ 0.99.", rho(CONTROL, True), lambda r: r >= 0.99, ".3f"
        ),
        every(
            f"On regime P, the recent sum brings the model within {LEAN_BELOW} of the ceiling.",
            {RUNG: study.gap(Cell("P", "", RUNG), CEILING)},
            lambda gap: gap >= -LEAN_BELOW,
        ),
    ]
    return Claim("C7", STATEMENT, clauses)


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    named = results.assign(target=results["condition"].str.removeprefix("target="))
    yield _figure_9(select(named, metric="spearman"))
    caption = "R² and Spearman's ρ on the test split, mean ± standard deviation."
    yield table(named, "20", caption, ["target", "model"], "metric", digits=3)
    window = select(results, regime="P", metric=["auc", "delta_auc"])
    yield pivot(window, "Regime P, whose label is a trailing sum.", "model", "metric")


def _figure_9(results: pd.DataFrame) -> Figure | None:
    if results.empty:
        return None
    figure, [panel] = figures.panels(1, 1)
    figure.set_size_inches(9, 5.5)
    names = list(dict.fromkeys(results["target"]))
    for (model, rows), marker in zip(results.groupby("model", sort=False), "osDDD", strict=False):
        y = rows["target"].map(names.index)
        panel.errorbar(rows["mean"], y, xerr=rows["std"].fillna(0), fmt=marker, ms=4, label=model)
    printed = results["paper_mean"], results["target"].map(names.index)
    panel.plot(*printed, "o", color="0.5", mfc="none", ms=10, label="paper")
    panel.set(xlabel="Spearman's ρ with the target", ylim=(len(names) - 0.5, -0.5))
    panel.set_yticks(range(len(names)), names)
    figures.legend(figure)
    caption = "Figure 9. What one channel spans. Whiskers are one standard deviation over seeds."
    return Figure("figure9", caption, figure)
