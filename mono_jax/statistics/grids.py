"""The hand-crafted feature sets that learned aggregation is measured against (section 5.1).

A grid maps a history's length and its breach thresholds to statistics.
"""

from collections.abc import Callable, Sequence

from mono_jax.statistics.library import (
    BreachCount,
    Early,
    Ewma,
    Excess,
    HighWater,
    Last,
    LowWater,
    Mean,
    Statistic,
    Sum,
    Trailing,
    Value,
)

WINDOWS = (3, 6, 12)
DECAYS = (0.5, 0.7, 0.85, 0.95)
THRESHOLDS = (2.0, 5.0, 10.0)


def aggregate(length: int, thresholds: Sequence[Value]) -> list[Statistic]:
    """Summaries that know nothing of order, and the last value."""
    return [Sum(), Mean(), HighWater(), LowWater(), Last()]


def practice(length: int, thresholds: Sequence[Value]) -> list[Statistic]:
    """What credit bureaus ship: trailing means and maxima, breach counts, the last value."""
    windows = [*(steps for steps in WINDOWS if steps < length), length]
    trailing = [Trailing(kind, steps) for kind in (Mean(), HighWater()) for steps in windows]
    return [*trailing, *map(BreachCount, thresholds), Last()]


def steelman(length: int, thresholds: Sequence[Value]) -> list[Statistic]:
    """A fixed sample of the family that the exposure RNN learns from."""
    return [*_smooth(thresholds), HighWater(), *map(BreachCount, thresholds)]


def union(length: int, thresholds: Sequence[Value]) -> list[Statistic]:
    """The practice and steelman grids, with their shared counts and maximum taken once."""
    return [*practice(length, thresholds), *_smooth(thresholds)]


def raw_lags(length: int, thresholds: Sequence[Value]) -> list[Statistic]:
    """No aggregation: one column for each step."""
    return [Early(Last(), step + 1) for step in range(length)]


def _smooth(thresholds: Sequence[Value]) -> list[Statistic]:
    return [*map(Ewma, DECAYS), *map(Excess, thresholds)]


GRIDS: dict[str, Callable[[int, Sequence[Value]], list[Statistic]]] = {
    grid.__name__: grid for grid in (aggregate, practice, steelman, union, raw_lags)
}
