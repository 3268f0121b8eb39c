"""From histories as users bring them to the inputs of a network or of trees.

Gaps are carried forward, decreasing columns are negated, free text becomes indicators, and a grid
may replace the series by hand-crafted statistics. For a fixed pattern of gaps every step keeps
order. The same code runs in NumPy to fit and score, and in JAX for the gradient search.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import jax
import numpy as np
from flax import struct

from mono_jax.data.histories import Column, Histories
from mono_jax.data.missingness import carry_forward
from mono_jax.errors import InputError, require_known
from mono_jax.nn.network import Inputs
from mono_jax.nn.recurrence import scan
from mono_jax.statistics.grids import GRIDS, THRESHOLDS
from mono_jax.statistics.library import Statistic, Value

QUANTILES = (0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Features:
    """Which inputs a model sees.

    Attributes:
        grid: A key of `GRIDS`, or None to keep the series whole.
        raw: Take values in their own units, with breaches at 2, 5 and 10, as the paper does.
            Otherwise breaches lie at quantiles of the training data, and every input becomes
            asinh((x − median) / spread), so that units do not matter.
    """

    grid: str | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        require_known("grid", [self.grid], [None, *GRIDS])

    def fit(self, train: Histories) -> "Featuriser":
        """Takes fills, thresholds and scales from the training rows."""
        oriented = train.values * _signs(train.series)
        thresholds = (
            np.tile(np.array(THRESHOLDS)[:, None], len(train.series))
            if self.raw
            else _quantiles(oriented, QUANTILES)
        )
        featuriser = Featuriser(
            features=self,
            length=train.length,
            series=train.series,
            columns=train.columns,
            never_measured=_where(np.isnan(train.values).all(axis=1).any(axis=0)),
            missing=_where(np.isnan(train.static).any(axis=0)),
            series_fill=_quantiles(train.values, (0.5,))[0],
            static_fill=_quantiles(train.static, (0.5,))[0],
            thresholds=thresholds,
        )
        if self.raw:
            return featuriser
        scales = Inputs(*map(Scale.of, featuriser(train.values, train.static)))
        return featuriser.replace(scales=scales)


class Scale(NamedTuple):
    """x ↦ asinh((x − centre) / spread), along the last axis: linear in the bulk, tame outside."""

    centre: Value
    spread: Value

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        low, centre, high = _quantiles(x, (0.1, 0.5, 0.9))
        deviation = x.std(axis=tuple(range(x.ndim - 1)))
        spread = np.where(high > low, (high - low) / 2, deviation)
        return cls(centre, np.where(spread > 0, spread, 1.0))

    def __call__(self, x: Value) -> Value:
        xp = x.__array_namespace__()
        centre, spread = (xp.broadcast_to(each, x.shape) for each in self)
        return xp.asinh((x - centre) / spread)


class Featuriser(struct.PyTreeNode):
    """`Features`, fitted. `never_measured` and `missing` list the inputs that get a free flag."""

    features: Features = struct.field(pytree_node=False)
    length: int = struct.field(pytree_node=False)
    series: tuple[Column, ...] = struct.field(pytree_node=False)
    columns: tuple[Column, ...] = struct.field(pytree_node=False)
    never_measured: tuple[int, ...] = struct.field(pytree_node=False)
    missing: tuple[int, ...] = struct.field(pytree_node=False)
    series_fill: Value
    static_fill: Value
    thresholds: Value
    scales: Inputs | None = None

    def __call__(self, values: Value, static: Value) -> Inputs:
        xp = values.__array_namespace__()
        series = carry_forward(values, self.series_fill) * _signs(self.series)[None, None]
        columns = list(self._columns(series, values, static))
        inputs = Inputs(
            series[:, :, :0] if self.features.grid else series,
            xp.stack(columns).T if columns else static,
        )
        if self.scales is None:
            return inputs
        return Inputs(*(scale(x) for scale, x in zip(self.scales, inputs, strict=True)))

    def apply(self, histories: Histories) -> Inputs:
        """The inputs for histories that are laid out as the training data was."""
        expected = (self.length, self.series, self.columns)
        if (histories.length, histories.series, histories.columns) != expected:
            names = ", ".join(column.name for column in (*self.series, *self.columns))
            raise InputError(f"the model was fitted on {self.length} steps of {names}")
        return self(histories.values, histories.static)

    @property
    def free(self) -> Inputs:
        """For each series and each static column of the inputs, whether it is unconstrained."""
        series = np.array([each.direction == 0 for each in self.series], dtype=bool)
        statistics = len(self._grid(QUANTILES))
        static = [*np.repeat(series, statistics)]
        for column in self.columns:
            static += [column.direction == 0] * (_indicators(column) or 1)
        static += [True] * (len(self.never_measured) + len(self.missing))
        return Inputs(series[:0] if statistics else series, np.array(static, dtype=bool))

    def _grid(self, thresholds: Value) -> list[Statistic]:
        return GRIDS[self.features.grid](self.length, thresholds) if self.features.grid else []

    def _columns(self, series: Value, values: Value, static: Value) -> Iterator[Value]:
        """Each static input, in the order of `free`."""
        xp = values.__array_namespace__()
        for index, steps in enumerate(series.T):
            yield from (scan(each, steps) for each in self._grid(self.thresholds[:, index]))
        for x, column, fill in zip(static.T, self.columns, self.static_fill, strict=True):
            if _indicators(column):
                yield from (1.0 * (x == level) for level in range(_indicators(column)))
            else:
                yield (column.direction or 1) * xp.where(xp.isnan(x), fill, x)
        yield from (1.0 * xp.isnan(values[:, :, at]).all(axis=1) for at in self.never_measured)
        yield from (1.0 * xp.isnan(static[:, at]) for at in self.missing)

    def save(self, folder: Path) -> None:
        """Writes `features.json`."""
        text = json.dumps(asdict(jax.tree.map(np.ndarray.tolist, self)))
        (folder / "features.json").write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads `features.json`."""
        saved = json.loads((folder / "features.json").read_bytes())

        def columns(name: str) -> tuple[Column, ...]:
            return tuple(Column(c["name"], c["direction"], tuple(c["levels"])) for c in saved[name])

        scales = saved["scales"] and Inputs(*(Scale(*np.array(each)) for each in saved["scales"]))
        return cls(
            Features(**saved["features"]),
            saved["length"],
            columns("series"),
            columns("columns"),
            tuple(saved["never_measured"]),
            tuple(saved["missing"]),
            np.array(saved["series_fill"]),
            np.array(saved["static_fill"]),
            np.array(saved["thresholds"]),
            scales,
        )


def _signs(columns: tuple[Column, ...]) -> np.ndarray:
    return np.array([column.direction or 1 for column in columns], dtype=np.float32)


def _indicators(column: Column) -> int:
    """How many indicators replace the column. Only free text has any."""
    return 0 if column.direction else len(column.levels)


def _where(flags: np.ndarray | np.bool_) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())


def _quantiles(x: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """`[level, column]`, over the observed values of each column; zero where there are none."""
    result = np.zeros((len(levels), x.shape[-1]))
    for index, column in enumerate(np.moveaxis(x, -1, 0)):
        if (observed := column[~np.isnan(column)]).size:
            result[:, index] = np.quantile(observed, levels)
    return result
