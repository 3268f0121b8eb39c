"""The NumPy engine. A value is one step of a block of entities, small enough to stay in cache."""

from collections.abc import Iterator, Sequence

import numpy as np

from mono_jax.data.histories import Histories
from mono_jax.exact.nodes import Inputs, Node, Steps, Table, ancestry, evaluate
from mono_jax.statistics.library import Value

BLOCK_ROWS = 8192
BLOCK_CELLS = 2_000_000
FEW_KNOTS = 64


class Arrays:
    """An `Engine`. Its shortcuts depend on the block, but none changes a bit of any result."""

    maximum = staticmethod(np.maximum)
    minimum = staticmethod(np.minimum)

    def where(self, condition: Value, a: Value, b: Value, /) -> Value:
        # Statistics choose between a count and zero, where a product is several times quicker.
        return condition * a if isinstance(b, float) and b == 0 else np.where(condition, a, b)

    def coalesce(self, x: Value, otherwise: Value, /) -> Value:
        gap = np.isnan(x)
        return np.where(gap, otherwise, x) if gap.any() else x

    def present(self, x: Value, /) -> Value:
        return (x == x).astype(np.float64)

    def look_up(self, table: Table, x: Value, /) -> Value:
        knots, values, slopes, caps = table.segments
        low, high = x.min(), x.max()
        if low < knots[0] or high > knots[-1]:
            x = np.minimum(np.maximum(x, knots[0]), knots[-1])
        first, last = np.maximum(knots.searchsorted((low, high), "right"), 1)
        if last - first <= FEW_KNOTS:  # counting has no branch to mispredict
            passed = x[None, :] >= knots[first:last, None]
            k = passed.view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.intp)
            k += first - 1
        else:
            k = knots.searchsorted(x, "right") - 1
        y = x - knots.take(k, mode="wrap")
        y *= slopes.take(k, mode="wrap")
        y += values.take(k, mode="wrap")
        return np.minimum(y, caps.take(k, mode="wrap"), out=y)


ARRAYS = Arrays()


def inputs_of(histories: Histories) -> Inputs:
    """Each input as `[step, entity]`."""
    series = np.ascontiguousarray(histories.values.transpose(2, 1, 0), np.float64)
    static = np.ascontiguousarray(histories.static.T[:, None, :], np.float64)
    names = [column.name for column in histories.series + histories.columns]
    return dict(zip(names, [*series, *static], strict=True))


def sweep(nodes: Sequence[Node], histories: Histories) -> Iterator[tuple[slice, dict[Node, Steps]]]:
    """Each block's rows, and the values there of `nodes`, given in the order of `ancestry`."""
    cells = histories.length * len(histories.series) + len(histories.columns)
    size = max(min(BLOCK_ROWS, BLOCK_CELLS // cells), 1)
    for start in range(0, len(histories), size):
        rows = slice(start, start + size)
        yield rows, evaluate(nodes, inputs_of(histories[rows]), ARRAYS)


def compute(roots: Sequence[Node], histories: Histories) -> np.ndarray:
    """`[root, entity]`: the values of nodes that have one step."""
    result = np.empty((len(roots), len(histories)))
    for rows, values in sweep(ancestry(*roots), histories):
        for row, root in zip(result, roots, strict=True):
            row[rows] = values[root][0]
    return result
