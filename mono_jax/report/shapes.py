"""Pictures of an exact model: each term's shape, and each channel's transform and time weights."""

import functools
import textwrap
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.model import ExactModel, Term
from mono_jax.exact.nodes import Add, Both, Either, Node, Read, Reduce, Table, Weigh, ancestry
from mono_jax.exact.words import core, describe, orientation
from mono_jax.report.figures import panels
from mono_jax.statistics.library import Ewma, Sum

COLUMNS = 3
TICKS = 5
MAX_LEVELS = 16
SHAPE, INNER = "#111111", "#0072b2"

Panel = Callable[[Axes], None]


def plot_shapes(model: ExactModel, terms: int = 12) -> Figure:
    """The most influential `terms`, over the range of the training data, in the user's units."""
    drawings = dict(pair for term in model.terms[:terms] for pair in _panels(model, term)).values()
    count = max(len(drawings), 1)
    figure, axes = panels(-(-count // COLUMNS), min(count, COLUMNS))
    for draw, panel in zip(drawings, axes, strict=False):
        draw(panel)
    if not drawings:
        _label(axes[0], model.describe(), "", "log-odds")
    for panel in axes[count:]:
        panel.set_visible(False)
    return figure


def time_weights(node: Reduce | Weigh, length: int) -> np.ndarray:
    """Each step's weight, oldest first, as a share of the largest."""
    if isinstance(node, Weigh):
        weights = np.array(node.weights)
    else:
        weights, inner = np.zeros(length), core(node.statistic)
        read = weights[node.statistic.span(length)]
        read[:] = (inner.decay if isinstance(inner, Ewma) else 1.0) ** np.arange(len(read))[::-1]
    return weights / weights.max()


def _panels(model: ExactModel, term: Term) -> Iterator[tuple[Node, Panel]]:
    """A pair's own panel shows its ramps, so they have none."""
    nodes = ancestry(term.node)[::-1]
    ramps = {ramp for node in nodes if isinstance(node, Both | Either) for ramp in node.parents}
    for node in nodes:
        weight, y = (term.weight, "log-odds") if node is term.node else (1.0, "g")
        if isinstance(node, Both | Either):
            yield node, functools.partial(_pair, model, node, weight, y)
        elif isinstance(node, Table) and node not in ramps and not isinstance(node.source, Add):
            yield node, functools.partial(_curve, model, node, weight, y)
        elif isinstance(node, Reduce | Weigh) and _adds_over_time(node):
            weights = time_weights(node, model.facts[node.source].steps)
            if np.ptp(weights[weights > 0]):  # the term's name says all of an even window
                yield node, functools.partial(_timing, describe(node, model.length), weights)


def _adds_over_time(node: Reduce | Weigh) -> bool:
    return isinstance(node, Weigh) or isinstance(core(node.statistic), Ewma | Sum)


def _curve(model: ExactModel, table: Table, weight: float, y: str, panel: Axes) -> None:
    name, source = describe(table, model.length), table.source
    columns = {column.name: column for column in model.series + model.columns}
    levels = columns[source.name].levels if isinstance(source, Read) else ()
    colour = SHAPE if y == "log-odds" else INNER
    if 0 < len(levels) <= MAX_LEVELS:
        places = np.arange(len(levels), dtype=np.float64)
        panel.bar(
            places, weight * ARRAYS.look_up(table, orientation(source) * places), color=colour
        )
        panel.set_xticks(places, levels, rotation=30, ha="right", parse_math=False)
    else:
        x = _axis(model, table)
        panel.plot(orientation(source) * x, weight * ARRAYS.look_up(table, x), color=colour)
        panel.locator_params(axis="x", nbins=TICKS)
    _label(panel, name if y == "log-odds" else f"g({name})", "", y)


def _timing(name: str, weights: np.ndarray, panel: Axes) -> None:
    panel.stairs(weights, np.arange(len(weights) + 1) + 0.5, fill=True, color=INNER)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(panel, f"time weights: {name}", "step, oldest first", "relative weight")


def _pair(model: ExactModel, node: Both | Either, weight: float, z: str, panel: Axes) -> None:
    (x, a, first), (y, b, second) = (_side(model, parent) for parent in node.parents)
    [heights] = node.apply(ARRAYS, {}, [[a[None, :]], [b[:, None]]])
    contours = panel.contourf(x, y, weight * heights, 12, cmap="Blues")
    panel.locator_params(axis="x", nbins=TICKS)
    panel.figure.colorbar(contours, ax=panel, label=z if z == "log-odds" else "inner value")
    _label(panel, _word(node) if z == "log-odds" else f"inner {_word(node)}", first, second)


def _side(model: ExactModel, node: Node) -> tuple[np.ndarray, np.ndarray, str]:
    """One axis of a pair: its points, the node's values there, and its label."""
    if not isinstance(node, Table):
        return (x := np.linspace(0, 1, 64)), x, f"inner {_word(node)}"
    x = _axis(model, node)
    return orientation(node.source) * x, ARRAYS.look_up(node, x), describe(node, model.length)


def _word(node: Node) -> str:
    return "AND" if isinstance(node, Both) else "OR"


def _axis(model: ExactModel, table: Table) -> np.ndarray:
    """Points across the training range of the table's input, its knots among them."""
    knots = np.array(table.knots)
    low, high, _ = model.ranges.get(table.source, (knots[0], knots[-1], 0.0))
    low, high = (low, high) if low < high else (low - 1, high + 1)
    return np.union1d(np.linspace(low, high, 64), knots[(knots > low) & (knots < high)])


def _label(panel: Axes, title: str, x: str, y: str) -> None:
    """Names are the user's text, so a dollar sign is never read as mathematics."""
    panel.set_title(textwrap.fill(title, 48), fontsize=11, parse_math=False)
    panel.set_xlabel(textwrap.fill(x, 48), parse_math=False)
    panel.set_ylabel(textwrap.fill(y, 36), parse_math=False)
