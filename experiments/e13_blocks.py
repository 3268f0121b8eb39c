"""E13 on matrices: the chart gate, and rings beside linear signals that overlap them.

These fits take a fraction of a second and predict no outcome, so they bypass the store.
"""

import dataclasses
import math
from collections import defaultdict

import numpy as np
from ml_collections import ConfigDict

from mono_jax.cofit.blocks.charts import MIN_ROWS
from mono_jax.cofit.blocks.fit import cofit_blocks
from mono_jax.cofit.blocks.frames import Frames, Matrix, lift
from mono_jax.cofit.blocks.shell import judge
from mono_jax.errors import InputError
from mono_jax.report.ledger import Ledger
from mono_jax.runs.specs import Cell

LINEAR, ONE_SHOT, COFIT = "linear", "one_shot", "cofit"
GAP = f"{COFIT}-{ONE_SHOT}"
ERRORS = ("objective", "test_error", "signal_error")
SHELL, GAUSSIAN = "noisy_shell", "gaussian"
LINE_ONLY, GATE = "line_only", "gate"


@dataclasses.dataclass(frozen=True)
class Rings:
    """Each row is a point on one of `count` unit rings, plus a Gaussian signal, plus noise.

    Block 2j holds ring j, and block 2j + 1 its Gaussian. The cosine of the least angle between
    their planes is `overlap`. Four more columns hold only noise.
    """

    count: int
    overlap: float
    noise: float

    def __post_init__(self) -> None:
        if self.count < 1 or not 0 <= self.overlap <= 1 or not self.noise > 0:
            raise InputError(f"need a ring, an overlap from 0 to 1 and some noise, not {self}")

    @property
    def frames(self) -> Frames:
        frames = np.eye(4 * self.count, 4 * self.count + 4).reshape(2 * self.count, 2, -1)
        sine = math.sqrt(1 - self.overlap**2)
        frames[1::2, 0] = self.overlap * frames[::2, 1] + sine * frames[1::2, 0]
        return frames

    def draw(self, rng: np.random.Generator, rows: int) -> tuple[Matrix, Matrix]:
        """Noisy rows, and the signal under them."""
        routes = 2 * rng.integers(self.count, size=(rows, 1)) + np.arange(2)
        # The Gaussian keeps clear of zero, so that routing finds it and only the fit is on trial.
        gaussian = rng.normal((0, 2), (0.7, 0.4), (rows, 2))
        signal = lift(np.stack([_unit_sphere(rng, rows, 2), gaussian], axis=1), routes, self.frames)
        return signal + rng.normal(0, self.noise, signal.shape), signal


def tabulate_rings(ledger: Ledger, config: ConfigDict) -> None:
    """The objective and the held-out errors of each protocol, at each overlap."""
    for overlap in config.rings.overlaps:
        rings = Rings(config.rings.count, overlap, config.rings.noise)
        figures = defaultdict(list)
        for seed in config.seeds:
            for name, value in _compare(rings, config.rings.rows, seed).items():
                figures[name].append(value)
        for (arm, metric), values in figures.items():
            ledger.add("blocks", Cell("rings", f"overlap={overlap:g}", arm), metric, values)


def tabulate_gate(ledger: Ledger, config: ConfigDict) -> None:
    """How often a chart is accepted: by the whole gate, and if a line were its only rival."""
    rows, draws = config.gate.rows, config.gate.draws
    if rows < MIN_ROWS or draws < 1 or min(config.gate.widths, default=2) < 2:
        raise InputError(f"config.gate needs {MIN_ROWS} rows, one draw and widths of 2, or more")
    for width in config.gate.widths:
        rng = np.random.default_rng([*config.seeds, width])
        for cloud in (SHELL, GAUSSIAN):
            verdicts = []
            for _ in range(draws):
                y = rng.normal(0, config.gate.noise, (rows, width))
                verdicts.append(judge(y + _unit_sphere(rng, rows, width) if cloud == SHELL else y))
            for arm, accepted in (
                (LINE_ONLY, sum(verdict.line.accepted for verdict in verdicts)),
                (GATE, sum(verdict.accepted for verdict in verdicts)),
            ):
                cell = Cell(cloud, f"q={width}", arm)
                ledger.add("gate", cell, "acceptance_rate", [accepted / draws])


def _compare(rings: Rings, rows: int, seed: int) -> dict[tuple[str, str], float]:
    """One seed's figures by arm and metric. Errors are per row, in units of the noise variance."""
    rng = np.random.default_rng(seed)
    (train, _), (test, signal) = rings.draw(rng, rows), rings.draw(rng, rows)
    fit = cofit_blocks(train, rings.frames, active=2, seed=seed)
    unit = rows * rings.noise**2
    figures = {
        (ONE_SHOT, "objective"): fit.rounds[0].objective / unit,
        (COFIT, "objective"): fit.rounds[-1].objective / unit,
        (COFIT, "rounds"): fit.rounds[-1].index,
        (COFIT, "charts"): fit.rounds[-1].accepted,
    }
    linear = dataclasses.replace(fit.model, charts=())
    for arm, model in {LINEAR: linear, ONE_SHOT: fit.one_shot, COFIT: fit.model}.items():
        reconstruction = model.reconstruct(test)
        figures[arm, "test_error"] = np.square(reconstruction - test).sum() / unit
        figures[arm, "signal_error"] = np.square(reconstruction - signal).sum() / unit
    gaps = {metric: figures[COFIT, metric] - figures[ONE_SHOT, metric] for metric in ERRORS}
    figures |= {(GAP, f"delta_{metric}"): gap for metric, gap in gaps.items()}
    figures[GAP, "improved_rate"] = max(gaps.values()) < 0
    return figures


def _unit_sphere(rng: np.random.Generator, rows: int, width: int) -> Matrix:
    y = rng.standard_normal((rows, width))
    return y / np.linalg.norm(y, axis=1, keepdims=True)
