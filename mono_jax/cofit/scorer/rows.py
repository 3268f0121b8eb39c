"""The training rows, in the order and form that the search wants."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from mono_jax.cofit.scorer.knots import FINE, SAMPLE, Knots, place
from mono_jax.data.histories import Column, Histories
from mono_jax.errors import InputError
from mono_jax.exact.arrays import apply, inputs_of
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
    """One input, with gaps filled and its direction applied. A free series gives one each way."""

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
        self._recent: dict[Node, Steps] = {}
        raw = inputs_of(histories[order])
        self.sources: list[Source] = []
        for column in histories.series + histories.columns:
            steps = np.asarray(raw[column.name])
            self.sources.append(source := self._source(column, steps))
            if source.exempt and source.length > 1 and not source.nominal:
                mirror = dataclasses.replace(source.node, sign=-1)
                self._leaves[mirror] = negated = -source.x
                self.sources.append(Source(column, mirror, negated, ()))

    def steps(self, node: Node) -> Steps:
        """The value of a node that is built on the sources."""
        if node in self._leaves:
            return self._leaves[node]
        return apply(node, {}, [self.steps(parent) for parent in node.parents])

    def recent(self, node: Node) -> Steps:
        """`steps`, for a node that will soon be wanted again. The last two are kept."""
        if node not in self._recent:
            self._recent = dict([*self._recent.items()][-1:]) | {node: self.steps(node)}
        return self._recent[node]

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
            steps = apply(leaf, {column.name: raw}, [])
            self._leaves[leaf] = np.asarray(steps, np.float64 if leaf is node else np.float32)
        return Source(column, node, np.asarray(self._leaves[node]), gaps)


def arrange(histories: Histories, seed: int) -> tuple[Int[np.ndarray, " row"], np.ndarray]:
    """A shuffled order of the rows that have weight, sorted by fold, and every row's fold.

    The shuffle starts from an order that the rows' content fixes, so a fit does not depend on the
    order of a file. A group stays together, which is also how the gate sees that its rows agree.
    """
    rng = np.random.default_rng(seed)
    order = _sorted_by_content(histories)
    order = rng.permutation(order[histories.weights[order] > 0])
    fold = np.zeros(len(histories), np.int64)
    if histories.group is None:
        by_outcome = order[np.argsort(histories.labels[order], kind="stable")]
        fold[by_outcome] = np.arange(len(order)) % FOLDS
    else:
        first, group = _groups(histories.group[order])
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


def _groups(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's first row, and each row's group."""
    try:
        _, first, group = np.unique(names, return_index=True, return_inverse=True)
    except TypeError:
        raise InputError("the groups must be all numbers or all text, with none missing") from None
    if len(first) < 2:
        raise InputError("the inner validation needs at least two groups")
    return first, group


def _sorted_by_content(histories: Histories) -> Int[np.ndarray, " row"]:
    """The rows in dictionary order, which no change of units can alter.

    Each float becomes eight bytes that sort as it does, so that one sort compares whole rows.
    Every NaN becomes infinity, and −0 becomes 0.
    """
    size, series = len(histories), histories.length * len(histories.series)
    keys = np.empty((size, series + len(histories.columns) + 2), ">i8")
    stride = max(2**17 // keys.shape[1], 1)
    for start in range(0, size, stride):
        rows = histories[start : start + stride]
        parts = [rows.values.reshape(len(rows), series), rows.static, rows.labels, rows.weights]
        bits = (np.fmin(np.column_stack(parts), np.inf, dtype=float) + 0.0).view(np.int64)
        keys[start : start + stride] = bits ^ ((bits >> 63) | np.int64(-(2**63)))
    return np.argsort(keys.view(f"S{8 * keys.shape[1]}")[:, 0], kind="stable")
