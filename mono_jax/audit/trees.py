"""An exact check of a LightGBM ensemble: every ordered pair of leaves, in every tree.

A leaf is a box, low < x ≤ high. Leaf a precedes leaf b when some x in a and x′ in b have x ≤ x′ in
the constrained columns and x = x′ in the free ones. A tree is monotone exactly when no leaf has a
higher value than one that it precedes, and a sum of monotone trees is monotone.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from mono_jax.audit.findings import Finding

if TYPE_CHECKING:
    import lightgbm

_FAR = 1e300


class Leaves(NamedTuple):
    value: Float[np.ndarray, " leaf"]
    low: Float[np.ndarray, "leaf column"]
    high: Float[np.ndarray, "leaf column"]


def check_trees(booster: "lightgbm.Booster", free: Bool[np.ndarray, " column"]) -> Finding:
    """Checks, with no tolerance, that every tree rises in each column that is not `free`.

    The witness is a pair of feature rows on which the worst tree falls.
    """
    pairs, violations, worst, witness = 0, 0, 0.0, None
    for tree in booster.dump_model()["tree_info"]:
        leaves = _leaves(tree["tree_structure"], len(free))
        reaches = leaves.low[:, None] < leaves.high[None]
        precedes = reaches.all(axis=2) & reaches[:, :, free].all(axis=2).T
        drop = np.where(precedes, leaves.value[:, None] - leaves.value[None], 0.0)
        pairs += int(precedes.sum()) - len(precedes)
        violations += int((drop > 0).sum())
        if drop.max() > worst:
            a, b = np.unravel_index(drop.argmax(), drop.shape)
            worst, witness = float(drop.max()), _witness(leaves, int(a), int(b))
    return Finding("trees", pairs, violations, worst, witness)


def _leaves(root: dict[str, Any], columns: int) -> Leaves:
    found = []
    pending = [(root, np.full(columns, -_FAR), np.full(columns, _FAR))]
    while pending:
        node, low, high = pending.pop()
        if "leaf_value" in node:
            found.append((node["leaf_value"], low, high))
            continue
        if node["decision_type"] != "<=" or node["missing_type"] != "None":
            raise ValueError("cannot check trees that split on categories or on missing values")
        column, below, above = node["split_feature"], high.copy(), low.copy()
        below[column] = min(high[column], node["threshold"])
        above[column] = max(low[column], node["threshold"])
        pending += [(node["left_child"], low, below), (node["right_child"], above, high)]
    return Leaves(*map(np.array, zip(*found, strict=True)))


def _witness(leaves: Leaves, a: int, b: int) -> Float[np.ndarray, "2 column"]:
    """A point of a, and the nearest point of b above it."""
    inside = np.nextafter(leaves.low, np.inf)
    ceiling = np.minimum(leaves.high[a], leaves.high[b])
    lower = np.minimum(np.maximum(np.maximum(inside[a], inside[b]), 0.0), ceiling)
    return np.stack([lower, np.maximum(lower, inside[b])])
