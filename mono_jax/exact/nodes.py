"""The nine kinds of node, and their evaluation.

A node's value is a list: one item for each step, oldest first, or a single item once time has been
reduced away. Nodes use only float64 addition in a fixed order, products of non-negatives or by a
non-negative constant, min, max and comparison. Rounding keeps the order of each of these, so a
graph that is monotone on paper is monotone bit for bit, and gives the same bits on every engine.
"""

import abc
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from mono_jax.statistics.library import Ops, Statistic, Value, fold

BOUND = 1e100
"""Inputs are clipped to ±BOUND, which leaves every sum far from overflow."""

Steps: TypeAlias = Sequence[Value] | np.ndarray
Inputs: TypeAlias = Mapping[str, Steps]
"""Each input's raw values, by name. A static column has one step."""


class Engine(Ops, Protocol):
    """What nodes need beyond a statistic's operations."""

    def coalesce(self, x: Value, otherwise: Value, /) -> Value:
        """x, or `otherwise` where x is a gap."""

    def present(self, x: Value, /) -> Value:
        """0.0 where x is a gap, and 1.0 elsewhere."""

    def look_up(self, table: "Table", x: Value, /) -> Value:
        """The formula in `Table`'s docstring."""


class Node(abc.ABC):
    """A value computed from the inputs and from other nodes. Nodes compare by identity."""

    @functools.cached_property
    def parents(self) -> tuple["Node", ...]:
        """The nodes among the fields, in order: `apply` is given their values."""
        fields = getattr(self, "sources", vars(self).values())
        return tuple(field for field in fields if isinstance(field, Node))

    @abc.abstractmethod
    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps: ...


@dataclass(frozen=True, eq=False)
class Read(Node):
    """sign · an input. A gap takes the previous reading, or `fill` if there has been none."""

    name: str
    sign: int
    fill: float

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        latest, steps = self.fill, []
        for x in inputs[self.name]:
            latest = ops.coalesce(x, latest)
            bounded = ops.minimum(ops.maximum(latest, -BOUND), BOUND)
            steps.append(bounded if self.sign > 0 else -1.0 * bounded)
        return steps


@dataclass(frozen=True, eq=False)
class Seen(Node):
    """1 at the steps that have a reading or, if `ever`, from the first reading on."""

    name: str
    ever: bool

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        steps: list[Value] = []
        for seen in map(ops.present, inputs[self.name]):
            steps.append(ops.maximum(steps[-1], seen) if self.ever and steps else seen)
        return steps


@dataclass(frozen=True, eq=False)
class Table(Node):
    """A piecewise-linear function through (knots, values), flat beyond the outer knots.

    With v clipped to the outer knots and k the last knot at or below it,

        min(values[k] + slopes[k] · (v − knots[k]), caps[k])

    The cap is the higher end of the segment, so rounding cannot lift one segment above the next.
    """

    source: Node
    knots: tuple[float, ...]
    values: tuple[float, ...]

    @functools.cached_property
    def segments(self) -> np.ndarray:
        """The rows knots, values, slopes and caps. The last knot has a flat segment of its own."""
        x, y = np.array(self.knots), np.array(self.values)
        slopes = np.append(np.diff(y) / np.diff(x), 0.0)
        return np.array([x, y, slopes, np.maximum(y, np.append(y[1:], y[-1]))])

    @functools.cached_property
    def pieces(self) -> np.ndarray:
        """`segments` by the number of knots at or below v, so that v needs no clipping."""
        below = [[0.0], [self.values[0]], [0.0], [self.values[0]]]
        pieces = np.concatenate([below, self.segments], axis=1)
        pieces[0, -1] = 0.0  # the outer pieces are flat, and v − 0 cannot overflow
        return pieces

    @functools.cached_property
    def lines(self) -> list[list[float]]:
        """The columns of `pieces`, as Python's floats."""
        return self.pieces.T.tolist()

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [ops.look_up(self, x) for x in parents[0]]


@dataclass(frozen=True, eq=False)
class Above(Node):
    """1 where the source is above `threshold`, and 0 elsewhere."""

    source: Node
    threshold: float

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [ops.where(x > self.threshold, 1.0, 0.0) for x in parents[0]]


@dataclass(frozen=True, eq=False)
class Reduce(Node):
    """One of the library's statistics, over the source's steps."""

    source: Node
    statistic: Statistic

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [fold(self.statistic, parents[0], ops)]


@dataclass(frozen=True, eq=False)
class Weigh(Node):
    """Σ wₜ·xₜ over the source's steps, oldest first, with every wₜ ≥ 0."""

    source: Node
    weights: tuple[float, ...]

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [accumulate(0.0, self.weights, parents[0])]


@dataclass(frozen=True, eq=False)
class Add(Node):
    """bias + Σ wᵢ·sourceᵢ at each step, from left to right, with every wᵢ ≥ 0."""

    sources: tuple[Node, ...]
    weights: tuple[float, ...]
    bias: float = 0.0

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        steps = zip(*parents, strict=True) if parents else [()]
        return [accumulate(self.bias, self.weights, step) for step in steps]


@dataclass(frozen=True, eq=False)
class Both(Node):
    """a·b, the AND of two values in [0, 1]."""

    first: Node
    second: Node

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [a * b for a, b in zip(*parents, strict=True)]


@dataclass(frozen=True, eq=False)
class Either(Node):
    """1 − (1 − a)(1 − b), the OR of two values in [0, 1]. a + b − ab would invert by rounding."""

    first: Node
    second: Node

    def apply(self, ops: Engine, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
        return [1.0 - (1.0 - a) * (1.0 - b) for a, b in zip(*parents, strict=True)]


def tabulate(source: Node, knots: np.ndarray, values: np.ndarray) -> Table:
    """A table through these points, less the ones inside a flat stretch or beyond the last bend."""
    moves = np.diff(values) != 0
    kept = np.append(moves, False) | np.append(False, moves)
    kept[0] |= not moves.any()
    return Table(source, tuple(knots[kept].tolist()), tuple(values[kept].tolist()))


def ancestry(*roots: Node) -> list[Node]:
    """`roots` and every node behind them, each once and after its parents."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            order.setdefault(node)
        elif node not in order:
            pending += [(node, True), *((parent, False) for parent in reversed(node.parents))]
    return list(order)


def evaluate(nodes: Iterable[Node], inputs: Inputs, ops: Engine) -> dict[Node, Steps]:
    """The value of each of `nodes`, which must come in the order of `ancestry`."""
    values: dict[Node, Steps] = {}
    for node in nodes:
        values[node] = node.apply(ops, inputs, [values[parent] for parent in node.parents])
    return values


def accumulate(total: Value, weights: Iterable[float], values: Iterable[Value]) -> Value:
    """total + Σ wᵢ·xᵢ, from left to right."""
    for weight, x in zip(weights, values, strict=True):
        if weight != 0:
            total = total + (x if weight == 1 else weight * x)
    return total
