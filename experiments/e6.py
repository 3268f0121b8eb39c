"""E6: the learned transforms and decay against the generating ones (sections 5.4 and 6.6)."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
from mono_jax.report.page import Block, Claim, Clause, Figure, Report
from mono_jax.report.tables import pivot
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
CONTROL = (
    "A control that the paper lacks. The label fixes only the head and the transforms together, so "
    "a head that can bend may take a transform's shape. A linear one can take only its scale."
)
LINEAR = ";head=linear"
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


@dataclass
class Recovery:
    """Means over seeds: of the transforms by regime and activation, and of the decay's error."""

    curves: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    correlations: dict[tuple[str, str], float] = field(default_factory=dict)
    errors: dict[tuple[str, str], float] = field(default_factory=dict)
    misses: dict[str, float] = field(default_factory=dict)

    def clauses(self) -> list[Clause]:
        """The parts of C5."""
        peaks = {f"{a} on {r}": value for (r, a), value in self.correlations.items() if r != "A"}
        recency = {a: error for (regime, a), error in self.errors.items() if regime == "A"}
        convex = {a: recency.pop(a) for a in CONVEX if a in recency}
        concave = "Under tanh and sigmoid, g₁'s RMSE is below 0.1."
        return [
            every("Each mean decay is off by 0.01 at most.", self.misses, lambda e: abs(e) <= 0.01),
            every("g₂'s correlation is 0.95 or more.", peaks, lambda r: r >= 0.95, ".3f"),
            every(concave, recency, lambda e: e < 0.1, ".3f"),
            every("Under softplus and ReLU it is not.", convex, lambda e: e >= 0.1, ".3f"),
        ]


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench = Bench(config)
    run = functools.partial(bench.trials, measures={"predictions": Predict()})
    require_known("activation", [*config.activations, *config.get("linear_head", ())], ACTIVATIONS)
    for suffix, activations, head in (
        ("", config.activations, None),
        (LINEAR, _controlled(config), MonotoneMLP(hidden=())),
    ):
        for activation in activations:
            mlp = MonotoneMLP(activation=activation)
            arm = {RNN: bench.neural(exposure_rnn(g1=mlp, g2=mlp, head=head))}
            for regime in TRUTHS:
                yield from run(regime, f"activation={activation}{suffix}", arm)
    for decay in config.decays:
        data = bench.data("A", regime=with_decay(decay, bench.length))
        yield from run("A", _swept(decay).condition, [RNN], data=data)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E6", trials(config))
    usual = _recover(study, "10", config.activations)
    for decay in config.decays:
        usual.misses[f"tanh at {decay:g}"] = _decay(study, "text", _swept(decay)) - decay
    linear = _recover(study, "text", _controlled(config), LINEAR)

    def exhibits(results: pd.DataFrame) -> Iterator[Block]:
        yield _figure("figure5", "Figure 5. The learned transforms", usual.curves)
        caption = "Recovery of the transforms, and of a decay of 0.9."
        yield table(results, "10", caption, "condition", ["regime", "metric"], digits=3)
        yield _figure("linear_head", "The transforms under a linear head", linear.curves)
        control = results[results["condition"].str.endswith(LINEAR) & (results["metric"] != "auc")]
        caption = "Table 10 again, under a linear head."
        yield pivot(control, caption, "condition", ["regime", "metric"], digits=3)

    claims = [Claim("C5", STATEMENT, usual.clauses())]
    if linear.curves:
        claims.append(Claim("C5 under a linear head", CONTROL, linear.clauses()))
    return publish("recovering the mechanism", study, config, claims, exhibits)


def _controlled(config: ConfigDict) -> list[str]:
    """The activations that are fitted under a linear head too."""
    return [each for each in config.activations if each in config.get("linear_head", ())]


def _recover(study: Study, number: str, activations: Sequence[str], suffix: str = "") -> Recovery:
    """Adds one head's rows to table `number`."""
    found = Recovery()
    for activation in activations:
        for regime, truth in TRUTHS.items():
            cell, key = Cell(regime, f"activation={activation}{suffix}", RNN), (regime, activation)
            if curves := list(study.scores(cell, _curve).values()):
                found.curves[key] = np.mean(curves, axis=0)
            fits = [np.corrcoef(c, truth.curve)[0, 1] if c.any() else 0.0 for c in curves]
            errors = [np.sqrt(np.mean((c - truth.curve) ** 2)) for c in curves]
            study.add(number, cell, f"{truth.name}_corr", fits)
            study.add(number, cell, f"{truth.name}_rmse", errors)
            study.metric("text", cell)
            found.correlations[key], found.errors[key] = mean(fits), mean(errors)
        decay = _decay(study, number, cell._replace(regime="A"))
        found.misses[activation] = decay - REFERENCE_DECAY
    return found


def _decay(study: Study, number: str, cell: Cell) -> float:
    decays = study.scores(cell, lambda trial: channels(trial.model)[0].decay).values()
    study.add(number, cell, "learned_decay", decays)
    return mean(decays)


def _swept(decay: float) -> Cell:
    return Cell("A", f"activation=tanh;decay={decay:g}", RNN)


def _curve(trial: StoredTrial) -> np.ndarray:
    return unit_range(channels(trial.model)[TRUTHS[trial.cell.regime].channel].transform(GRID))


def _figure(name: str, caption: str, curves: dict[tuple[str, str], np.ndarray]) -> Figure | None:
    if not (regimes := list(dict.fromkeys(regime for regime, _ in curves))):
        return None
    figure, axes = figures.panels(1, len(regimes))
    for (regime, activation), curve in curves.items():
        line = "--" if activation in CONVEX else "-"
        axes[regimes.index(regime)].plot(GRID, curve, line, label=activation)
    for regime, panel in zip(regimes, axes, strict=True):
        panel.plot(GRID, TRUTHS[regime].curve, "k:", lw=2, label="generating")
        panel.set(xlabel="exposure", ylabel=f"{TRUTHS[regime].name} on regime {regime}")
    figures.legend(figure)
    return Figure(name, f"{caption}, averaged over seeds.", figure)
