"""Every term's rises at once, by Newton's method under δ ≥ 0.

    J = Σ wᵢ·logloss(yᵢ, ηᵢ) + Σ priors + Σ charges,      η = intercept + Σ terms

The Hessian is summed fold by fold. Leaving one fold's share out of the last Newton step then gives
the fit that never saw that fold, so held-out losses cost no further pass over the Hessian.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.cofit.scorer.rows import Sample
from mono_jax.cofit.scorer.terms import Term

TOLERANCE = 0.05
"""Newton's method stops when a step promises fewer nats than this."""
MAX_STEPS = 50
STALE = 0.15
"""The Hessian is kept until the log-odds have moved this far, in root mean square."""
DAMPING = 1e-5
"""Added to the Hessian's diagonal, in proportion, to outweigh float32's rounding."""
BLOCK = 2048


class Fit:
    """Terms and an intercept, with the local model of the loss around them.

    Args:
        wake: Whether ramps of the linear tier that are at zero may move. If not they cost nothing.

    Attributes:
        design: A row of ones, then the ramps that may move.
        theta: Their coefficients.
        spans: Each term's place among those.
    """

    def __init__(
        self, sample: Sample, terms: Sequence[Term], intercept: float, wake: bool = False
    ) -> None:
        self.sample, self.terms = sample, tuple(terms)
        self._moving = [
            np.flatnonzero(((t.rises != 0) | wake | t.curved) & (not t.frozen)) for t in terms
        ]
        edges = np.cumsum([1, *map(len, self._moving)]).tolist()
        self.spans = [slice(a, b) for a, b in itertools.pairwise(edges)]
        self.design = np.ones((edges[-1], len(sample)), np.float32)
        self.theta, self.free = np.full(edges[-1], intercept), np.ones(edges[-1], bool)
        for term, moving, span in self._parts():
            term.basis.take(moving, axis=0, out=self.design[span], mode="clip")
            self.theta[span], self.free[span] = term.rises[moving], term.feature.exempt
        self._offset = sum((t.heights() for t in terms if t.frozen), np.zeros_like(sample.weight))
        self._move(self.theta)

    @property
    def intercept(self) -> float:
        return float(self.theta[0])

    @property
    def charge(self) -> float:
        return sum(term.charge or 0.0 for term in self.terms)

    @property
    def objective(self) -> float:
        return self.loss + self.energy + self.charge

    def refit(self, terms: Sequence[Term], wake: bool = False) -> "Fit":
        """The best fit of `terms`, started with the mean log-odds of this one."""
        fit = Fit(self.sample, terms, self.intercept, wake)
        fit.theta[0] += float(self.logits.mean() - fit.logits.mean())
        fit._move(fit.theta)
        return fit.solve()

    def solve(self) -> Self:
        """Moves to the minimum of J. Only a fit that no one else holds yet may be solved."""
        for _ in range(MAX_STEPS):
            gram = self.grams.sum(axis=0)
            slope = self.design @ self.residuals + gram @ self.theta
            model = Quadratic(gram + self.precision(), slope)
            target = model.maximise(self.free, self.theta if self.theta[1:].any() else None)
            if model.value(target) - model.value(self.theta) < TOLERANCE or not self._step(target):
                break
        self.terms = tuple(
            term.replace(rises=rises) for term, rises in zip(self.terms, self._rises(), strict=True)
        )
        return self

    @property
    def grams(self) -> Float[np.ndarray, "fold p p"]:
        """The Hessian of each fold's loss."""
        known = getattr(self, "_known", None)
        if known is None or np.mean(np.square(self.logits - known[0])) > STALE**2:
            folds = self.sample.folds
            grams = [weighted_gram(self.design[:, f], self.curvatures[f]) for f in folds]
            known = self._known = (self.logits, np.array(grams))
        return known[1]

    def precision(self) -> Float[np.ndarray, "p p"]:
        """The priors' Hessian."""
        precision = 1e-6 * np.eye(len(self.theta))
        for (term, moving, span), rises in zip(self._parts(), self._rises(), strict=True):
            if len(moving):
                precision[span, span] = term.prior.precision(rises)[moving][:, moving]
        return precision

    @functools.cached_property
    def held_out(self) -> Float[np.ndarray, " row"]:
        """Each row's log loss under the fit to the other folds."""
        return self.cross_fit(self.precision(), [self.theta] * len(self.sample.folds))[0]

    def cross_fit(
        self, precision: np.ndarray, guesses: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Held-out losses under any prior, and each fold's coefficients."""
        folds, logits, thetas = self.sample.folds, self._offset.copy(), []
        grams, total = self.grams, self.grams.sum(axis=0) + precision
        slopes = np.array([self.design[:, f] @ self.residuals[f] for f in folds], np.float64)
        slopes += grams @ self.theta
        for fold, gram, slope, guess in zip(folds, grams, slopes, guesses, strict=True):
            theta = Quadratic(total - gram, slopes.sum(axis=0) - slope).maximise(self.free, guess)
            logits[fold] += theta.astype(np.float32) @ self.design[:, fold]
            thetas.append(theta)
        return _log_loss(logits, self.sample.outcome), thetas

    def _step(self, target: np.ndarray) -> bool:
        """Halves the step until J falls. Both ends are feasible, so every point between is."""
        start, before = self.theta, self.objective
        for halvings in range(12):
            self._move(start + 0.5**halvings * (target - start))
            if self.objective < before:
                return True
        self._move(start)
        return False

    def _move(self, theta: np.ndarray) -> None:
        outcome, weight = self.sample.outcome, self.sample.weight
        self.theta = theta
        self.logits = theta.astype(np.float32) @ self.design + self._offset
        chance = 0.5 + 0.5 * np.tanh(0.5 * self.logits)
        self.residuals = weight * (outcome - chance)
        self.curvatures = weight * (chance * (1 - chance) + 1e-6)
        self.loss = float((weight * _log_loss(self.logits, outcome)).sum(dtype=np.float64))
        self.energy = sum(t.prior.energy(r) for t, r in zip(self.terms, self._rises(), strict=True))

    def _rises(self) -> Iterator[np.ndarray]:
        for term, moving, span in self._parts():
            rises = term.rises.copy()
            rises[moving] = self.theta[span]
            yield rises

    def _parts(self) -> Iterator[tuple[Term, np.ndarray, slice]]:
        return zip(self.terms, self._moving, self.spans, strict=True)


def weighted_gram(
    design: Float[np.ndarray, "p row"], weights: Float[np.ndarray, " row"]
) -> Float[np.ndarray, "p p"]:
    """X·diag(w)·Xᵀ, damped, from float32 blocks added in float64."""
    gram, roots = np.zeros((len(design), len(design))), np.sqrt(weights)[None, :]
    for start in range(0, len(weights), BLOCK):
        block = design[:, start : start + BLOCK] * roots[:, start : start + BLOCK]
        gram += block @ block.T
    gram.flat[:: len(gram) + 1] *= 1 + DAMPING
    return gram


def _log_loss(logits: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.maximum(logits, 0) - outcome * logits + np.log(1 + np.exp(-abs(logits).clip(0, 30)))
