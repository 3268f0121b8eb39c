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
from mono_jax.exact.nodes import Add, Both, Either, Read, Reduce, Table, Weigh, ancestry
from mono_jax.exact.words import core, describe, orientation
from mono_jax.report.figures import panels
from mono_jax.statistics.library import Ewma, Sum

COLUMNS = 3
MAX_LEVELS = 16
SHAPE, INNER = "#111111", "#0072b2"

Panel = Callable[[Axes], None]


def plot_shapes(model: ExactModel, terms: int = 12) -> Figure:
    """The most influential `terms`, over the range of the training data, in the user's units."""
    drawings = [panel for term in model.terms[:terms] for panel in _panels(model, term)]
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


def _panels(model: ExactModel, term: Term) -> Iterator[Panel]:
    if isinstance(term.node, Both | Either):
        yield functools.partial(_pair, model, term)
        return
    for node in reversed(ancestry(term.node)):
        if isinstance(node, Table) and not isinstance(node.source, Add):  # not an activation
            y = "log-odds" if node is term.node else "g"
            yield functools.partial(_curve, model, node, term.weight, y)
        elif isinstance(node, Reduce | Weigh) and _adds_over_time(node):
            weights = time_weights(node, model.facts[node.source].steps)
            yield functools.partial(_timing, describe(node, model.length), weights)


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
    _label(panel, name if y == "log-odds" else f"g({name})", "", y)


def _timing(name: str, weights: np.ndarray, panel: Axes) -> None:
    panel.stairs(weights, np.arange(len(weights) + 1) + 0.5, fill=True, color=INNER)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    _label(panel, f"time weights: {name}", "step, oldest first", "relative weight")


def _pair(model: ExactModel, term: Term, panel: Axes) -> None:
    first, second = (each for each in term.node.parents if isinstance(each, Table))
    x, y = _axis(model, first), _axis(model, second)
    grid = [[ARRAYS.look_up(first, x)[None, :]], [ARRAYS.look_up(second, y)[:, None]]]
    heights = term.weight * term.node.apply(ARRAYS, {}, grid)[0]
    x, y = orientation(first.source) * x, orientation(second.source) * y
    panel.figure.colorbar(
        panel.contourf(x, y, heights, 12, cmap="Blues"), ax=panel, label="log-odds"
    )
    word = "AND" if isinstance(term.node, Both) else "OR"
    _label(panel, word, describe(first, model.length), describe(second, model.length))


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
