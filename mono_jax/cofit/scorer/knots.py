"""Piecewise-linear shapes, as sums of ramps that each rise from 0 to 1 between two knots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mono_jax.exact.nodes import Node, Table, tabulate

FINE = (0.0005, 0.03, 0.12, 0.27, 0.45, 0.62, 0.76, 0.87, 0.94, 0.98, 0.995, 0.9995)
COARSE = (0.002, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.998)
SAMPLE = 32_768

TAIL = np.array([1.0, 7.0, 255.0, 2.0**16 - 1, 2.0**40 - 1])
"""Knots beyond the data, in multiples of the data's range."""
TAIL_RISE = 0.05
"""The share of a shape's whole rise that it gains again with each doubling out there."""


class Knots(NamedTuple):
    """Increasing positions, and their ranks in [0, 1]."""

    positions: Float[np.ndarray, " knot"]
    ranks: Float[np.ndarray, " knot"]


def place(x: np.ndarray, ranks: Sequence[float] | np.ndarray, grain: float = 0.0) -> Knots:
    """Knots near the quantiles `ranks` of x, whose last axis is the shuffled rows.

    A repeated value counts for the square root of its repeats, so that a spike at zero does not
    swallow every knot. Knots within `grain`, or within rounding, of each other are one.
    """
    rows = max(SAMPLE * x.shape[-1] // x.size, 256)
    distinct, counts = np.unique(x[..., :rows], return_counts=True)
    mass = np.cumsum(np.sqrt(counts))
    chosen = np.unique(mass.searchsorted(np.multiply(ranks, mass[-1])))
    middles = (mass[chosen] - 0.5 * np.sqrt(counts[chosen])) / mass[-1]
    positions = distinct[chosen]
    apart = np.diff(positions) > 1e-14 * np.abs(positions[1:]) + grain + 1e-150
    kept = np.append(True, apart)
    return Knots(positions[kept], middles[kept])


def ramps(x: Float[np.ndarray, " row"], positions: np.ndarray) -> Float[np.ndarray, "ramp row"]:
    """In float32, which is ample for values in [0, 1] and doubles the speed of every product."""
    basis, work = np.empty((len(positions) - 1, len(x)), np.float32), np.empty(len(x))
    for ramp, low, high in zip(basis, positions[:-1], positions[1:], strict=True):
        x.clip(low, high, out=work)
        work -= low
        np.multiply(work, 1 / (high - low), out=ramp, casting="same_kind")
    return basis


def shape(source: Node, positions: np.ndarray, rises: np.ndarray, tails: bool) -> Table:
    """The table Σ risesₖ · rampₖ.

    With `tails` it goes on rising beyond the data, as a logarithm does. Extreme entities then keep
    their order where a flat table would tie them, and yet no one statistic drowns the others.
    """
    values = np.append(0.0, np.cumsum(rises))
    if tails:
        reach = max(positions[-1] - positions[0], 1e-12 * np.abs(positions).max()) * TAIL
        gain = TAIL_RISE * values[-1] * np.log2(1 + TAIL)
        positions = np.concatenate([positions[0] - reach[::-1], positions, positions[-1] + reach])
        values = np.concatenate([-gain[::-1], values, values[-1] + gain])
    return tabulate(source, positions, values)
