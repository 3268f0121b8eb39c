"""The engine for a few entities: Python's own floats, which cost far less to call than NumPy."""

import bisect
from collections.abc import Iterable

from mono_jax.data.histories import Histories
from mono_jax.exact.nodes import Node, Table, evaluate


class Floats:
    """An `Engine`. A value is one step of one entity."""

    def maximum(self, a: float, b: float, /) -> float:
        return a if a > b else b

    def minimum(self, a: float, b: float, /) -> float:
        return a if a < b else b

    def where(self, condition: bool, a: float, b: float, /) -> float:
        return a if condition else b

    def coalesce(self, x: float, otherwise: float, /) -> float:
        return x if x == x else otherwise

    def present(self, x: float, /) -> float:
        return 1.0 if x == x else 0.0

    def look_up(self, table: Table, x: float, /) -> float:
        start, value, slope, cap = table.lines[bisect.bisect_right(table.knots, x)]
        y = value + slope * (x - start)
        return y if y < cap else cap


FLOATS = Floats()


def score_each(nodes: Iterable[Node], root: Node, histories: Histories) -> list[float]:
    """`root` for each entity in turn. `nodes` is its `ancestry`."""
    names = [column.name for column in histories.series + histories.columns]
    entities = zip(histories.values.mT.tolist(), histories.static[..., None].tolist(), strict=True)
    inputs = (dict(zip(names, series + static, strict=True)) for series, static in entities)
    return [evaluate(nodes, each, FLOATS)[root][0] for each in inputs]
