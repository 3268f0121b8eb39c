"""AND and OR of two ramps: the terms in which inputs interact.

With a and b in [0, 1], ab and 1 − (1 − a)(1 − b) both rise with each. The slope of the loss along
every such pair comes from one matrix product, so some ten thousand are ranked at once. A pair lies
in [0, 1] too, so it can stand for a ramp in a later one, which joins three or four inputs.
"""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mono_jax.cofit.scorer.features import Feature
from mono_jax.cofit.scorer.knots import Knots
from mono_jax.cofit.scorer.local import Local
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.cofit.scorer.terms import Term
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.nodes import Both, Either, Node, Table, tabulate

SPANS = ((0.0, 0.3), (0.2, 0.55), (0.5, 0.8), (0.75, 0.97))
"""The ranks between which a feature's ramps rise."""
MAX_RAMPS = 96
MAX_NESTED = 16
SHORTLIST = 40
"""The pairs that are considered for the gate."""
BATCH = 100
"""The pairs that each fold offers to the linear tier."""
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


class _Ramp(NamedTuple):
    """A node in [0, 1], made from the term `owner`."""

    owner: Term
    node: Node
    values: Float[np.ndarray, " row"]


class Screen:
    """Score statistics of the pairs among a fit's leading features.

    A pair's variance is estimated as that of the centred product, plus the part of each ramp's own
    effect that the fit could not take back.

    Args:
        nested: Whether the fit's own pairs are paired again.
    """

    def __init__(self, local: Local, fixed: Sequence[Term], nested: bool = False) -> None:
        self._fit = fit = local.fit
        ramps: list[_Ramp] = []
        for term in _leading(fit, fixed):
            ramps += _ramps(term) if len(ramps) < MAX_RAMPS else []
        ramps += _leading_pairs(fit) if nested else []
        self._nodes = [ramp.node for ramp in ramps]
        self._x = x = np.array([ramp.values for ramp in ramps], np.float32).reshape(
            -1, len(fit.sample)
        )
        self._owners = np.cumsum(
            [k == 0 or ramps[k - 1].owner is not ramp.owner for k, ramp in enumerate(ramps)]
        )
        means, (alone, _) = x @ fit.curvatures / fit.curvatures.sum(), local.singly(x)
        squares = np.square(x - means[:, None]) * np.sqrt(fit.curvatures)[None, :]
        mains = np.array([np.outer(alone, share**2) for share in (means, 1 - means)])
        self._variance = (squares @ squares.T + 1.0)[None] + mains + mains.transpose(0, 2, 1)
        self._slopes = np.array([self._slope(fold) for fold in fit.sample.folds])

    def best(self) -> list[Term]:
        """The shortlist."""
        return [
            self._term(*place) for place in self._shortlist(self._slopes.sum(axis=0), SHORTLIST)
        ]

    def best_by_fold(self) -> tuple[list[Term], Bool[np.ndarray, "fold term"]]:
        """The shortlists made without each fold in turn, and which pair is on which."""
        lists = [self._shortlist(self._slopes.sum(axis=0) - slope, BATCH) for slope in self._slopes]
        places = sorted(set().union(*lists))
        listed = np.array([[place in each for place in places] for each in lists], bool)
        return [self._term(*place) for place in places], listed

    def _slope(self, rows: slice) -> Float[np.ndarray, "2 ramp ramp"]:
        x, residuals = self._x[:, rows], self._fit.residuals[rows]
        both, alone = (x * residuals[None, :]) @ x.T, x @ residuals
        return np.array([both, np.add.outer(alone, alone) - both])

    def _shortlist(self, slopes: np.ndarray, size: int) -> list[tuple[int, ...]]:
        """(kind, i, j) of the best pairs, one of each kind for any two features."""
        scores = np.maximum(slopes, 0) ** 2 / self._variance
        scores *= np.less.outer(self._owners, self._owners)[None]
        order = np.argsort(-scores, axis=None, kind="stable")[: 16 * size]
        found: dict[tuple[int, ...], tuple[int, ...]] = {}
        for kind, i, j in zip(*np.unravel_index(order, scores.shape), strict=True):
            if scores[kind, i, j] > 0:
                found.setdefault((kind, self._owners[i], self._owners[j]), (kind, i, j))
        return list(found.values())[:size]

    def _term(self, kind: int, i: int, j: int) -> Term:
        node = (Both, Either)[kind](self._nodes[i], self._nodes[j])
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


def _leading_pairs(fit: Fit) -> list[_Ramp]:
    """The pairs of plain ramps that move the log-odds most."""
    pairs = [
        term
        for term in fit.terms
        if isinstance(term.feature, Pair)
        and term.rises.any()
        and all(isinstance(parent, Table) for parent in term.feature.node.parents)
    ]
    pairs.sort(key=lambda term: -term.rises[0] * term.values.std())
    return [_Ramp(term, term.feature.node, term.values) for term in pairs[:MAX_NESTED]]


def _ramps(term: Term) -> Iterator[_Ramp]:
    """A few ramps, even in the ranks and either way up if exempt, and a curved term's own shape."""
    positions, ranks = term.knots
    ends = np.abs(np.subtract.outer(SPANS, ranks)).argmin(axis=-1)
    lows = np.minimum(ends[:, 0], len(ranks) - 2)
    spans = sorted(set(zip(lows, np.maximum(ends[:, 1], lows + 1), strict=True)))
    shapes = [np.interp(ranks, ranks[[low, high]], (0, 1)) for low, high in spans]
    if term.feature.exempt:
        shapes += [1 - heights for heights in shapes]
    elif term.curved and len(term.rises) > 1 and term.rises.any():
        shapes.append(np.append(0, heights := term.rises.cumsum()) / heights[-1])
    for heights in shapes:
        values = np.float32(heights[0]) + np.diff(heights).astype(np.float32) @ term.basis
        yield _Ramp(term, tabulate(term.feature.node, positions, heights), values)
