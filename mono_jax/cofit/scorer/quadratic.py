"""Concave quadratics, b·θ − ½θᵀGθ, and their maxima under θ ≥ 0."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.linalg import lapack

MAX_PIVOTS = 200


class Quadratic(NamedTuple):
    gram: Float[np.ndarray, "p p"]
    slope: Float[np.ndarray, " p"]

    def value(self, theta: np.ndarray) -> float:
        return float(theta @ (self.slope - 0.5 * self.gram @ theta))

    def along(self, directions: Float[np.ndarray, "m p"]) -> Float[np.ndarray, " m"]:
        """The greatest value on the ray through each direction."""
        curvature = np.einsum("mp,mp->m", directions @ self.gram, directions)
        return 0.5 * np.maximum(directions @ self.slope, 0) ** 2 / np.maximum(curvature, 1e-12)

    def maximise(
        self, free: Bool[np.ndarray, " p"] | bool = False, guess: np.ndarray | None = None
    ) -> Float[np.ndarray, " p"]:
        """The maximiser with θ ≥ 0 except where `free`, by block principal pivoting.

        Each pass solves for a support, then swaps every coordinate that is negative or wants in.
        When that stops reducing their number it swaps one, which cannot cycle (Júdice and Pires).
        """
        gram, slope = self
        support = (slope > 0 if guess is None else guess > 0) | free
        fewest, patience = len(slope) + 1, 0
        for _ in range(MAX_PIVOTS):
            theta = np.zeros(len(slope))
            if len(index := np.flatnonzero(support)):
                theta[index] = lapack.dposv(block(gram, index).T, slope[index], overwrite_a=1)[1]
            wrong = np.where(support, theta < 0, slope - gram @ theta > 1e-6) > free
            if (count := int(np.count_nonzero(wrong))) == 0:
                break
            fewest, patience = (count, 5) if count < fewest else (fewest, patience - 1)
            support[wrong if patience >= 0 else np.flatnonzero(wrong)[-1]] ^= True
        return np.where(free, theta, np.maximum(theta, 0))


def block(grams: np.ndarray, index: np.ndarray) -> np.ndarray:
    """These rows and columns of the last two axes. `take` is twice as quick as indexing."""
    return grams.take(index, axis=-2).take(index, axis=-1)


def freedom(gram: np.ndarray, precision: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The effective degrees of freedom of each active coefficient: diag((G + P)⁻¹G)."""
    gram, precision = (block(each, np.flatnonzero(active)) for each in (gram, precision))
    return np.diag(np.linalg.solve(gram + precision, gram))
