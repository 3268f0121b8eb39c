"""Checks declared directions and time order against the data.

Both mistakes leave a model that fits, scores and is worse. Each check looks at one input alone, so
a finding is a question for the modeller and not an error: an input can lower risk on average and
still raise it when the others are held fixed.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.data.histories import Column, Histories

CLEAR_Z = 3.0  # a sound input is named about once in 700 times, at worst
CLEAR_AUC = 0.02  # in a large table, any trifle passes a test of significance
FEWEST = 10  # entities of each outcome, below which the normal approximation fails

PerEntity = Float[np.ndarray, " entity"]
PerStep = Float[np.ndarray, "entity time"]


class Evidence(NamedTuple):
    """A difference in AUC, and its standard error."""

    effect: float = 0.0
    error: float = np.inf

    @property
    def sign(self) -> int:
        """The effect's sign if that is beyond doubt, or else 0."""
        clear = abs(self.effect) > max(CLEAR_Z * self.error, CLEAR_AUC)
        return int(np.sign(self.effect)) if clear else 0


@dataclass(frozen=True)
class Finding:
    """An input that contradicts what was declared. `message` is one line that names it."""

    name: str
    kind: Literal["direction", "order", "empty"]
    message: str


def check(histories: Histories) -> list[Finding]:
    """The inputs that are empty, run against their direction, or seem to run backwards in time."""
    findings, outcome = [], histories.labels
    for column, values in inputs(histories):
        name = column.name
        if np.isnan(values).all():
            findings.append(Finding(name, "empty", f"{name!r} has no values"))
            continue
        found = association(values, outcome)
        if found.sign * column.direction < 0:
            message = (
                f"{name!r} is declared {column.direction:+d}, but higher values go with "
                f"{'more' if found.sign > 0 else 'fewer'} events (AUC {0.5 + found.effect:.3f}); "
                "check its direction and its special codes"
            )
            findings.append(Finding(name, "direction", message))
        if is_ordered(column) and (recent := recency(values, outcome)).sign < 0:
            message = (
                f"{name!r} predicts better from its oldest steps than from its latest "
                f"(AUC {-recent.effect:.3f} higher); check that it runs from oldest to latest"
            )
            findings.append(Finding(name, "order", message))
    return findings


def inputs(histories: Histories) -> list[tuple[Column, PerStep]]:
    """Each series, and each static column as a series of one step."""
    series = [(column, histories.values[:, :, k]) for k, column in enumerate(histories.series)]
    return series + [(c, histories.static[:, k : k + 1]) for k, c in enumerate(histories.columns)]


def is_ordered(column: Column) -> bool:
    """Whether the column's values have an order, which the levels of a free one do not."""
    return column.direction != 0 or not column.levels


def association(values: PerStep, outcome: PerEntity) -> Evidence:
    """AUC − ½ of each entity's mean value."""
    mean = _mean(values)
    seen = ~np.isnan(mean)
    return _evidence(_shares(mean[seen], outcome[seen]))


def recency(values: PerStep, outcome: PerEntity) -> Evidence:
    """|AUC − ½| of the latest third of the steps, less that of the oldest, on the same entities."""
    third = max(1, values.shape[1] // 3)
    oldest, latest = _mean(values[:, :third]), _mean(values[:, -third:])
    seen = ~np.isnan(oldest + latest)
    old, new = _shares(oldest[seen], outcome[seen]), _shares(latest[seen], outcome[seen])
    return _evidence(new * np.sign(new.sum()) - old * np.sign(old.sum()))


def _shares(x: PerEntity, outcome: PerEntity) -> PerEntity:
    """Terms whose mean is AUC − ½, by the rank-sum identity AUC − ½ = cov(rank/n, y) / var(y)."""
    if min(outcome.sum(), len(outcome) - outcome.sum()) < FEWEST:
        return np.empty(0)
    ranks = pl.Series(x).rank().to_numpy() / len(x)
    return (ranks - ranks.mean()) * (outcome - outcome.mean()) / outcome.var()


def _evidence(shares: PerEntity) -> Evidence:
    if len(shares) == 0:
        return Evidence()
    return Evidence(float(shares.mean()), float(shares.std() / np.sqrt(len(shares))))


def _mean(values: PerStep) -> PerEntity:
    counts = (~np.isnan(values)).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(counts > 0, counts, np.nan)
