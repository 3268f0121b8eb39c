"""E6: the learned transforms and decay against the generating ones (sections 5.4 and 6.6)."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.data.regimes import REFERENCE_DECAY, REFERENCE_THRESHOLD, with_decay
from mono_jax.errors import require_known
from mono_jax.models.inspection import channels, unit_range
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.nn.monotone import ACTIVATIONS, MonotoneMLP
from mono_jax.report import figures
from mono_jax.report.page import Block, Claim, Figure, Report
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run, StoredTrial
from mono_jax.runs.specs import Cell, Trial
from mono_jax.statistics.transforms import Hinge, Identity, Log, Transform

from .bench import RNN, Bench
from .layout import publish, table
from .study import Study, every, mean

STATEMENT = (
    "The model recovers the generating decay and the peak transform under any activation, and the "
    "concave recency transform only under one that is not convex. Curves are compared at 100 "
    "points from 0 to 20, each scaled to run from 0 to 1."
)
GRID = np.linspace(0, 20, 100)
CONVEX = ("softplus", "relu")


class Truth(NamedTuple):
    """The transform that a regime's label depends on."""

    name: str
    channel: int
    transform: Transform

    @property
    def curve(self) -> np.ndarray:
        return unit_range(self.transform(GRID))


TRUTHS = {
    "A": Truth("g1", 0, Log()),
    "B": Truth("g2", 1, Identity()),
    "D": Truth("g2", 1, Hinge(REFERENCE_THRESHOLD)),
}


def trials(config: ConfigDict) -> Iterator[Trial]:
    require_known("activation", config.activations, ACTIVATIONS)
    bench = Bench(config)
    run = functools.partial(bench.trials, measures={"predictions": Predict()})
    for activation in config.activations:
        mlp = MonotoneMLP(activation=activation)
        arm = {RNN: bench.neural(exposure_rnn(g1=mlp, g2=mlp))}
        for regime in TRUTHS:
            yield from run(regime, f"activation={activation}", arm)
    for decay in config.decays:
        data = bench.data("A", regime=with_decay(decay, bench.length))
        yield from run("A", _swept(decay).condition, [RNN], data=data)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E6", trials(config))
    curves, corr, rmse, misses = {}, {}, {}, {}

    def add(number: str, cell: Cell, metric: str, values: list[float]) -> float:
        study.add(number, cell, metric, values)
        return mean(values)

    def recover(number: str, cell: Cell, truth: float) -> float:
        decays = study.scores(cell, lambda trial: channels(trial.model)[0].decay)
        return add(number, cell, "learned_decay", list(decays.values())) - truth

    for activation in config.activations:
        for regime, truth in TRUTHS.items():
            cell, key = Cell(regime, f"activation={activation}", RNN), (regime, activation)
            found = curves[key] = list(study.scores(cell, _curve).values())
            fits = [np.corrcoef(c, truth.curve)[0, 1] if c.any() else 0.0 for c in found]
            errors = [np.sqrt(np.mean((c - truth.curve) ** 2)) for c in found]
            corr[key] = add("10", cell, f"{truth.name}_corr", fits)
            rmse[key] = add("10", cell, f"{truth.name}_rmse", errors)
            study.metric("text", cell)
        misses[activation] = recover("10", cell._replace(regime="A"), REFERENCE_DECAY)
    misses |= {
        f"tanh at {decay:g}": recover("text", _swept(decay), decay) for decay in config.decays
    }

    peaks = {f"{a} on {regime}": value for (regime, a), value in corr.items() if regime != "A"}
    concave = {a: rmse["A", a] for a in config.activations if a not in CONVEX}
    convex = {a: rmse["A", a] for a in config.activations if a in CONVEX}
    clauses = [
        every("Each mean decay is within 0.01 of the truth.", misses, lambda e: abs(e) <= 0.01),
        every("g₂ correlates with the truth at 0.95 or more.", peaks, lambda r: r >= 0.95, ".3f"),
        every("Under tanh and sigmoid, g₁'s RMSE is below 0.1.", concave, lambda e: e < 0.1, ".3f"),
        every("Under the convex activations it is not.", convex, lambda e: e >= 0.1, ".3f"),
    ]

    def exhibits(results: pd.DataFrame) -> Iterator[Block]:
        yield _figure_5({key: np.array(found) for key, found in curves.items() if found})
        caption = "Recovery of the transforms, and of a decay of 0.9."
        yield table(results, "10", caption, "condition", ["regime", "metric"], digits=3)

    claim = Claim("C5", STATEMENT, clauses)
    return publish("recovering the mechanism", study, config, [claim], exhibits)


def _swept(decay: float) -> Cell:
    return Cell("A", f"activation=tanh;decay={decay:g}", RNN)


def _curve(trial: StoredTrial) -> np.ndarray:
    return unit_range(channels(trial.model)[TRUTHS[trial.cell.regime].channel].transform(GRID))


def _figure_5(curves: dict[tuple[str, str], np.ndarray]) -> Figure | None:
    if not (regimes := list(dict.fromkeys(regime for regime, _ in curves))):
        return None
    figure, axes = figures.panels(1, len(regimes))
    for (regime, activation), found in curves.items():
        line = "--" if activation in CONVEX else "-"
        axes[regimes.index(regime)].plot(GRID, found.mean(axis=0), line, label=activation)
    for regime, panel in zip(regimes, axes, strict=True):
        panel.plot(GRID, TRUTHS[regime].curve, "k:", lw=2, label="generating")
        panel.set(xlabel="exposure", ylabel=f"{TRUTHS[regime].name} on regime {regime}")
    figures.legend(figure)
    return Figure("figure5", "Figure 5. The learned transforms, averaged over seeds.", figure)
