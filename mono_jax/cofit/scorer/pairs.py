"""AND and OR of two ramps: the terms in which inputs interact.

With a and b in [0, 1], ab and 1 − (1 − a)(1 − b) both rise with each, and beside the ramps' own
terms they differ only in the sign of the interaction. So one matrix of score statistics ranks both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.features import Feature
from mono_jax.cofit.scorer.knots import Knots, shape
from mono_jax.cofit.scorer.local import Local
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.terms import Term
from mono_jax.exact.arrays import ARRAYS
from mono_jax.exact.nodes import Both, Either, Node, Table

SPANS = ((0.0, 0.45), (0.3, 0.8), (0.75, 0.97))
"""The ranks between which a feature's ramps rise."""
MAX_CONDITIONS = 96
SHORTLIST = 48
STRENGTH = 2.0
UNIT = Knots(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


@dataclass(frozen=True, eq=False)
class Pair(Feature):
    node: Node
    source = None

    @property
    def parameters(self) -> float:
        return 1.0

    @property
    def unbounded(self) -> bool:
        return False


class Condition(NamedTuple):
    """A table of `term`'s feature, with values in [0, 1]."""

    term: Term
    table: Table


def shortlist(fit: Fit, fixed: Sequence[Term]) -> list[Term]:
    """The pairs whose centred products have the largest score statistics."""
    conditions, x = _conditions(fit, fixed)
    if len(conditions) < 2:
        return []
    centred = x - (x @ fit.curvatures / fit.curvatures.sum())[:, None]
    slopes = (centred * fit.residuals[None, :]) @ centred.T
    squares = np.square(centred) * np.sqrt(fit.curvatures)[None, :]
    scores = np.square(slopes) / (squares @ squares.T + 1 / STRENGTH**2)
    owners = np.array([id(condition.term.feature) for condition in conditions])
    scores = np.triu(scores * (owners[:, None] != owners[None, :]))
    best = np.argsort(-scores, axis=None, kind="stable")[:SHORTLIST]
    terms = []
    for i, j in zip(*np.unravel_index(best, scores.shape), strict=True):
        if scores[i, j] > 0:
            node = (Both if slopes[i, j] > 0 else Either)(conditions[i].table, conditions[j].table)
            [values] = node.apply(ARRAYS, {}, [[x[i]], [x[j]]])
            terms.append(Term(Pair(node), values, UNIT, values[None], Ridge(STRENGTH), np.zeros(1)))
    return terms


def margins(terms: Sequence[Term], local: Local) -> Float[np.ndarray, " term"]:
    """`Local.margin` of every pair at once."""
    curvature, slope = local.singly(np.concatenate([term.basis for term in terms]))
    return 0.5 * np.maximum(slope, 0) ** 2 / (curvature + 1 / STRENGTH**2) - 2 * local.price


def _conditions(fit: Fit, fixed: Sequence[Term]) -> tuple[list[Condition], np.ndarray]:
    """Ramps of the curved terms' features, then of fixed ones, taking each input in turn."""
    curved = [t for t in fit.terms if t.curved and t.feature.source is not None]
    taken, outcome = {term.feature for term in curved}, fit.sample.outcome
    outcome = fit.sample.weight * (outcome - np.average(outcome, weights=fit.sample.weight))
    turns: dict[object, int] = {}
    ranked = []
    for term in sorted(fixed, key=lambda term: -abs((term.basis @ outcome).mean())):
        if term.feature not in taken:
            turns[term.feature.source] = turns.get(term.feature.source, 0) + 1
            ranked.append((turns[term.feature.source], term))
    conditions = []
    for term in [*curved, *(term for _, term in sorted(ranked, key=lambda each: each[0]))]:
        if not term.feature.nominal and len(conditions) < MAX_CONDITIONS:
            conditions += [Condition(term, table) for table in _tables(term)]
    x = np.empty((len(conditions), len(outcome)), np.float32)
    for row, (term, table) in zip(x, conditions, strict=True):
        heights = np.interp(term.knots.positions, table.knots, table.values).astype(np.float32)
        row[:] = heights[0] + np.diff(heights) @ term.basis
    return conditions, x


def _tables(term: Term) -> list[Table]:
    node, (positions, ranks) = term.feature.node, term.knots
    ends = {tuple(np.abs(ranks[:, None] - np.array([span])).argmin(axis=0)) for span in SPANS}
    ends = {(min(a, len(ranks) - 2), max(b, min(a + 1, len(ranks) - 1))) for a, b in ends}
    tables = [
        Table(node, (float(positions[a]), float(positions[b])), values)
        for a, b in sorted(ends)
        for values in ((0.0, 1.0), (1.0, 0.0))[: 1 + term.feature.exempt]
    ]
    if term.curved and not term.feature.exempt and len(term.rises) > 1 and term.rises.any():
        own = shape(node, positions, term.rises, tails=False)
        tables.append(Table(node, own.knots, tuple(y / own.values[-1] for y in own.values)))
    return tables
