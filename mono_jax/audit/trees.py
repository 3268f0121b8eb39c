"""An exact check of a LightGBM ensemble: every ordered pair of leaves, in every tree."""

import lightgbm
import numpy as np
from jaxtyping import Bool, Float

from mono_jax.audit.findings import Finding
from mono_jax.models.leaves import Leaves, trees


def check_trees(booster: lightgbm.Booster, free: Bool[np.ndarray, " column"]) -> Finding:
    """Checks, with no tolerance, that every tree rises in each column that is not `free`.

    The witness is a pair of feature rows on which the worst tree falls.
    """
    pairs, violations, worst, witness = 0, 0, 0.0, None
    for leaves in trees(booster):
        precedes = leaves.precedes(free)
        drop = np.where(precedes, leaves.value[:, None] - leaves.value[None], 0.0)
        pairs += int(precedes.sum()) - len(precedes)
        violations += int((drop > 0).sum())
        if drop.max() > worst:
            a, b = np.unravel_index(drop.argmax(), drop.shape)
            worst, witness = float(drop.max()), _witness(leaves, int(a), int(b))
    return Finding("trees", pairs, violations, worst, witness)


def _witness(leaves: Leaves, a: int, b: int) -> Float[np.ndarray, "2 column"]:
    """A point of a, and the nearest point of b above it."""
    inside = np.nextafter(leaves.low, np.inf)
    ceiling = np.minimum(leaves.high[a], leaves.high[b])
    lower = np.minimum(np.maximum(np.maximum(inside[a], inside[b]), 0.0), ceiling)
    return np.stack([lower, np.maximum(lower, inside[b])])
