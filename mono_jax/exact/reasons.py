"""A score, split among the inputs.

Each node's change from a reference entity, one with no reading at all, is passed back to the inputs
behind it. A sum passes on its parents' shares, a table scales them by its chord's slope, and a
product gives each factor the mean of its two marginal effects, which is its Shapley value. So the
shares always add up to the change in the log-odds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Histories
from mono_jax.exact.arrays import ARRAYS, sweep
from mono_jax.exact.nodes import Add, Both, Either, Node, Steps, evaluate
from mono_jax.exact.proof import Fact
from mono_jax.statistics.library import Value

_Values = Mapping[Node, Steps]


def shares(
    facts: Mapping[Node, Fact], histories: Histories
) -> tuple[float, Float[np.ndarray, "entity input"]]:
    """The reference's log-odds, and each input's share of an entity's distance from it."""
    nodes = list(facts)
    lengths = {c.name: histories.length for c in histories.series}
    lengths |= {c.name: 1 for c in histories.columns}
    blank = {name: [np.full(1, np.nan)] * length for name, length in lengths.items()}
    reference = evaluate(nodes, blank, ARRAYS)
    result = np.zeros((len(lengths), len(histories)))
    rows_of = dict(zip(lengths, result, strict=True))
    for rows, values in sweep(nodes, histories):
        for name, share in _pass_back(facts, values, reference):
            rows_of[name][rows] += share
    return float(np.ravel(reference[nodes[-1]][0])[0]), result.T


def _pass_back(
    facts: Mapping[Node, Fact], values: _Values, reference: _Values
) -> list[tuple[str, Value]]:
    """Walks from the logit to the nodes that have one input behind them, as in backpropagation."""
    rates: dict[Node, Value] = {next(reversed(list(facts))): 1.0}
    found = []
    for node in reversed(list(facts)):
        if node not in rates or not facts[node].names:
            continue
        if len(facts[node].names) == 1:
            [name] = facts[node].names
            found.append((name, rates[node] * (values[node][0] - reference[node][0])))
            continue
        for parent, slope in zip(node.parents, _chords(node, values, reference), strict=True):
            rates[parent] = rates.get(parent, 0.0) + rates[node] * slope
    return found


def _chords(node: Node, values: _Values, reference: _Values) -> Sequence[Value]:
    """Slopes sᵢ such that the node's change is Σ sᵢ · the change of parent i."""
    if isinstance(node, Add):
        return node.weights
    if isinstance(node, Both | Either):
        middles = [0.5 * (values[p][0] + reference[p][0]) for p in reversed(node.parents)]
        return middles if isinstance(node, Both) else [1 - middle for middle in middles]
    rise, run = (values[n][0] - reference[n][0] for n in (node, *node.parents))
    return [np.divide(rise, run, out=np.zeros_like(rise), where=run != 0)]
