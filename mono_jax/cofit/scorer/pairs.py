"""AND and OR of two ramps: the terms in which inputs interact.

With a and b in [0, 1], ab and 1 − (1 − a)(1 − b) both rise with each. The slope of the loss along
every such pair comes from one matrix product, so some ten thousand are ranked at once.
"""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from mono_jax.cofit.scorer.features import Feature
from mono_jax.cofit.scorer.knots import Knots, shape
from mono_jax.cofit.scorer.local import Local
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.cofit.scorer.terms import Term
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.nodes import Both, Either, Node, Table

SPANS = ((0.0, 0.3), (0.2, 0.55), (0.5, 0.8), (0.75, 0.97))
"""The ranks between which a feature's ramps rise."""
MAX_RAMPS = 96
SHORTLIST = 40
RAMPS = 2.0
"""The choice of each ramp counts as a parameter."""
STRENGTH = Ridge(2.0)
UNIT = Knots(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


@dataclass(frozen=True, eq=False)
class Pair(Feature):
    """`Both` or `Either` of two ramps, whose values are `ramps`."""

    node: Node
    ramps: tuple[Float[np.ndarray, " row"], Float[np.ndarray, " row"]]
    source = None

    @property
    def parameters(self) -> float:
        return RAMPS

    @property
    def unbounded(self) -> bool:
        return False


class Screen:
    """Score statistics of the pairs among a fit's leading features.

    A pair's variance is estimated as that of the centred product, plus the part of each ramp's own
    effect that the fit could not take back.
    """

    def __init__(self, local: Local, fixed: Sequence[Term]) -> None:
        self._fit = fit = local.fit
        ramps: list[tuple[Term, Table]] = []
        for term in _leading(fit, fixed):
            ramps += [(term, table) for table in _ramps(term)] if len(ramps) < MAX_RAMPS else []
        self._tables = [table for _, table in ramps]
        self._x = x = np.empty((len(ramps), len(fit.sample)), np.float32)
        for row, (term, table) in zip(x, ramps, strict=True):
            heights = np.interp(term.knots.positions, table.knots, table.values).astype(np.float32)
            row[:] = heights[0] + np.diff(heights) @ term.basis
        self._owners = np.cumsum(
            [k == 0 or ramps[k - 1][0] is not term for k, (term, _) in enumerate(ramps)]
        )
        means, (alone, _) = x @ fit.curvatures / fit.curvatures.sum(), local.singly(x)
        squares = np.square(x - means[:, None]) * np.sqrt(fit.curvatures)[None, :]
        mains = np.array([np.outer(alone, share**2) for share in (means, 1 - means)])
        self._variance = (squares @ squares.T + 1.0)[None] + mains + mains.transpose(0, 2, 1)
        self._slopes = np.array([self._slope(fold) for fold in fit.sample.folds])

    def best(self) -> list[Term]:
        """The shortlist."""
        return [self._term(*place) for place in self._shortlist(self._slopes.sum(axis=0))]

    def best_by_fold(self) -> tuple[list[Term], Bool[np.ndarray, "fold term"]]:
        """The shortlists made without each fold in turn, and which pair is on which."""
        lists = [self._shortlist(self._slopes.sum(axis=0) - slope) for slope in self._slopes]
        places = sorted(set().union(*lists))
        listed = np.array([[place in each for place in places] for each in lists], bool)
        return [self._term(*place) for place in places], listed

    def _slope(self, rows: slice) -> Float[np.ndarray, "2 ramp ramp"]:
        x, residuals = self._x[:, rows], self._fit.residuals[rows]
        both, alone = (x * residuals[None, :]) @ x.T, x @ residuals
        return np.array([both, np.add.outer(alone, alone) - both])

    def _shortlist(self, slopes: np.ndarray) -> list[tuple[int, ...]]:
        """(kind, i, j) of the best pairs, one of each kind for any two features."""
        scores = np.maximum(slopes, 0) ** 2 / self._variance
        scores *= np.less.outer(self._owners, self._owners)[None]
        order = np.argsort(-scores, axis=None, kind="stable")[: 16 * SHORTLIST]
        found: dict[tuple[int, ...], tuple[int, ...]] = {}
        for kind, i, j in zip(*np.unravel_index(order, scores.shape), strict=True):
            if scores[kind, i, j] > 0:
                found.setdefault((kind, self._owners[i], self._owners[j]), (kind, i, j))
        return list(found.values())[:SHORTLIST]

    def _term(self, kind: int, i: int, j: int) -> Term:
        node = (Both, Either)[kind](self._tables[i], self._tables[j])
        a, b = self._x[i], self._x[j]
        [values] = node.apply(ARRAYS, {}, [[a], [b]])
        return Term(Pair(node, (a, b)), values, UNIT, values[None], STRENGTH, np.zeros(1))


def margins(terms: Sequence[Term], local: Local) -> Float[np.ndarray, " term"]:
    """`Local.margin` of every pair at once."""
    curvature, slope = local.singly(np.concatenate([term.basis for term in terms]))
    gains = 0.5 * np.maximum(slope, 0) ** 2 / (curvature + STRENGTH.deviation**-2)
    return gains - (1 + RAMPS) * local.price


def interacts(term: Term, local: Local) -> bool:
    """Whether a pair gains much more than its two ramps would apart. If not it is their proxy."""
    assert isinstance(term.feature, Pair)
    gram, slope = local.quadratic(np.array([*term.feature.ramps, term.values]))
    whole = Quadratic(gram + np.eye(3), slope)
    apart = Quadratic(whole.gram[:2, :2], slope[:2])
    return whole.value(whole.maximise()) - apart.value(apart.maximise()) > RAMPS * local.price


def _leading(fit: Fit, fixed: Sequence[Term]) -> Iterator[Term]:
    """The curved terms, then each input's most telling fixed statistic, then each one's next."""
    curved = [
        term for term in fit.terms if term.curved and term.feature.source and term.rises.any()
    ]
    taken, sample = {term.feature for term in curved}, fit.sample
    surprise = sample.weight * (sample.outcome - np.average(sample.outcome, weights=sample.weight))
    turns: collections.Counter[object] = collections.Counter()
    ranked = []
    for term in sorted(fixed, key=lambda term: -abs((term.basis @ surprise).mean())):
        turns[term.feature.source] += 1
        ranked += [] if term.feature in taken else [(turns[term.feature.source], term)]
    ranked.sort(key=lambda each: each[0])
    return (term for term in (*curved, *(term for _, term in ranked)) if not term.feature.nominal)


def _ramps(term: Term) -> list[Table]:
    """Tables from 0 to 1: a few plain ramps, either way up if exempt, and a curved term's shape."""
    node, (positions, ranks) = term.feature.node, term.knots
    ends = np.abs(np.subtract.outer(SPANS, ranks)).argmin(axis=-1)
    lows = np.minimum(ends[:, 0], len(ranks) - 2)
    spans = set(
        zip(
            positions[lows].tolist(),
            positions[np.maximum(ends[:, 1], lows + 1)].tolist(),
            strict=True,
        )
    )
    ways = ((0.0, 1.0), (1.0, 0.0))[: 1 + term.feature.exempt]
    tables = [Table(node, span, way) for span in sorted(spans) for way in ways]
    if term.curved and not term.feature.exempt and len(term.rises) > 1 and term.rises.any():
        own = shape(node, positions, term.rises, tails=False)
        tables.append(Table(node, own.knots, tuple(y / own.values[-1] for y in own.values)))
    return tables
