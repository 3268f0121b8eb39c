"""The proof that a graph is monotone, by induction over its nodes (docs/guarantee.md).

Fix the pattern of gaps and the free inputs. Then every node either *rises*, meaning that it never
falls when a signed input moves in its direction, or is *exempt*, meaning that it reads the value
of no signed input and so does not move at all. Each rule below says why its kind of node keeps
that true, or refuses it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mono_jax.data.histories import Column
from mono_jax.errors import InputError
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.nodes import (
    BOUND,
    Above,
    Add,
    Both,
    Either,
    Node,
    Read,
    Reduce,
    Seen,
    Table,
    Weigh,
    ancestry,
)
from mono_jax.statistics import library

STATISTICS = (
    library.BreachCount,
    library.Early,
    library.Ewma,
    library.Excess,
    library.HighWater,
    library.Last,
    library.LongestRun,
    library.LowWater,
    library.Mean,
    library.Sum,
    library.Trailing,
)


@dataclass(frozen=True)
class Fact:
    """What is proved of a node.

    Attributes:
        steps: The number of items in its value.
        low, high: Finite bounds on it, for any input. They rule out overflow, and so NaN.
        names: The inputs behind it.
        exempt: Whether it reads the value of no signed input.
    """

    steps: int
    low: float
    high: float
    names: frozenset[str]
    exempt: bool


def prove(
    logit: Node, series: Sequence[Column], columns: Sequence[Column], length: int
) -> dict[Node, Fact]:
    """The facts of every node behind `logit`, in the order of `ancestry`.

    Raises:
        InputError: If a node could lower the score, overflow, or fail to evaluate.
    """
    inputs = {c.name: (c, length) for c in series} | {c.name: (c, 1) for c in columns}
    if len(inputs) < len(series) + len(columns):
        raise InputError("two of the model's inputs have the same name")
    facts: dict[Node, Fact] = {}
    for index, node in enumerate(ancestry(logit)):
        try:
            with np.errstate(all="ignore"):
                if isinstance(node, Read | Seen):
                    _require(node.name in inputs, f"reads the unknown input {node.name!r}")
                    fact = _of_input(node, *inputs[node.name])
                else:
                    fact = _of_derived(node, [facts[parent] for parent in node.parents])
            _require(math.isfinite(fact.low) and math.isfinite(fact.high), "can overflow")
        except InputError as error:
            kind = type(node).__name__
            raise InputError(f"the model is not monotone: node {index} ({kind}) {error}") from None
        facts[node] = fact
    if facts[logit].steps != 1:
        raise InputError("the model's last node gives a series, not a score")
    return facts


def _of_input(node: Read | Seen, column: Column, steps: int) -> Fact:
    names = frozenset([column.name])
    if isinstance(node, Seen):
        return Fact(steps, 0.0, 1.0, names, exempt=True)
    signs = (column.direction,) if column.direction else (-1, 1)
    _require(node.sign in signs, f"reads {column.name!r} against its direction")
    _require(math.isfinite(node.fill), "fills gaps with a value that is not finite")
    return Fact(steps, -BOUND, BOUND, names, exempt=column.direction == 0)


def _of_derived(node: Node, parents: Sequence[Fact]) -> Fact:
    exempt = all(parent.exempt for parent in parents)
    _require(len({parent.steps for parent in parents}) <= 1, "joins a series and a single value")
    _check(node, parents, exempt)
    names = frozenset().union(*(parent.names for parent in parents))
    if parents and parents[0].steps > 1:  # reasons could not be traced through such a node
        _require(len(names) == 1, "joins two series step by step")
    if isinstance(node, Table):
        return Fact(parents[0].steps, min(node.values), max(node.values), names, exempt)
    # Every other node rises with its parents, so its bounds are its values at theirs.
    ends = [[np.array([parent.low, parent.high])] * parent.steps for parent in parents]
    value = node.apply(ARRAYS, {}, ends)
    low, high = np.broadcast_to(value[0], 2).tolist()
    return Fact(len(value), low, high, names, exempt)


def _check(node: Node, parents: Sequence[Fact], exempt: bool) -> None:
    match node:
        case Table(_, knots, values):
            _require(0 < len(knots) == len(values), "needs one value for each knot")
            widths = np.diff(knots)
            _require((widths > 0).all(), "has knots out of order")
            finite = np.isfinite(node.segments).all() and np.isfinite(widths).all()
            _require(finite, "has a knot, value or slope that is not finite")
            _require(exempt or (np.diff(values) >= 0).all(), "has values that fall")
        case Weigh(_, weights) | Add(_, weights):
            expected = parents[0].steps if isinstance(node, Weigh) else len(parents)
            _require(len(weights) == expected, f"needs {expected} weights")
            _require(all(weight >= 0 for weight in weights), "has a negative weight")
            _require(any(weights) or not weights, "has no weight above 0")
        case Both() | Either():
            inside = all(parent.low >= 0 and parent.high <= 1 for parent in parents)
            _require(inside, "joins values that can leave [0, 1]")
        case Reduce(_, statistic):
            _check_statistic(statistic)
        case Above(_, threshold):
            _require(math.isfinite(threshold), "has a threshold that is not finite")
        case _:
            _require(False, "is of no known kind")


def _check_statistic(statistic: library.Statistic) -> None:
    """The library proves each statistic monotone, given that a decay is not negative."""
    _require(type(statistic) in STATISTICS, f"uses {type(statistic).__name__}, which has no rule")
    match statistic:
        case library.Early() | library.Trailing():
            _check_statistic(statistic.statistic)
        case library.Ewma(decay):
            _require(decay >= 0, "has a negative decay")
        case (
            library.BreachCount(threshold)
            | library.Excess(threshold)
            | library.LongestRun(threshold)
        ):
            _require(math.isfinite(threshold), "has a threshold that is not finite")


def _require(condition: bool | np.bool_, otherwise: str) -> None:
    if not condition:
        raise InputError(otherwise)
