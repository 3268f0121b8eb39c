"""What `compare` fits, and what it measures of each fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mono_jax.data.folds import Fold, FoldedTable, Whole
from mono_jax.data.histories import Histories
from mono_jax.data.missingness import Scattered
from mono_jax.data.shifts import Shift
from mono_jax.models.base import Model
from mono_jax.models.features import Features
from mono_jax.models.gbm import Gbm
from mono_jax.models.neural import Neural
from mono_jax.models.scorer import Scorer
from mono_jax.models.trainer import Training
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.runs.measures import Audit, Predict
from mono_jax.runs.specs import Cell, Fit, Measure, Trial

SEED = 0  # `fit`'s own, so that the final model is the one that it saves
SCORER, GRID, UNCONSTRAINED = "scorer", "grid_gbm", "unconstrained_gbm"
FINAL = Cell("", "all entities", SCORER)


class Arm(NamedTuple):
    """A model, and what the report calls it."""

    label: str
    model: Model


# For speed: ten times the paper's learning rate, and the simplest of LightGBM's constraints.
_TRAINING = Training(learning_rate=1e-2, max_epochs=60, patience=6)
ARMS = {
    SCORER: Arm("Scorer", Scorer()),
    "exposure_rnn": Arm("Exposure RNN", Neural(exposure_rnn(), training=_TRAINING)),
    GRID: Arm("Monotone LightGBM, grid", Gbm(Features("practice"), constraint="basic")),
    "lags_gbm": Arm("Monotone LightGBM, lags", Gbm(Features("raw_lags"), constraint="basic")),
    UNCONSTRAINED: Arm("Unconstrained LightGBM, grid", Gbm(Features("practice"), constraint=None)),
}


@dataclass(frozen=True)
class Stress:
    """Multiplies each series' distance from its median by `gain`, on the risky side alone.

    No value becomes safer, so no monotone score can fall. Free series and text stay as they are.
    """

    gain: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        values = histories.values.copy()
        for x, column in zip(values.transpose(2, 0, 1), histories.series, strict=True):
            seen, sign = x[~np.isnan(x)], column.direction
            if sign and not column.levels and seen.size:
                x += sign * (self.gain - 1) * np.maximum(sign * (x - np.median(seen)), 0.0)
        return histories.replace(values=values)


SHIFTS: dict[str, dict[float, Shift]] = {
    "gain": {gain: Stress(gain) for gain in (2, 4, 8)},
    "gaps": {rate: Scattered(rate) for rate in (0.1, 0.3, 0.5)},
}


def trials(table: FoldedTable, arms: Sequence[str]) -> Iterator[Trial]:
    """Each arm on each fold, clean and shifted, with an audit on the first; and the final model."""
    yield Trial(FINAL, 0, Fit(Whole(table), ARMS[SCORER].model, SEED), {"audit": Audit()})
    for arm in arms:
        for index in table.folds:
            fit = Fit(Fold(table, index, validates=arm != SCORER), ARMS[arm].model, SEED)
            audit: dict[str, Measure] = {} if index else {"audit": Audit()}
            yield Trial(Cell("", "", arm), index, fit, {"predictions": Predict(), **audit})
            for name, shifts in SHIFTS.items() if table.schema.series else ():
                for level, shift in shifts.items():
                    cell = Cell("", f"{name}={level}", arm)
                    yield Trial(cell, index, fit, {"predictions": Predict(shift)})
