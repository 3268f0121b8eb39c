"""Points, and the table from which they can be added up by hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Above, Both, Either, Node, Read, Reduce, Table, Weigh, ancestry
from mono_jax.exact.words import THRESHOLDED, core, describe, orientation
from mono_jax.statistics.library import Ewma, Value

FAR = "beyond 99% of the training data"
_EWMA = "from 0, each step makes it decay · itself + the step's value"
_LOGIC = "times this, of the ramps below: a AND b is a·b, and a OR b is 1 − (1 − a)(1 − b)"


@dataclass(frozen=True)
class Scale:
    """points = base − pdo · log₂(odds · odds of the event). As on a scorecard, more is safer.

    Attributes:
        base: The points at which the odds against the event are `odds` to 1.
        pdo: The points that double those odds. Make it negative for points that rise with risk.
    """

    base: float = 600.0
    odds: float = 50.0
    pdo: float = 20.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.base + self.odds + self.pdo) and self.odds > 0 and self.pdo):
            raise InputError(
                f"points need finite numbers, odds above 0 and a pdo that is not 0: {self}"
            )

    @property
    def slope(self) -> float:
        """Points for each unit of log-odds."""
        return -self.pdo / math.log(2)

    def points(self, logits: Value) -> Value:
        """One product and one sum, which keep order and give the same bits in SQL."""
        return (self.base + self.slope * math.log(self.odds)) + self.slope * logits


class Line(NamedTuple):
    """A line of the points table. Between two lines of a characteristic, interpolate.

    Attributes:
        attribute: What `value` stands for, where it is not a plain number.
        output: On lines that give no points: a function or a weight inside the term.
    """

    term: int | None
    characteristic: str
    value: float | None = None
    attribute: str | None = None
    points: float | None = None
    output: float | None = None


def points_table(model: ExactModel, scale: Scale = Scale()) -> pl.DataFrame:
    """The base points, then the terms from the most influential, then the rule for gaps.

    The corners that lie far beyond the training data come last, where they are out of the way.
    """
    lines = [Line(0, "base points", points=scale.points(model.logit.bias))]
    for number, term in enumerate(model.terms, start=1):
        rate = scale.slope * term.weight
        if isinstance(term.node, Table):
            for value, attribute, height in _knots(model, term.node):
                lines.append(Line(number, term.description, value, attribute, rate * height))
        else:
            formula = _LOGIC if isinstance(term.node, Both | Either) else "times its value"
            lines.append(Line(number, term.description, attribute=formula, points=rate))
        for node in reversed(ancestry(term.node)):
            lines += (
                []
                if node is term.node and isinstance(node, Table)
                else _workings(model, number, node)
            )
    for node in model.facts:
        if isinstance(node, Read):
            name = f"{node.name}, until it is first measured"
            lines.append(Line(None, name, node.fill, _level(model, node, node.fill)))
    lines.sort(key=lambda line: line.attribute == FAR)
    types = (pl.Int64, pl.String, pl.Float64, pl.String, pl.Float64, pl.Float64)
    table = pl.DataFrame(lines, dict(zip(Line._fields, types, strict=True)), orient="row")
    return table.with_columns(
        pl.col("points").round(3).replace(-0.0, 0.0), pl.col("value", "output").round_sig_figs(8)
    )


def id_column(schema: Schema | None) -> str:
    """The name of the ids in a table of scores: their own, unless the table needs that name."""
    name = schema.id if schema and schema.id else "row"
    taken = name.lower() in ("log_odds", "probability", "points", "base", "other")
    return "id" if taken or name.startswith(("reason_", "contribution_")) else name


def _knots(model: ExactModel, table: Table) -> list[tuple[float, str | None, float]]:
    """A table's corners in the user's units, with attributes. Text has one at each level."""
    sign, source = orientation(table.source), table.source
    knots = np.array(table.knots)
    if (text := _text(model, source)) is not None:
        read, levels = text
        knots = sign * np.arange(-1.0 if read.fill < 0 else 0.0, len(levels))
        attributes = [_level(model, source, sign * x) for x in knots]
    else:
        low, high, _ = model.ranges.get(source, (-np.inf, np.inf, 0.0))
        near = range(knots.searchsorted(low, "right") - 1, knots.searchsorted(high) + 1)
        attributes = [None if k in near else FAR for k in range(len(knots))]
    heights = ARRAYS.look_up(table, knots).tolist()
    return sorted(zip((sign * knots + 0.0).tolist(), attributes, heights, strict=True))


def _workings(model: ExactModel, number: int, node: Node) -> Iterator[Line]:
    """The constants inside a term that its description does not give in full."""
    name = describe(node, model.length)
    match node:
        case Table():
            label = f"g({name})" if model.facts[node].steps > 1 else f"ramp of {name}"
            yield from (
                Line(number, label, x, level, output=y) for x, level, y in _knots(model, node)
            )
        case Weigh(_, weights):
            label = "weight of each step, oldest first"
            yield from (Line(number, label, t, output=w) for t, w in enumerate(weights, start=1))
        case Above(source, threshold):
            yield Line(number, f"threshold of {name}", orientation(source) * threshold + 0.0)
        case Reduce(source, statistic):
            if isinstance(inner := core(statistic), Ewma):
                yield Line(number, f"decay of {name}", inner.decay, _EWMA)
            elif isinstance(inner, THRESHOLDED):
                threshold = orientation(source) * inner.threshold + 0.0
                yield Line(number, f"threshold of {name}", threshold)


def _text(model: ExactModel, node: Node) -> tuple[Read, tuple[str, ...]] | None:
    """The input and its levels, if the node holds one step of an input of text."""
    if (
        isinstance(node, Reduce)
        and len(range(model.length)[node.statistic.span(model.length)]) == 1
    ):
        node = node.source
    if not isinstance(node, Read):
        return None
    [column] = [each for each in model.series + model.columns if each.name == node.name]
    return (node, column.levels) if column.levels else None


def _level(model: ExactModel, node: Node, value: float) -> str | None:
    if (text := _text(model, node)) is None or value % 1:
        return None
    return text[1][int(value)] if value >= 0 else "(empty or unseen)"
