"""Gaps: the paper's ways to make them (section 4.2), and monotone ways to fill them.

For a fixed pattern of gaps, every filled value is a constant or a non-negative combination of
observed ones, so filling keeps a score monotone.
"""

from dataclasses import dataclass

import numpy as np

from mono_jax.data.histories import Histories
from mono_jax.data.shifts import Shift
from mono_jax.errors import require_known
from mono_jax.statistics.library import Value


def carry_forward(values: Value, leading: Value = 0.0) -> Value:
    """Fills `[entity, time, series]` with the latest observed value, or `leading` before any."""
    xp = values.__array_namespace__()
    gaps = xp.isnan(values)
    if xp is np and not gaps.any():
        return values
    steps = xp.arange(values.shape[1], dtype=xp.int32)[None, :, None]
    latest = xp.maximum.accumulate(xp.where(gaps, -1, steps), axis=1)
    carried = xp.take_along_axis(values, xp.maximum(latest, 0), axis=1)
    return xp.where(latest < 0, xp.reshape(xp.asarray(leading), (1, 1, -1)), carried)


def fill_with_mean(values: np.ndarray) -> np.ndarray:
    """Fills each history with the mean of its own observed values, or zero if it has none."""
    gaps = np.isnan(values)
    count = np.maximum((~gaps).sum(axis=1, keepdims=True), 1)
    return np.where(gaps, np.nansum(values, axis=1, keepdims=True) / count, values)


IMPUTATIONS = {"zero": np.nan_to_num, "forward_fill": carry_forward, "mean": fill_with_mean}


@dataclass(frozen=True)
class Scattered:
    """Each value goes missing independently, at `rate` (MCAR)."""

    rate: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        gaps = rng.random(histories.values.shape) < self.rate
        return histories.replace(values=np.where(gaps, np.nan, histories.values))


@dataclass(frozen=True)
class Outage:
    """One block of `length` steps goes missing, placed uniformly in each history."""

    length: int

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        start = rng.integers(max(histories.length - self.length, 0) + 1, size=(len(histories), 1))
        offset = np.arange(histories.length) - start
        gaps = (offset >= 0) & (offset < self.length)
        return histories.replace(values=np.where(gaps[:, :, None], np.nan, histories.values))


@dataclass(frozen=True)
class Imputed:
    """Makes gaps, then fills them by one of `IMPUTATIONS`."""

    gaps: Shift
    imputation: str

    def __post_init__(self) -> None:
        require_known("imputation", [self.imputation], IMPUTATIONS)

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        fill = IMPUTATIONS[self.imputation]
        return histories.replace(values=fill(self.gaps(histories, rng).values))  # type: ignore[operator]
