"""From histories to a fitted scorer in exact form."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mono_jax.cofit.loop import Round, cofit
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.pairs import Pair
from mono_jax.cofit.scorer.rows import Rows, Sample, arrange, thin
from mono_jax.cofit.scorer.terms import Term
from mono_jax.cofit.scorer.tiers import ScorerTiers
from mono_jax.data.histories import Histories
from mono_jax.data.schema import MAX_STEPS, Schema
from mono_jax.errors import InputError
from mono_jax.exact.arrays import compute
from mono_jax.exact.model import PROFILE_ROWS, ExactModel
from mono_jax.exact.nodes import Add, Both, Either, Node, Table, tabulate

SEARCH_ROWS = 120_000
SEARCH_BYTES = 1_500_000_000
NEGLIGIBLE = 0.005
"""A linear term whose log-odds vary by less is left out, and the others take up its share."""


class Fitted(NamedTuple):
    """A scorer, and the co-fit's record of each round."""

    model: ExactModel
    rounds: tuple[Round, ...]


def fit_scorer(
    train: Histories, schema: Schema | None = None, seed: int = 0, one_shot: bool = False
) -> Fitted:
    """Co-fits a scorer: first sparse, with the linear tier shut, then with it open if that pays.

    Terms are searched for on as many rows as fit the limits above; their shapes are fitted on all.

    Args:
        schema: The resolved schema that made `train`, to be stored in the model.
        seed: Deals the rows into the gate's folds.
        one_shot: Fit the linear tier, freeze it, and fit the curved tier to what it leaves. This
            is the protocol that the co-fit improves on, kept for comparison.
    """
    _check(train)
    order, fold = arrange(train, seed)
    searched = thin(order, train.labels, _search_size(train), seed)
    terms, intercept, rounds = _search(Rows(train, searched, fold), one_shot)
    if len(searched) < len(order):
        terms = [
            term.on(row[order])
            for term, row in zip(
                terms, compute([term.feature.node for term in terms], train), strict=True
            )
        ]
        fit = Fit(Sample(train, order, fold), terms, intercept).solve()
        terms, intercept = list(fit.terms), fit.intercept
    typical = train[order[:: -(-len(order) // PROFILE_ROWS)]]
    return Fitted(ExactModel.fitted(_logit(terms, intercept), typical, schema), rounds)


def _search(rows: Rows, one_shot: bool) -> tuple[list[Term], float, tuple[Round, ...]]:
    tiers = ScorerTiers(rows)
    start = tiers.flat
    if one_shot:
        linear = tiers.open_linear(start)
        start = linear.refit([term.replace(frozen=True) for term in linear.terms])
    result = cofit(tiers, start)
    rounds = result.rounds
    if not one_shot and (wide := tiers.open_linear(result.state)) is not result.state:
        result = cofit(tiers, wide)
        opening = dataclasses.replace(result.rounds[0], linear_improved=True)
        later = enumerate((opening, *result.rounds[1:]), len(rounds))
        rounds += tuple(dataclasses.replace(each, index=index) for index, each in later)
    fit = result.state
    kept = [term for term in fit.terms if term.curved or term.heights().std() > NEGLIGIBLE]
    fit = fit.refit(kept) if len(kept) < len(fit.terms) else fit
    return [term for term in fit.terms if term.rises.any()], fit.intercept, rounds


def _check(train: Histories) -> None:
    labels, weights = train.labels, train.weights
    if train.length == 0 or not (train.series or train.columns):
        raise InputError("the histories have no input to learn from")
    if train.length > MAX_STEPS:
        raise InputError(f"a history may have {MAX_STEPS:,} steps at most, not {train.length:,}")
    if np.isinf(train.values).any() or np.isinf(train.static).any():
        raise InputError("the histories hold an infinity; mark a gap with NaN")
    if not np.isin(labels, (0, 1)).all():
        raise InputError("the outcome must be 0 or 1")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample weights must be finite and not negative")
    if len(train) and not weights.any():
        raise InputError("every sample weight is zero; at least one must be above zero")
    if len(np.unique(labels[weights > 0])) < 2:
        raise InputError("the outcome has only one class; a scorer needs events and non-events")


def _search_size(train: Histories) -> int:
    """A step takes about 24 bytes, and a fixed statistic's ramps about 100 with their copies."""
    row = len(train.series) * (24 * train.length + 1200) + 200 * len(train.columns)
    return min(SEARCH_ROWS, max(SEARCH_BYTES // row, 1000))


def _logit(terms: Sequence[Term], intercept: float) -> Add:
    """One table for each feature, though both tiers may have shaped it. A pair needs none."""
    tables: dict[Node, Table] = {}
    pairs: dict[Node, float] = collections.defaultdict(float)
    known: dict[tuple, Node] = {}
    for term in (term for term in terms if term.rises.any()):
        if isinstance(term.feature, Pair):
            pairs[_shared(term.feature.node, known)] += float(term.rises[0])
        else:
            table = term.table(node := term.feature.node)
            tables[node] = _merge(tables[node], table) if node in tables else table
    weights = dict.fromkeys(tables.values(), 1.0) | pairs
    return Add(tuple(weights), tuple(weights.values()), intercept)


def _shared(node: Node, known: dict[tuple, Node]) -> Node:
    """The first ramp or pair that was equal to this one. Each search for pairs makes its own."""
    if isinstance(node, Table):
        return known.setdefault((node.source, node.knots, node.values), node)
    assert isinstance(node, Both | Either)
    first, second = (_shared(parent, known) for parent in node.parents)
    return known.setdefault((type(node), frozenset([first, second])), type(node)(first, second))


def _merge(a: Table, b: Table) -> Table:
    knots = np.union1d(a.knots, b.knots)
    values = np.interp(knots, a.knots, a.values) + np.interp(knots, b.knots, b.values)
    rising = (np.diff(a.values) >= 0).all() and (np.diff(b.values) >= 0).all()
    return tabulate(a.source, knots, np.maximum.accumulate(values) if rising else values)
