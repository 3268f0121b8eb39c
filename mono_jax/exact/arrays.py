"""The NumPy engine. A value is one step of a block of entities, small enough to stay in cache.

Its shortcuts depend on the block, but none changes a bit of any result.
"""

import collections
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Histories
from mono_jax.exact.nodes import (
    BOUND,
    Above,
    Add,
    Inputs,
    Node,
    Read,
    Reduce,
    Seen,
    Steps,
    Table,
    accumulate,
    ancestry,
)
from mono_jax.exact.words import core
from mono_jax.statistics.library import HighWater, LowWater, Mean, Value

BLOCK_ROWS = 8192
BLOCK_CELLS = 4_000_000
TILE_CELLS = 32_768
FEW_KNOTS = 6
MANY_KNOTS = 64


class Arrays:
    """An `Engine`."""

    maximum = staticmethod(np.maximum)
    minimum = staticmethod(np.minimum)

    def where(self, condition: Value, a: Value, b: Value, /) -> Value:
        # Statistics choose between a count and zero, where a product is several times quicker.
        return condition * a if isinstance(b, float) and b == 0 else np.where(condition, a, b)

    def coalesce(self, x: Value, otherwise: Value, /) -> Value:
        return np.where(np.isnan(x), otherwise, x)

    def present(self, x: Value, /) -> Value:
        return (x == x).astype(np.float64)

    def look_up(self, table: Table, x: Value, /) -> Value:
        knots, first, last = table.segments[0], 0, len(table.knots)
        if last > FEW_KNOTS:
            first, last = knots.searchsorted((x.min(), x.max()), "right").tolist()
        if last - first <= MANY_KNOTS:  # counting has no branch to mispredict
            passed = (x[None, :] >= knots[first:last, None]).view(np.uint8)
            k = np.add.reduce(passed, axis=0, dtype=np.uint8).astype(np.intp)
        else:
            k = knots[first:last].searchsorted(x, "right")
        starts, values, slopes, caps = table.pieces[:, first:]
        y, work = starts.take(k, mode="wrap"), slopes.take(k, mode="wrap")
        np.subtract(x, y, out=y)
        y *= work
        y += values.take(k, out=work, mode="wrap")
        return np.minimum(y, caps.take(k, out=work, mode="wrap"), out=y)


ARRAYS = Arrays()


def apply(node: Node, inputs: Inputs, parents: Sequence[Steps]) -> Steps:
    """`node.apply`, with as many steps to a call as stay in cache."""
    match node:
        case Read(name):
            return _read(node, np.asarray(inputs[name]))
        case Seen(name, ever):
            seen = ~np.isnan(inputs[name])
            for step in range(1, len(seen)) if ever else ():
                seen[step] |= seen[step - 1]
            return seen.astype(np.float64)
        case Table() | Above() if isinstance(x := parents[0], np.ndarray):
            size = max(2 * BLOCK_ROWS // x.shape[1], 1)
            joined = [x[start : start + size].ravel() for start in range(0, len(x), size)]
            parts = node.apply(ARRAYS, inputs, [joined])
            return [step for part in parts for step in part.reshape(-1, x.shape[1])]
        case Reduce(source, statistic) if isinstance(x := parents[0], np.ndarray):
            x, inner = x[statistic.span(len(x))], core(statistic)
            if isinstance(inner, HighWater | LowWater):
                return [x.max(axis=0) if isinstance(inner, HighWater) else x.min(axis=0)]
            if isinstance(source, Seen) and isinstance(inner, Mean):  # counts add in any order
                return [inner.read((x.sum(axis=0),), len(x))]
    return node.apply(ARRAYS, inputs, parents)


def _read(node: Read, raw: Float[np.ndarray, "step entity"]) -> Float[np.ndarray, "step entity"]:
    x = raw if node.sign > 0 else -raw
    if x.min() >= -BOUND and x.max() <= BOUND:  # false if there is a gap
        return x
    x, latest = x.clip(-BOUND, BOUND), node.sign * min(max(node.fill, -BOUND), BOUND)
    for step, gaps in zip(x, np.isnan(x), strict=True):
        np.putmask(step, gaps, latest)
        latest = step
    return x


def inputs_of(histories: Histories) -> Inputs:
    """Each input as `[step, entity]`. Turning a tile at a time reads memory only once."""
    series = np.empty(histories.values.shape[::-1])
    size = max(TILE_CELLS // max(histories.length * len(histories.series), 1), 16)
    for start in range(0, len(histories), size):
        series[..., start : start + size] = histories.values[start : start + size].T
    static = np.ascontiguousarray(histories.static.T[:, None, :], np.float64)
    names = [column.name for column in histories.series + histories.columns]
    return dict(zip(names, [*series, *static], strict=True))


def sweep(nodes: Sequence[Node], histories: Histories) -> Iterator[tuple[slice, dict[Node, Steps]]]:
    """Each block's rows, and the values there of `nodes`, given in the order of `ancestry`."""
    for rows, inputs in _blocks(histories):
        values: dict[Node, Steps] = {}
        for node in nodes:
            values[node] = apply(node, inputs, [values[parent] for parent in node.parents])
        yield rows, values


def compute(roots: Sequence[Node], histories: Histories) -> Float[np.ndarray, "root entity"]:
    """The values of nodes that have one step."""
    result, order = np.empty((len(roots), len(histories))), ancestry(*roots)
    for rows, inputs in _blocks(histories):
        for row, value in zip(result, _stream(roots, order, inputs), strict=True):
            row[rows] = value
    return result


def score(nodes: Iterable[Node], logit: Add, histories: Histories) -> Float[np.ndarray, " entity"]:
    """`compute` of a sum, which adds each term as soon as it is known. `nodes` is its ancestry."""
    result, order = np.empty(len(histories)), [node for node in nodes if node is not logit]
    for rows, inputs in _blocks(histories):
        result[rows] = accumulate(logit.bias, logit.weights, _stream(logit.sources, order, inputs))
    return result


def _stream(roots: Sequence[Node], order: Sequence[Node], inputs: Inputs) -> Iterator[Value]:
    """Each root in turn. A value is let go after its last use, so that its memory is used again."""
    uses = collections.Counter([*roots, *(parent for node in order for parent in node.parents)])
    values: dict[Node, Steps] = {}

    def use(node: Node) -> Steps:
        uses[node] -= 1
        return values[node] if uses[node] else values.pop(node)

    pending = iter(order)
    for root in roots:
        while root not in values:
            node = next(pending)
            values[node] = apply(node, inputs, [use(parent) for parent in node.parents])
        yield use(root)[0]


def _blocks(histories: Histories) -> Iterator[tuple[slice, Inputs]]:
    cells = histories.length * len(histories.series) + len(histories.columns)
    size = max(min(BLOCK_ROWS, BLOCK_CELLS // cells), 1)
    for start in range(0, len(histories), size):
        rows = slice(start, start + size)
        yield rows, inputs_of(histories[rows])
