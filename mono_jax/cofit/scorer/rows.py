"""The training rows, in the order and form that the search wants."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from mono_jax.cofit.scorer.knots import FINE, SAMPLE, Knots, place
from mono_jax.data.histories import Column, Histories
from mono_jax.exact.arrays import ARRAYS, inputs_of
from mono_jax.exact.nodes import BOUND, Node, Read, Seen, Steps

FOLDS = 4
CUTS = 2048


class Sample:
    """Outcomes and weights, with each fold and each group contiguous.

    Weights are scaled to add up to Kish's effective number of rows, so only their ratios matter.
    """

    def __init__(self, histories: Histories, order: np.ndarray, fold: np.ndarray) -> None:
        weight = histories.weights[order]
        weight = weight / weight.max()
        self.outcome = histories.labels[order].astype(np.float32)
        self.weight = (weight * (weight.sum() / (weight @ weight))).astype(np.float32)
        edges = fold[order].searchsorted(np.arange(FOLDS + 1)).tolist()
        self.folds = [slice(a, b) for a, b in itertools.pairwise(edges) if a < b]
        self.price = 0.5 * float(np.log(max(self.weight.sum(), 2.0)))
        """What the gate charges for one parameter, in nats."""

    def __len__(self) -> int:
        return len(self.outcome)


@dataclass(frozen=True, eq=False)
class Source:
    """One input, with its gaps filled and its direction applied."""

    column: Column
    node: Read
    x: Float[np.ndarray, "time row"]
    gaps: tuple[Seen, ...]
    """Its patterns of gaps, if they differ among the rows."""

    @property
    def length(self) -> int:
        return len(self.x)

    @property
    def exempt(self) -> bool:
        return self.column.direction == 0

    @property
    def nominal(self) -> bool:
        """Whether the values are codes for categories that have no order."""
        return self.exempt and bool(self.column.levels)

    @functools.cached_property
    def knots(self) -> Knots:
        return place(self.x, FINE)

    @functools.cached_property
    def cuts(self) -> Float[np.ndarray, " cut"]:
        """Candidate thresholds, between the values seen."""
        positions = place(self.x, np.linspace(0, 1, CUTS + 1)).positions
        return (positions[1:] + positions[:-1]) / 2


class Rows(Sample):
    """A sample with its inputs, on which any node can be evaluated."""

    def __init__(self, histories: Histories, order: np.ndarray, fold: np.ndarray) -> None:
        super().__init__(histories, order, fold)
        self._leaves: dict[Node, Steps] = {}
        raw = inputs_of(histories[order])
        columns = histories.series + histories.columns
        self.sources = [self._source(column, np.asarray(raw[column.name])) for column in columns]

    def steps(self, node: Node) -> Steps:
        """The value of a node that is built on the sources."""
        if node in self._leaves:
            return self._leaves[node]
        return node.apply(ARRAYS, {}, [self.steps(parent) for parent in node.parents])

    def _source(self, column: Column, raw: np.ndarray) -> Source:
        gap = np.isnan(raw)
        first = slice(0, max(SAMPLE // len(raw), 1024))
        readings = raw[:, first][~gap[:, first]]
        readings = (readings if readings.size else raw[~gap]).clip(-BOUND, BOUND)
        fill = float(np.median(readings)) if readings.size else 0.0
        if column.direction == 0 and column.levels:
            fill = -1.0  # a level of its own
        node = Read(column.name, column.direction or 1, fill)
        gaps: tuple[Seen, ...] = ()
        if (gap != gap[:, :1]).any():
            gaps = (Seen(column.name, True), Seen(column.name, False))[: len(raw)]
        for leaf in (node, *gaps):
            steps = np.empty(raw.shape, np.float64 if leaf is node else np.float32)
            steps[:] = leaf.apply(ARRAYS, {column.name: raw}, [])
            self._leaves[leaf] = steps
        return Source(column, node, np.asarray(self._leaves[node]), gaps)


def arrange(histories: Histories, seed: int) -> tuple[Int[np.ndarray, " row"], np.ndarray]:
    """A shuffled order of the rows that have weight, sorted by fold, and every row's fold.

    The shuffle starts from an order that the rows' content fixes, so a fit does not depend on the
    order of a file. A group stays together, which is also how the gate sees that its rows agree.
    """
    rng = np.random.default_rng(seed)
    order = np.lexsort((histories.weights, _fingerprints(histories), histories.labels))
    order = rng.permutation(order[histories.weights[order] > 0])
    fold = np.zeros(len(histories), np.int64)
    if histories.group is None:
        by_outcome = order[np.argsort(histories.labels[order], kind="stable")]
        fold[by_outcome] = np.arange(len(order)) % FOLDS
    else:
        _, first, group = np.unique(histories.group[order], return_index=True, return_inverse=True)
        turn = rng.permutation(len(first))[np.argsort(np.argsort(first))][group]
        fold[order] = turn % FOLDS
        order = order[np.argsort(turn, kind="stable")]
    return order[np.argsort(fold[order], kind="stable")], fold


def thin(order: np.ndarray, labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """At most `size` of `order`, spared on the rarer outcome. That shifts only the intercept."""
    if len(order) <= size:
        return order
    rng, kept = np.random.default_rng(seed), np.zeros(len(order), bool)
    rare, common = sorted((np.flatnonzero(labels[order] == y) for y in (0, 1)), key=len)
    kept[rng.permutation(rare)[: size // 2]] = True
    kept[rng.permutation(common)[: size - kept.sum()]] = True
    return order[kept]


def _fingerprints(histories: Histories) -> np.ndarray:
    """A hash of each row's readings."""
    result = np.zeros(len(histories), np.uint64)
    cells = histories.length * len(histories.series) + len(histories.columns)
    odd = np.random.default_rng(0).integers(2**63, size=cells, dtype=np.uint64) * 2 + 1
    size = max(2**17 // cells, 1)
    for start in range(0, len(histories), size):
        rows = slice(start, start + size)
        values, static = histories.values[rows], histories.static[rows]
        x = np.hstack([values.reshape(len(static), -1), static], dtype=np.float64)
        bits = (np.fmin(x, np.inf) + 0.0).view(np.uint64)  # one NaN, and one zero
        result[rows] = (bits ^ (bits >> 32)) @ odd
    return result
