"""A fitted exposure RNN, in exact form.

Every function of one input (a scale, a transform g, an activation) becomes a table, and every
layer a non-negative sum. An error ε in a table moves the logit by at most ε times the product of
the weights after it, since no activation has a slope above 1. `TOLERANCE` is shared out among the
tables by that bound.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from mono_jax.data.histories import Histories
from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import BOUND, Add, Node, Read, Reduce, Seen, Table, tabulate
from mono_jax.models.features import Featuriser, Scale
from mono_jax.models.neural import FittedNeural
from mono_jax.nn.channels import Channel, with_decay
from mono_jax.nn.exposure_rnn import ExposureRNN
from mono_jax.nn.monotone import ACTIVATIONS, MonotoneMLP
from mono_jax.statistics.library import HighWater, Last, LowWater

TOLERANCE = 1e-3
"""The logit's error, for inputs within 100,000 spreads of their training median."""

_FAR = np.geomspace(1e6, BOUND, 48)
_GRID = np.concatenate([-_FAR[::-1], np.sinh(np.linspace(-12.25, 12.25, 2**16 + 1)), _FAR])

Curve = Callable[[np.ndarray], Any]


class _Input(NamedTuple):
    """The network sees `scale` of the node's value, or the value itself if there is no scale."""

    node: Read
    scale: Scale | None

    def table(self, source: Node, curve: Curve, tolerance: float) -> Table:
        """`curve` of the scaled `source`."""
        centre, spread = self.scale or (0.0, 1.0)
        x = np.unique(centre + spread * _GRID)
        return tabulate(source, *_thin(x, curve(self.scale(x) if self.scale else x), tolerance))


def compile_rnn(fitted: FittedNeural, train: Histories, schema: Schema | None = None) -> ExactModel:
    """The exact form of an `ExposureRNN` whose head is a `MonotoneMLP`.

    Args:
        train: Rows like those it was trained on. Reasons are counted from their mean.
        schema: The resolved schema that made them, if the model is to score tables.
    """
    network, featuriser = fitted.scorer.network, fitted.scorer.featuriser
    if not (isinstance(network, ExposureRNN) and isinstance(network.head, MonotoneMLP)):
        raise InputError("only an exposure RNN with a monotone MLP for its head can be compiled")
    featuriser.apply(train[:1])  # refuses rows of another layout
    params = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), fitted.params)
    dense = [params["readout"][f"MonotoneDense_{k}"] for k in range(len(params["readout"]))]
    layers = [(np.logaddexp(0, layer["theta"]), layer["bias"][:, 0]) for layer in dense]
    reaches = [np.ones(1)]
    for weights, _ in reversed(layers):
        reaches.insert(0, reaches[0] @ weights)
    share = TOLERANCE / sum(map(len, reaches))
    first, *hidden, _ = (iter((share / (reach + 1e-9)).tolist()) for reach in reaches)
    with jax.enable_x64():
        units = [*_channels(network, params, featuriser, first), *_statics(featuriser, first)]
        activation = functools.cache(functools.partial(_activation, network.head.activation))
        for (weights, biases), tolerances in zip(layers[:-1], hidden, strict=True):
            sums = zip(_sums(units, weights, biases), tolerances, strict=True)
            units = [tabulate(x, *activation(2 ** np.floor(np.log2(most)))) for x, most in sums]
    return ExactModel.fitted(Add(tuple(_sums(units, *layers[-1])), (1.0,)), train, schema)


def _sums(units: list[Node], weights: np.ndarray, biases: np.ndarray) -> Iterator[Node]:
    for row, bias in zip(weights.tolist(), biases.tolist(), strict=True):
        yield Add(tuple(units), tuple(row), bias)


def _channels(
    network: ExposureRNN, params: Any, featuriser: Featuriser, tolerances: Iterator[float]
) -> Iterator[Node]:
    """Each channel of each series, in the order that the head reads them."""
    plain = [(k, column.direction or 1, 1) for k, column in enumerate(featuriser.series)]
    inputs = []
    for k, sign, mirror in plain + [(k, 1, -1) for k in np.flatnonzero(featuriser.free.series)]:
        node = Read(featuriser.series[k].name, sign * mirror, float(featuriser.series_fill[k]))
        scales = featuriser.scales and featuriser.scales.series
        inputs.append(_Input(node, scales and Scale(mirror * scales.centre[k], scales.spread[k])))
    for index, channel in enumerate(network.channels):
        for k, each in enumerate(inputs):
            own = jax.tree.map(lambda leaf, k=k: leaf[k], params.get(f"channel_{index}", {}))
            yield _channel(channel, own, each, featuriser.length, next(tolerances))


def _channel(channel: Channel, params: Any, x: _Input, length: int, tolerance: float) -> Node:
    def g(values: np.ndarray) -> Any:
        return channel.apply({"params": params}, values, method="g")

    statistic = channel.statistic
    if isinstance(statistic, HighWater | LowWater | Last):  # g(max x) = max g(x), in one look-up
        return x.table(Reduce(x.node, statistic), g, tolerance)
    if channel.learn_decay:
        statistic = with_decay(statistic, float(1 / (1 + np.exp(-params["decay"]))))
    return Reduce(x.table(x.node, g, tolerance / length), statistic)


def _statics(featuriser: Featuriser, tolerances: Iterator[float]) -> Iterator[Node]:
    """The static inputs, and then the free ones again, negated."""
    tables = []
    for k, (node, points) in enumerate(_static_sources(featuriser)):
        scales = featuriser.scales and featuriser.scales.static
        scale, tolerance = scales and Scale(scales.centre[k], scales.spread[k]), next(tolerances)
        if points is None:
            tables.append(_Input(node, scale).table(node, lambda x: x, tolerance))
        else:
            knots, values = np.array(points, np.float64)
            tables.append(tabulate(node, knots, scale(values) if scale else values))
    yield from tables
    for table, free in zip(tables, featuriser.free.static, strict=True):
        if free:
            yield Table(table.source, table.knots, tuple(-y for y in table.values))


def _static_sources(featuriser: Featuriser) -> Iterator[tuple[Any, Any]]:
    """Each node behind a static input and, for an indicator, its knots and values."""
    for column, fill in zip(featuriser.columns, featuriser.static_fill.tolist(), strict=True):
        if column.direction or not column.levels:
            yield Read(column.name, column.direction or 1, fill), None
        else:
            codes = Read(column.name, 1, -1.0)
            yield from ((codes, [(k - 1, k, k + 1), (0, 1, 0)]) for k in range(len(column.levels)))
    flagged = [featuriser.series[k] for k in featuriser.never_measured]
    for column in flagged + [featuriser.columns[k] for k in featuriser.missing]:
        yield Reduce(Seen(column.name, ever=False), HighWater()), [(0, 1), (1, 0)]


def _activation(name: str, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    return _thin(_GRID, ACTIVATIONS[name](_GRID), tolerance)  # type: ignore[arg-type]


def _thin(x: np.ndarray, y: Any, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """A few of the points (x, y), whose chords pass within `tolerance` of all the others.

    The far points all stay, so that no chord starts from a value too large to add to precisely.
    """
    y, far = np.maximum.accumulate(np.asarray(y).clip(-BOUND, BOUND)), len(_FAR) + 1
    kept = np.union1d(np.arange(far), np.arange(len(x) - far, len(x)))
    while True:
        worst = np.maximum.reduceat(abs(np.interp(x, x[kept], y[kept]) - y), kept[:-1])
        middles = (kept[:-1] + kept[1:])[(worst > tolerance) & (np.diff(kept) > 1)] // 2
        if len(middles) == 0:
            return x[kept], y[kept]
        kept = np.union1d(kept, middles)
