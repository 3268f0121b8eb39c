"""The statistics that a term can shape, and how each one's own parameters are learned."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.knots import shape
from mono_jax.cofit.scorer.local import Lens
from mono_jax.cofit.scorer.priors import Smooth
from mono_jax.cofit.scorer.quadratic import Quadratic, freedom
from mono_jax.cofit.scorer.rows import Rows, Source
from mono_jax.cofit.scorer.terms import Term
from mono_jax.cofit.scorer.timing import HATS, Timing, best_timing, block_starts, hats, within
from mono_jax.exact.arrays import apply
from mono_jax.exact.nodes import Above, Node, Reduce
from mono_jax.statistics.library import LongestRun, Statistic

INNER_BEND = 0.3
"""The share of its own rise by which a ramp of g is expected to depart from a plain shape."""
EVEN = 0.2
"""The share of an even rise that is added to a ramp's own, so that a flat one can still move."""
FLAT = 0.5
"""A search stops once its neighbours are within this many nats."""
BLOCK_CELLS = 65_536

Cut = TypeVar("Cut", "Run", "Breaches")


class Feature:
    """A node with one value for each entity.

    Attributes:
        parameters: How many were learned, beyond the shape's.
        exempt: Whether its shape may fall.
        nominal: Whether its values are categories.
        unbounded: Whether values beyond the training range can occur.
        grain: The least distance between its knots.
    """

    source: Source | None
    node: Node

    @property
    def parameters(self) -> float:
        return 0.0

    @property
    def exempt(self) -> bool:
        return self.source is not None and self.source.exempt

    @property
    def nominal(self) -> bool:
        return False

    @property
    def unbounded(self) -> bool:
        return not self.exempt

    @property
    def grain(self) -> float:
        return 0.0

    def values(self, rows: Rows) -> Float[np.ndarray, " row"]:
        return np.asarray(rows.steps(self.node)[0], np.float64)

    def improve(self, rows: Rows, lens: Lens) -> Self:
        """A better feature of the same kind, or this very object."""
        return self


@dataclass(frozen=True, eq=False)
class Fixed(Feature):
    """A statistic with nothing to learn."""

    source: Source
    node: Node

    @property
    def nominal(self) -> bool:
        return self.source.nominal


class Average(Fixed):
    """A mean or an EWMA of the values as they are."""


@dataclass(frozen=True, eq=False)
class Gaps(Feature):
    """A statistic of when a series was measured."""

    source: Source
    node: Node

    @property
    def exempt(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Extreme(Feature):
    """The high- or low-water mark of a window."""

    source: Source
    statistic: Statistic
    start: int
    stop: int

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        windowed = within(self.statistic, self.start, self.stop, self.source.length)
        return Reduce(self.source.node, windowed)

    @property
    def parameters(self) -> float:
        return (self.start > 0) + (self.stop < self.source.length)

    def improve(self, rows: Rows, lens: Lens) -> Self:
        def margin(start: int, stop: int) -> float:
            other = dataclasses.replace(self, start=start, stop=stop)
            return lens.gain(other.values(rows)) - rows.price * other.parameters

        stride = max((self.stop - self.start) // 4, 1)
        start = climb(lambda k: margin(k, self.stop), self.start, stride, range(self.stop))
        stops = range(start + 1, self.source.length + 1)
        stop = climb(lambda k: margin(start, k), self.stop, stride, stops)
        moved = (start, stop) != (self.start, self.stop)
        return dataclasses.replace(self, start=start, stop=stop) if moved else self


@dataclass(frozen=True, eq=False)
class Run(Feature):
    """The longest run above `source.cuts[cut]`."""

    source: Source
    cut: int

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        return Reduce(self.source.node, LongestRun(float(self.source.cuts[self.cut])))

    @property
    def parameters(self) -> float:
        return 1.0

    def improve(self, rows: Rows, lens: Lens) -> "Run":
        return _best_cut(self, rows, lens)


class Timed(Feature):
    """Σ wₜ·uₜ, where u is the node `inner`, which spans about 0 to 1."""

    source: Source
    timing: Timing
    inner: Node

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        return self.timing.apply(self.inner)

    def values(self, rows: Rows) -> Float[np.ndarray, " row"]:
        return np.asarray(apply(self.node, {}, [rows.recent(self.inner)])[0], np.float64)

    @property
    def grain(self) -> float:
        """Old steps weigh next to nothing, and a ramp that narrow would be too steep to tune."""
        return 1e-6 * float(self.timing.weights().sum())


@dataclass(frozen=True, eq=False)
class Breaches(Timed):
    """Σ wₜ·1[xₜ > τ], with τ = `source.cuts[cut]`."""

    source: Source
    cut: int
    timing: Timing

    @functools.cached_property
    def inner(self) -> Node:  # type: ignore[override]
        return Above(self.source.node, float(self.source.cuts[self.cut]))

    @property
    def parameters(self) -> float:
        return 1.0 + self.timing.parameters

    def improve(self, rows: Rows, lens: Lens) -> "Breaches":
        timing = _best_timing(self, rows, lens)
        timed = self if timing == self.timing else dataclasses.replace(self, timing=timing)
        same_scale = lens.term is None or timed is self
        return _best_cut(timed, rows, lens) if same_scale else timed


@dataclass(frozen=True, eq=False)
class Channel(Timed):
    """Σ wₜ·g(xₜ), where g = Σ risesₖ·rampₖ climbs from 0 to 1 over the source's knots."""

    source: Source
    rises: Float[np.ndarray, " ramp"]
    timing: Timing
    freedom: float = 0.0

    @functools.cached_property
    def inner(self) -> Node:  # type: ignore[override]
        return shape(self.source.node, self.source.knots.positions, self.rises, tails=True)

    @property
    def parameters(self) -> float:
        return self.freedom + self.timing.parameters

    def tangents(self, rows: Rows, term: Term) -> Float[np.ndarray, "m row"]:
        """How the log-odds move with each of g's rises, and with smooth changes of w."""
        weights, steps = self.timing.weights(), np.array(rows.recent(self.inner), np.float32)
        shifts = (weights.max() * hats(len(steps), HATS)).astype(np.float32) @ steps
        parts = np.concatenate([_ramp_sums(self.source, weights)[self.rises > 0], shifts])
        return parts * term.slopes().astype(np.float32)[None, :]

    def improve(self, rows: Rows, lens: Lens) -> Self:
        """The best w for this g, then the best g for that w."""
        timing = _best_timing(self, rows, lens)
        before, after = self.timing.weights(), timing.weights()
        parts = _ramp_sums(self.source, after * (before.sum() / after.sum()))
        parts /= 1 if lens.term else np.float32(before.sum())
        gram, slope = lens.blend(parts, self.rises)
        scale = 1.0
        if lens.term is None:  # no shape carries the scale yet, so the prior must be told it
            scale = max(self.rises @ slope / (self.rises @ gram @ self.rises + 1e-9), 0.1)
        rises = self.rises
        for _ in range(3):
            near = np.convolve(np.pad(rises, 1, mode="edge"), (0.25, 0.5, 0.25), "valid")
            prior = Smooth.over(self.source.knots, INNER_BEND * (near + EVEN / len(rises)))
            precision = prior.precision(rises) / scale**2
            rises = Quadratic(gram + precision, slope).maximise()
            if not rises.any():
                return dataclasses.replace(self, timing=timing)
            rises /= rises.sum()
        size = self.freedom if lens.term else freedom(gram, precision, rises > 0).sum() - 1
        return dataclasses.replace(self, rises=rises, timing=timing, freedom=max(size, 0.0))


def climb(score: Callable[[int], float], start: int, stride: int, domain: range) -> int:
    """A local maximum of `score`, by steps that halve whenever neither neighbour is better."""
    score, here = functools.cache(score), start
    while stride:
        around = [min(max(here + step, domain[0]), domain[-1]) for step in (-stride, stride)]
        best = max(around, key=score)
        if score(best) > score(here) + 0.1 * FLAT:
            here = best
        elif min(map(score, around)) > score(here) - FLAT:
            break
        else:
            stride //= 2
    return here


def _best_cut(feature: Cut, rows: Rows, lens: Lens) -> Cut:
    def gain(cut: int) -> float:
        return lens.gain(dataclasses.replace(feature, cut=cut).values(rows))

    count = len(feature.source.cuts)
    stride = max(count // (16 if lens.term is None else 64), 1)
    cut = climb(gain, feature.cut, stride, range(count))
    return feature if cut == feature.cut else dataclasses.replace(feature, cut=cut)


def _best_timing(feature: Timed, rows: Rows, lens: Lens) -> Timing:
    length, weights = feature.source.length, feature.timing.weights()
    parts, starts = np.array(rows.recent(feature.inner), np.float32), block_starts(length)
    if len(starts) < length:
        sizes = np.diff(starts, append=length)
        parts = (np.add.reduceat(parts, starts) / sizes[0]).astype(np.float32)
        weights = np.add.reduceat(weights, starts)
    return best_timing(lens.blend(parts, weights), length, rows.price)


def _ramp_sums(source: Source, weights: np.ndarray) -> Float[np.ndarray, "ramp row"]:
    """Σ wₜ·rampₖ(xₜ), a block of rows at a time so that each is read from memory once."""
    used = np.flatnonzero(weights)
    x, weights = source.x[used[0] : used[-1] + 1], weights[used[0] : used[-1] + 1]
    positions = source.knots.positions
    sums, size = np.empty((len(positions) - 1, x.shape[1])), max(BLOCK_CELLS // len(x), 64)
    for start in range(0, x.shape[1], size):
        block = np.ascontiguousarray(x[:, start : start + size])
        for k, row in enumerate(sums):
            row[start : start + size] = weights @ block.clip(positions[k], positions[k + 1])
    sums -= weights.sum() * positions[:-1, None]
    return (sums / np.diff(positions)[:, None]).astype(np.float32)
