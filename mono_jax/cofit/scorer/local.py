"""What a change would gain, to second order, if every active ramp were refitted along with it.

For new columns Z beside the design X, with curvatures D and residuals r, the gain of Zᵀθ is

    θᵀ(Zr − ZDXᵀH⁻¹g) − ½θᵀ(ZDZᵀ − ZDXᵀH⁻¹XDZᵀ)θ,      H = XDXᵀ + P

g is the slope that is left along X. Without it, a copy of a present term would promise a vast gain.
The Schur complement is what escapes the one-shot trap: a candidate is credited with all that it
does better than the terms it would replace, and not only with what they happen to leave over.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.linalg import lapack

from mono_jax.cofit.scorer.hessian import DAMPING, weighted_gram
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.quadratic import Quadratic, block, freedom
from mono_jax.cofit.scorer.terms import Term


class Local:
    """The neighbourhood of a solved fit.

    Args:
        tangents: Other directions in which the log-odds may give way, such as a channel's g.
    """

    def __init__(self, fit: Fit, tangents: Sequence[Float[np.ndarray, "m row"]] = ()) -> None:
        self.fit, self.price = fit, fit.sample.price
        self._curvatures = fit.hessian.curvatures
        self._active = np.flatnonzero(fit.free | (fit.theta > 0))
        gram = block(fit.hessian.grams.sum(axis=0) + (precision := fit.precision()), self._active)
        self._tangents = np.concatenate([fit.design[:0], *tangents])
        if tangents:
            shared = self._shared(self._tangents)[: len(gram)]
            own = weighted_gram(self._tangents, self._curvatures) + np.eye(len(self._tangents))
            gram = np.block([[gram, shared], [shared.T, own]])
        self._whiten = lapack.dtrtri(np.linalg.cholesky(gram), lower=1)[0]
        slopes = (fit.design @ fit.residuals - precision @ fit.theta)[self._active]
        self._slack = self._whiten @ np.append(slopes, self._tangents @ fit.residuals)

    def quadratic(self, columns: Float[np.ndarray, "m row"]) -> Quadratic:
        shared = self._whiten @ self._shared(columns)
        gram = weighted_gram(columns, self._curvatures) - shared.T @ shared
        return Quadratic(gram, columns @ self.fit.residuals - self._slack @ shared)

    def singly(self, columns: Float[np.ndarray, "m row"]) -> tuple[np.ndarray, np.ndarray]:
        """The diagonal of `quadratic`: each column's curvature and slope."""
        shared = self._whiten @ self._shared(columns)
        whole = (1 + DAMPING) * (np.square(columns) @ self._curvatures)
        curvature = np.maximum(whole - np.square(shared).sum(axis=0), DAMPING * whole + 1e-9)
        return curvature, columns @ self.fit.residuals - self._slack @ shared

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

    def _shared(self, columns: np.ndarray) -> Float[np.ndarray, "p m"]:
        """XDZᵀ, where X is the active ramps and then the tangents."""
        weighted = (columns * self._curvatures[None, :]).T
        return np.concatenate(
            [(self.fit.design @ weighted)[self._active], self._tangents @ weighted]
        )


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
