"""The Hessian of the log loss, X·diag(w)·Xᵀ, which is most of a fit's arithmetic."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from mono_jax.cofit.scorer.quadratic import block

STALE = 0.15
"""A Hessian is kept until the log-odds have moved this far, in root mean square."""
DAMPING = 1e-5
"""Added to the diagonal, in proportion, to outweigh float32's rounding."""
BLOCK = 2048


class Hessian(NamedTuple):
    """Each fold's share, and the log-odds and curvatures at which they were taken."""

    grams: Float[np.ndarray, "fold p p"]
    logits: Float[np.ndarray, " row"]
    curvatures: Float[np.ndarray, " row"]

    @classmethod
    def at(
        cls, logits: np.ndarray, curvatures: np.ndarray, design: np.ndarray, folds: Sequence[slice]
    ) -> Self:
        grams = [weighted_gram(design[:, fold], curvatures[fold]) for fold in folds]
        return cls(np.array(grams), logits, curvatures)

    def holds_at(self, logits: np.ndarray) -> bool:
        return bool(np.mean(np.square(logits - self.logits)) <= STALE**2)

    def extended(
        self, design: np.ndarray, places: Int[np.ndarray, " p"], folds: Sequence[slice]
    ) -> Self:
        """For another design, whose ramps were at `places` here. Only those at −1 are computed."""
        grams, new = block(self.grams, places), np.flatnonzero(places < 0)
        for gram, fold in zip(grams, folds, strict=True) if len(new) else ():
            x, weights = design[:, fold], self.curvatures[None, fold]
            rows = np.zeros((len(design), len(new)))
            for part in _blocks(x.shape[1]):
                rows += x[:, part] @ (x[new, part] * weights[:, part]).T
            rows[new, np.arange(len(new))] *= 1 + DAMPING
            rows[new] = 0.5 * (rows[new] + rows[new].T)
            gram[:, new], gram[new] = rows, rows.T
        return self._replace(grams=grams)


def weighted_gram(
    design: Float[np.ndarray, "p row"], weights: Float[np.ndarray, " row"]
) -> Float[np.ndarray, "p p"]:
    """X·diag(w)·Xᵀ, damped, from float32 blocks added in float64."""
    gram, roots = np.zeros((len(design), len(design))), np.sqrt(weights)[None, :]
    for rows in _blocks(len(weights)):
        scaled = design[:, rows] * roots[:, rows]
        gram += scaled @ scaled.T
    gram.flat[:: len(gram) + 1] *= 1 + DAMPING
    return gram


def _blocks(size: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, size, BLOCK)]
