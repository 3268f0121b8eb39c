"""Every term's rises at once, by Newton's method under δ ≥ 0.

    J = Σ wᵢ·logloss(yᵢ, ηᵢ) + Σ priors + Σ charges,      η = intercept + Σ terms

The Hessian is summed fold by fold. Leaving one fold's share out of the last Newton step then gives
the fit that never saw that fold, so held-out losses cost no further pass over the Hessian.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.hessian import Hessian
from mono_jax.cofit.scorer.priors import Smooth
from mono_jax.cofit.scorer.quadratic import Quadratic, block
from mono_jax.cofit.scorer.rows import Sample
from mono_jax.cofit.scorer.terms import Term

GAIN = 0.5
"""The nats that a change must gain. Less leaves the state untouched, so that a replay is exact."""
TOLERANCE = 0.05
"""Newton's method stops when a step promises fewer nats than this."""
MAX_STEPS = 50


class Fit:
    """Terms and an intercept, with the local model of the loss around them.

    Args:
        wake: Which ramps of a linear term may move though they are at zero. The rest cost nothing.

    Attributes:
        design: A row of ones, then the ramps that may move.
        theta: Their coefficients.
        spans: Each term's place among those.
    """

    def __init__(
        self,
        sample: Sample,
        terms: Sequence[Term],
        intercept: float,
        wake: Callable[[Term], np.ndarray | bool] = lambda term: False,
    ) -> None:
        self.sample, self.terms = sample, tuple(terms)
        self._moving = [
            np.flatnonzero(((t.rises != 0) | (t.curved or wake(t))) & (not t.frozen)) for t in terms
        ]
        edges = np.cumsum([1, *map(len, self._moving)]).tolist()
        self.spans = [slice(a, b) for a, b in itertools.pairwise(edges)]
        self.design = np.empty((edges[-1], len(sample)), np.float32)
        self.design[0] = 1
        self.theta, self.free = np.full(edges[-1], intercept), np.ones(edges[-1], bool)
        self._ridge = np.full(edges[-1], 1e-6)
        self._smooth: list[tuple[Smooth, slice]] = []
        for term, moving, span in zip(terms, self._moving, self.spans, strict=True):
            if len(moving):
                term.basis.take(moving, axis=0, out=self.design[span], mode="clip")
                self.theta[span], self.free[span] = term.rises[moving], term.feature.exempt
                self._ridge[span] = term.prior.deviation**-2
                self._smooth += [(term.prior, span)] if isinstance(term.prior, Smooth) else []
        frozen = [term for term in terms if term.frozen and term.rises.any()]
        self._offset = sum((term.heights() for term in frozen), np.zeros_like(sample.weight))
        self._frozen_energy = sum(term.prior.energy(term.rises) for term in frozen)
        self._hessian: Hessian | None = None
        self._move(self.theta)

    @property
    def charge(self) -> float:
        return sum(term.charge or 0.0 for term in self.terms)

    @property
    def intercept(self) -> float:
        return float(self.theta[0])

    @property
    def objective(self) -> float:
        return self.loss + self.energy + self.charge

    def or_better(self, other: "Fit") -> "Fit":
        """`other` if it gains enough, and otherwise this very object."""
        return other if other.objective < self.objective - GAIN else self

    def refit(self, terms: Sequence[Term], wake: bool = False) -> "Fit":
        """The best fit of `terms`, started with the mean log-odds of this one.

        With `wake`, the linear tier's ramps that this fit's residuals would lift join in.
        """

        def lifted(term: Term) -> np.ndarray | bool:
            return wake and (term.feature.exempt | (term.basis @ self.residuals > 0))

        return self.successor(terms, lifted).solve()

    def successor(self, terms: Sequence[Term], wake: Callable[[Term], np.ndarray | bool]) -> "Fit":
        """`terms`, unsolved, at this fit's mean log-odds and with the Hessian that they share."""
        fit = Fit(self.sample, terms, self.intercept, wake)
        fit.theta[0] += float(self.logits.mean() - fit.logits.mean())
        fit._move(fit.theta)
        if self._hessian is not None and self._hessian.holds_at(fit.logits):
            known = {ramp: place for place, ramp in enumerate(self._ramps(), 1)}
            places = np.array([0, *(known.get(ramp, -1) for ramp in fit._ramps())])
            if np.mean(places < 0) < 0.4:  # a whole Hessian is symmetric, and so half the work
                fit._hessian = self._hessian.extended(fit.design, places, self.sample.folds)
        return fit

    def solve(self) -> Self:
        """Moves to the minimum of J. Only a fit that no one else holds yet may be solved."""
        for _ in range(MAX_STEPS):
            model = self._model()
            target = model.maximise(self.free, self.theta if self.theta[1:].any() else None)
            if model.value(target) - model.value(self.theta) < TOLERANCE or not self._step(target):
                break
        self.terms = tuple(map(self._solved, self.terms, self._moving, self.spans))
        return self

    def idle(self) -> list[int]:
        """The curved terms that, to second order, can all be dropped for less than their charges.

        The weakest are tried first, so that of two terms that stand in for each other one stays.
        """
        model, theta, found = self._model(), self.theta, []
        kept = np.ones(len(theta), bool)
        curved = [k for k, term in enumerate(self.terms) if term.curved]
        for index in sorted(curved, key=lambda k: self.terms[k].heights().std()):
            rest, fewer = kept.copy(), np.zeros(len(theta))
            rest[self.spans[index]] = False
            others = Quadratic(block(model.gram, np.flatnonzero(rest)), model.slope[rest])
            fewer[rest] = others.maximise(self.free[rest], theta[rest])
            if model.value(theta) - model.value(fewer) < (self.terms[index].charge or 0.0):
                kept, theta = rest, fewer
                found.append(index)
        return found

    @property
    def hessian(self) -> Hessian:
        if self._hessian is None or not self._hessian.holds_at(self.logits):
            self._hessian = Hessian.at(self.logits, self.curvatures, self.design, self.sample.folds)
        return self._hessian

    def precision(self) -> Float[np.ndarray, "p p"]:
        """The priors' Hessian."""
        precision = np.diag(self._ridge)
        for prior, span in self._smooth:
            precision[span, span] = prior.precision(self.theta[span])
        return precision

    @functools.cached_property
    def held_out(self) -> Float[np.ndarray, " row"]:
        """Each row's log loss under the fit to the other folds."""
        folds = len(self.sample.folds)
        return self.cross_fit([self.precision()] * folds, [self.theta] * folds)[0]

    def cross_fit(
        self, precisions: Sequence[np.ndarray], guesses: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Held-out losses under any priors, and the coefficients fitted without each fold."""
        folds, logits, thetas = self.sample.folds, self._offset.copy(), []
        grams = self.hessian.grams
        slopes = grams @ self.theta + [self.design[:, f] @ self.residuals[f] for f in folds]
        gram, slope = grams.sum(axis=0), slopes.sum(axis=0)
        for k, fold in enumerate(folds):
            others = Quadratic(gram - grams[k] + precisions[k], slope - slopes[k])
            thetas.append(others.maximise(self.free, guesses[k]))
            logits[fold] += thetas[k].astype(np.float32) @ self.design[:, fold]
        return _log_loss(logits, self.sample.outcome), thetas

    def _ramps(self) -> list[tuple[int, int]]:
        """Names for the design's ramps. Copies of a term share their basis."""
        pairs = zip(self.terms, self._moving, strict=True)
        return [(id(term.basis), k) for term, moving in pairs for k in moving.tolist()]

    def _model(self) -> Quadratic:
        """−J near here, as a function of the coefficients."""
        gram = self.hessian.grams.sum(axis=0)
        return Quadratic(gram + self.precision(), self.design @ self.residuals + gram @ self.theta)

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
        self.energy = self._frozen_energy + 0.5 * float(self._ridge @ theta**2)
        self.energy += sum(prior.roughness(theta[span]) for prior, span in self._smooth)

    def _solved(self, term: Term, moving: np.ndarray, span: slice) -> Term:
        if len(moving) == 0:
            return term
        rises = term.rises.copy()
        rises[moving] = self.theta[span]
        return term.replace(rises=rises)


def _log_loss(logits: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.maximum(logits, 0) - outcome * logits + np.log(1 + np.exp(-abs(logits).clip(0, 30)))
