"""What a change would gain, to second order, if every active ramp were refitted along with it.

For new columns Z beside the design X, with curvatures D and residuals r, the gain of Zᵀθ is

    θᵀZr − ½θᵀ(ZDZᵀ − ZDXᵀ(XDXᵀ + P)⁻¹XDZᵀ)θ

The Schur complement is what escapes the one-shot trap: a candidate is credited with all that it
does better than the terms it would replace, and not only with what they happen to leave over.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import linalg

from mono_jax.cofit.scorer.newton import DAMPING, Fit, weighted_gram
from mono_jax.cofit.scorer.quadratic import Quadratic, freedom
from mono_jax.cofit.scorer.terms import Term


class Local:
    """The neighbourhood of a solved fit.

    Args:
        tangents: Other directions in which the log-odds may give way, such as a channel's g.
    """

    def __init__(self, fit: Fit, tangents: Sequence[Float[np.ndarray, "m row"]] = ()) -> None:
        self.fit, self.price = fit, fit.sample.price
        self._active = fit.free | (fit.theta > 0)
        self._weighted = np.concatenate([fit.design[self._active], *tangents])
        gram = weighted_gram(self._weighted, fit.curvatures)
        self._weighted *= fit.curvatures[None, :]
        precision = fit.precision()[np.ix_(self._active, self._active)]
        root = np.linalg.cholesky(
            gram + linalg.block_diag(precision, np.eye(sum(map(len, tangents))))
        )
        self._whiten = linalg.solve_triangular(root, np.eye(len(root)), lower=True)

    def quadratic(self, columns: Float[np.ndarray, "m row"]) -> Quadratic:
        shared = self._whiten @ (self._weighted @ columns.T)
        gram = weighted_gram(columns, self.fit.curvatures) - shared.T @ shared
        return Quadratic(gram, (columns @ self.fit.residuals).astype(np.float64))

    def singly(self, columns: Float[np.ndarray, "m row"]) -> tuple[np.ndarray, np.ndarray]:
        """The diagonal of `quadratic`: each column's curvature and slope."""
        shared = self._whiten @ (self._weighted @ columns.T)
        whole = (1 + DAMPING) * (np.square(columns) @ self.fit.curvatures)
        curvature = np.maximum(whole - np.square(shared).sum(axis=0), DAMPING * whole + 1e-9)
        return curvature, columns @ self.fit.residuals

    def margin(self, term: Term) -> float:
        """The gain of adding `term`, less the charge that the gate would make for it."""
        if len(term.basis) == 0:
            return -np.inf
        gram, slope = self.quadratic(term.basis)
        rises = term.rises
        for _ in range(2):  # the prior eases once it sees the shape
            precision = term.prior.precision(rises)
            rises = Quadratic(gram + precision, slope).maximise(term.feature.exempt)
        size = freedom(gram, precision, rises != 0).sum() + term.feature.parameters
        gain = Quadratic(gram, slope).value(rises) - term.prior.energy(rises)
        return gain - self.price * max(size, 1.0)


@dataclass(frozen=True)
class Lens:
    """Judges other values for a feature: through the shape of `term`, or linearly if it is new."""

    local: Local
    term: Term | None = None

    def gain(self, values: Float[np.ndarray, " row"]) -> float:
        if self.term is None:
            [curvature], [slope] = self.local.singly(_standard(values)[None, :])
            return 0.5 * max(float(slope), 0.0) ** 2 / float(curvature)
        change = self.term.on(values).heights() - self._heights
        [curvature], [slope] = self.local.singly(change[None, :])
        return float(slope - 0.5 * curvature)

    def blend(self, parts: Float[np.ndarray, "m row"], now: np.ndarray) -> Quadratic:
        """The gain of the feature θ·parts, up to a constant, where now·parts is its present value.

        The shape of a fitted term already carries the scale, so there θ is held to Σθ = 1.
        """
        if self.term is None:
            return self.local.quadratic(parts)
        total = now.sum()
        gram, slope = self.local.quadratic(parts * (total * self._slopes).astype(np.float32)[None])
        stiff = 100 * (gram.trace() + 1e3)
        return Quadratic(gram + stiff, slope + gram @ (now / total) + stiff)

    @functools.cached_property
    def _heights(self) -> np.ndarray:
        assert self.term is not None
        return self.term.heights()

    @functools.cached_property
    def _slopes(self) -> np.ndarray:
        assert self.term is not None
        return self.term.slopes()


def _standard(values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    return ((values - low) / (high - low or 1.0)).astype(np.float32)
