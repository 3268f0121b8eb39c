"""The order among the leaves of a LightGBM tree.

A leaf is a box, low < x ≤ high. Leaf a precedes leaf b when some x in a and x′ in b have x ≤ x′ in
the constrained columns and x = x′ in the free ones. A tree is monotone exactly when no leaf has a
higher value than one that it precedes, and a sum of monotone trees is monotone.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from jaxtyping import Bool, Float

_FAR = 1e300


class Leaves(NamedTuple):
    """One tree's leaves, in LightGBM's numbering."""

    value: Float[np.ndarray, " leaf"]
    low: Float[np.ndarray, "leaf column"]
    high: Float[np.ndarray, "leaf column"]

    def precedes(self, free: Bool[np.ndarray, " column"]) -> Bool[np.ndarray, "leaf leaf"]:
        """Whether the row's leaf precedes the column's."""
        reaches = self.low[:, None] < self.high[None]
        return np.logical_and(reaches.all(axis=2), reaches[:, :, free].all(axis=2).T)


def trees(booster: lightgbm.Booster) -> Iterator[Leaves]:
    """The leaves of each tree."""
    for tree in booster.dump_model()["tree_info"]:
        yield _leaves(tree["tree_structure"], booster.num_feature())


def make_monotone(booster: lightgbm.Booster, free: Bool[np.ndarray, " column"]) -> float:
    """Lifts each leaf to the highest one that precedes it, and returns the largest lift.

    LightGBM's own constraints can leave two leaves out of order, if mostly by a rounding error.
    """
    largest = 0.0
    for index, leaves in enumerate(trees(booster)):
        precedes, value = leaves.precedes(free), leaves.value
        while ((floor := np.where(precedes, value[:, None], -np.inf).max(axis=0)) > value).any():
            value = np.maximum(value, floor)
        for leaf in np.flatnonzero(value > leaves.value):
            booster.set_leaf_output(index, int(leaf), float(value[leaf]))
        largest = max(largest, float((value - leaves.value).max()))
    return largest


def _leaves(root: dict[str, Any], columns: int) -> Leaves:
    found = {}
    pending = [(root, np.full(columns, -_FAR), np.full(columns, _FAR))]
    while pending:
        node, low, high = pending.pop()
        if "leaf_value" in node:
            found[node.get("leaf_index", 0)] = float(node["leaf_value"]), low, high
            continue
        if node["decision_type"] != "<=" or node["missing_type"] != "None":
            raise ValueError("cannot order the leaves of splits on categories or missing values")
        column, below, above = node["split_feature"], high.copy(), low.copy()
        below[column] = min(high[column], node["threshold"])
        above[column] = max(low[column], node["threshold"])
        pending += [(node["left_child"], low, below), (node["right_child"], above, high)]
    return Leaves(*map(np.array, zip(*(found[leaf] for leaf in sorted(found)), strict=True)))
