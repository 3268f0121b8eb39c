"""Random folds that divide no group."""

import numpy as np
from jaxtyping import Int

from mono_jax.data.histories import Histories


def units(histories: Histories) -> Int[np.ndarray, " entity"]:
    """Numbers what a split keeps whole: the groups, or else the entities."""
    if histories.group is None:
        return np.arange(len(histories))
    return np.unique(histories.group, return_inverse=True)[1]


def deal(histories: Histories, count: int, rng: np.random.Generator) -> Int[np.ndarray, " entity"]:
    """Each entity's fold. Units are dealt in order of their total outcome, which evens it out."""
    unit = units(histories)
    sizes, totals = np.bincount(unit), np.bincount(unit, histories.labels)
    return np.argsort(np.lexsort((rng.random(len(sizes)), sizes, totals)))[unit] % count
