"""A channel's weights over time, wₜ ≥ 0, and the search for them.

Given the quadratic in w, trying a profile costs T² and no pass over the rows, so thousands are
tried. The simplest profile that the evidence allows wins: each parameter pays the gate's price.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.exact.nodes import Node, Reduce, Weigh
from mono_jax.statistics.library import Early, Ewma, Mean, Statistic, Trailing

MAX_BLOCKS = 256
"""Longer histories are searched in blocks of steps."""
HATS = 8
"""The knots of a smooth profile."""
DECAY = 0.25
"""What a decay counts for among the parameters: an even mean is no likelier than a fading one."""


def within(statistic: Statistic, start: int, stop: int, length: int) -> Statistic:
    """`statistic` of the steps from `start` up to, and without, `stop`."""
    if stop < length:
        statistic = Early(statistic, stop - start)
    return Trailing(statistic, length - start) if start else statistic


@dataclass(frozen=True)
class Window:
    """wₜ = decay^(stop − 1 − t) inside a window. A decay above 1 favours the early steps."""

    length: int
    start: int
    stop: int
    decay: float = 1.0

    @property
    def parameters(self) -> float:
        return float(_parameters(self.length, self.start, self.stop, self.decay))

    def weights(self) -> Float[np.ndarray, " time"]:
        weights, size = np.zeros(self.length), self.stop - self.start
        flat = self.decay == 1
        weights[self.start : self.stop] = 1 / size if flat else self.decay ** np.arange(size)[::-1]
        return weights

    def apply(self, source: Node) -> Node:
        statistic = Mean() if self.decay == 1 else Ewma(self.decay)
        return Reduce(source, within(statistic, self.start, self.stop, self.length))


@dataclass(frozen=True)
class Free:
    """Any weights."""

    values: tuple[float, ...]
    parameters: int

    def weights(self) -> Float[np.ndarray, " time"]:
        return np.array(self.values)

    def apply(self, source: Node) -> Node:
        return Weigh(source, self.values)


Timing: TypeAlias = Window | Free


def block_starts(length: int) -> np.ndarray:
    """The first step of each block."""
    return np.arange(0, length, -(-length // MAX_BLOCKS))


def hats(length: int, count: int) -> Float[np.ndarray, "hat time"]:
    """At most `count` evenly spaced triangles, which add up to 1 at every step."""
    count = min(count, length)
    centres = np.linspace(0, length - 1, count)
    return np.array([np.interp(np.arange(length), centres, row) for row in np.eye(count)])


def best_timing(gain: Quadratic, length: int, price: float) -> Timing:
    """The timing with the greatest gain less its charge. `gain` is in the blocks' weights."""
    starts = block_starts(length)
    choices: list[tuple[float, Timing]] = [_best_window(gain, length, price)]
    for count in sorted({min(HATS, len(starts)), len(starts)}):
        basis = hats(len(starts), count)
        heights = Quadratic(basis @ gain.gram @ basis.T, basis @ gain.slope).maximise()
        # Choosing which steps count is a parameter too, or two lucky lags would beat a decay.
        parameters = int(np.count_nonzero(heights)) + 1
        if heights.any():
            weights = np.repeat(heights @ basis, np.diff(starts, append=length))
            margin = gain.along((heights @ basis)[None, :])[0] - price * parameters
            choices.append((margin, Free(tuple((weights / weights.sum()).tolist()), parameters)))
    return max(choices, key=lambda choice: choice[0])[1]


def _best_window(gain: Quadratic, length: int, price: float) -> tuple[float, Window]:
    """A coarse grid over start, stop and decay, then a full sweep of each in turn."""
    steps = block_starts(length)
    edges = np.append(steps, length)

    def best(start: np.ndarray, stop: np.ndarray, decay: np.ndarray) -> tuple[float, Window]:
        start, stop, decay = (a.ravel() for a in np.meshgrid(start, stop, decay))
        start, stop, decay = (a[start < stop] for a in (start, stop, decay))
        decay = np.where(stop - start > 1, decay, 1.0)
        inside = (start[:, None] <= steps[None, :]) & (steps[None, :] < stop[:, None])
        age = np.where(decay < 1, stop - 1, start)[:, None] - steps[None, :]
        profiles = inside * np.exp(np.clip(age * np.log(decay)[:, None], -60, 0))
        margins = gain.along(profiles) - price * _parameters(length, start, stop, decay)
        k = margins.argmax()
        return margins[k], Window(length, int(start[k]), int(stop[k]), float(decay[k]))

    coarse = np.unique(edges[np.linspace(0, len(steps), 9).round().astype(int)])
    found = []
    for stops in (coarse, edges[-1:]):
        margin, window = best(coarse, stops, _decays(length, 6))
        for _ in range(2):
            start, stop = np.array([window.start]), np.array([window.stop])
            _, window = best(edges, stop, np.array([window.decay]))
            _, window = best(np.array([window.start]), edges, np.array([window.decay]))
            start, stop = np.array([0, window.start]), np.array([window.stop])
            margin, window = best(start, stop, _decays(length, 96))
        found.append((margin, window))
    return max(found, key=lambda choice: choice[0])


def _decays(length: int, count: int) -> np.ndarray:
    """1, and decays and growths whose time constants are evenly spaced in the logarithm."""
    fading = np.exp(-1 / np.geomspace(0.4, 6 * length, count))
    growing = np.exp(1 / np.geomspace(max(length / 30, 0.7), 6 * length, count // 2))
    return np.concatenate([[1.0], fading, growing])


def _parameters(length: int, start: ArrayLike, stop: ArrayLike, decay: ArrayLike) -> np.ndarray:
    return np.not_equal(start, 0) * 1 + np.not_equal(stop, length) + DECAY * np.not_equal(decay, 1)
