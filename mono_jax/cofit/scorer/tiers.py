"""The scorer's two tiers, for `mono_jax.cofit.loop`.

The linear tier is many weak ramps, of fixed statistics and of pairs, under a ridge. The curved tier
is a few terms that have each passed the gate: learned channels, counts and runs, pairs, and fixed
statistics that have earned a shape free of the ridge.
"""

import functools

import numpy as np

from mono_jax.cofit.gate import Evidence, weigh
from mono_jax.cofit.loop import Measures
from mono_jax.cofit.scorer.features import Channel
from mono_jax.cofit.scorer.linear import widen
from mono_jax.cofit.scorer.local import Lens, Local
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.pairs import Pair, Screen, interacts, margins
from mono_jax.cofit.scorer.quadratic import freedom
from mono_jax.cofit.scorer.rows import Rows, Source
from mono_jax.cofit.scorer.search import Search
from mono_jax.cofit.scorer.terms import Term

SWEEPS = 4
SETTLED = 2.0
"""Tuning stops when a sweep over the terms gains fewer nats than this."""
REFUSALS = 2
BATCHES = 2
SIMPLICITY = 3.0
"""The held-out nats for which a few terms that can be read are given up for many."""
LENIENCE = -8.0
"""The bar once inputs are known to interact. The curved terms were chosen on every fold, which
flatters them against the linear tier."""


class ScorerTiers:
    """`Tiers[Fit]` for one fit. Each step returns its very argument when it has nothing better."""

    def __init__(self, rows: Rows) -> None:
        events, others = (
            np.sum(rows.weight * y, dtype=float) for y in (rows.outcome, 1 - rows.outcome)
        )
        self.rows, self.flat = rows, Fit(rows, [], float(np.log((events + 1e-9) / (others + 1e-9))))
        self._searches = [Search(source, rows) for source in rows.sources]
        self._fixed = [term for search in self._searches for term in search.fixed]
        self._local = functools.lru_cache(maxsize=1)(Local)
        self._settled: Fit | None = None

    def measure(self, fit: Fit) -> Measures:
        """The charges are part of J here, so that dropping an idle term is a descent too."""
        accepted = sum(term.curved for term in fit.terms)
        explained = 1 - fit.loss / self.flat.loss
        return Measures(fit.loss, fit.energy + fit.charge, fit.charge, explained, accepted)

    def refit_linear(self, fit: Fit) -> Fit:
        """Solves for the ramps of the linear tier, and with them for the curved terms' heights."""
        if all(term.curved or term.frozen for term in fit.terms):
            return fit
        return fit.or_better(fit.refit(fit.terms, wake=True))

    def refit_curved(self, fit: Fit) -> Fit:
        """Offers each input one new term, or pairs if none takes one; then drops the idle."""
        if fit is self._settled:
            return fit
        grown = self._grow(fit)
        result = self._prune(self._pair(fit) if grown is fit and fit.terms else grown)
        self._settled = fit if result is fit else None
        return result

    def open_linear(self, fit: Fit) -> Fit:
        """Offers the fixed statistics and then, if a pair has passed the gate, batches of pairs."""
        paired = any(isinstance(term.feature, Pair) for term in fit.terms)
        fit, _ = widen(fit, self._fixed, LENIENCE if paired else SIMPLICITY)
        for _ in range(BATCHES * paired):
            terms, listed = Screen(self._local(fit), self._fixed, nested=True).best_by_fold()
            fit, gain = widen(fit, terms, LENIENCE, listed)
            if gain < SIMPLICITY:
                break
        return fit

    def _grow(self, fit: Fit) -> Fit:
        """Takes the inputs in order of promise. One that yields nothing is not searched again."""
        start = fit
        for search in sorted(self._searches, key=lambda each: -each.promise(self._local(start))):
            trials = (
                self._admit(fit, term) for term in search.propose(self._pliant(fit, search.source))
            )
            best = min(trials, key=lambda trial: trial.objective, default=fit)
            if best is fit:
                self._searches.remove(search)
            fit = best
        return fit if fit is start or len(self.rows.sources) == 1 else self._tune(fit)

    def _pliant(self, fit: Fit, source: Source) -> Local:
        """A channel bends g and w to mimic a missing term, and must be free to unbend."""
        tangents = [
            term.feature.tangents(self.rows, term)
            for term in fit.terms
            if isinstance(term.feature, Channel) and term.feature.source is source
        ]
        return Local(fit, tangents) if tangents else self._local(fit)

    def _pair(self, fit: Fit) -> Fit:
        if any(isinstance(term.feature, Pair) and not term.curved for term in fit.terms):
            return fit  # the linear tier has taken the best of them
        terms, refusals = Screen(self._local(fit), self._fixed).best(), 0
        while terms and refusals < REFUSALS:
            local = self._local(fit)
            ranked = sorted(zip(margins(terms, local), terms, strict=True), key=lambda x: -x[0])
            term = next((t for margin, t in ranked if margin > 0 and interacts(t, local)), None)
            if term is None:
                break
            terms.remove(term)
            fit = self._admit(fit, term)
            refusals += fit is local.fit
        return fit

    def _admit(self, fit: Fit, term: Term) -> Fit:
        """`fit` with `term` in it, tuned with its input's other terms, if the gate accepts."""
        charge = self.rows.price * term.feature.parameters
        trial = fit.refit([*fit.terms, term.replace(charge=charge)])
        if term.feature.source is not None:
            trial = self._tune(trial, term.feature.source)
        if not (evidence := self._evidence(fit, trial)).accepted:
            return fit
        trial.terms = (*trial.terms[:-1], trial.terms[-1].replace(charge=evidence.charge))
        return fit.or_better(trial)

    def _evidence(self, fit: Fit, trial: Fit) -> Evidence:
        """For `trial`'s last term. d_eff is its shape's freedom plus its feature's parameters."""
        active = trial.free | (trial.theta > 0)
        sizes = freedom(trial.hessian.grams.sum(axis=0), trial.precision(), active)
        own = sizes[len(sizes) - active[trial.spans[-1]].sum() :].sum()
        d_eff = max(own, 1.0) + trial.terms[-1].feature.parameters
        return weigh(fit.held_out - trial.held_out, d_eff, self.rows.weight)

    def _tune(self, fit: Fit, source: Source | None = None) -> Fit:
        """Lets the curved terms, or those of one input, improve their features and their knots."""
        indices = [
            index
            for index, term in enumerate(fit.terms)
            if term.curved and term.feature.source and source in (None, term.feature.source)
        ]
        for _ in range(SWEEPS):
            start = fit
            for index in indices:
                fit = self._sharpen(self._improve(fit, index), index)
            if start.objective - fit.objective < SETTLED:
                break
        return fit

    def _improve(self, fit: Fit, index: int) -> Fit:
        old = fit.terms[index]
        if not old.rises.any():
            return fit
        feature = old.feature.improve(self.rows, Lens(self._local(fit), old))
        if feature is old.feature:
            return fit
        new = old.of_another(feature, feature.values(self.rows))
        return self._exchange(fit, index, new, feature.parameters - old.feature.parameters)

    def _sharpen(self, fit: Fit, index: int) -> Fit:
        """Adds a knot inside a steep ramp, where a hinge or a step may hide."""
        term = fit.terms[index]
        if not (splits := term.splits()):
            return fit
        curvature, slope = self._local(fit).singly(np.array([term.tent(at) for at in splits]))
        gains = 0.5 * np.square(slope) / curvature
        if gains.max() < 2 * self.rows.price:
            return fit
        return self._exchange(fit, index, term.split(splits[gains.argmax()]), 1)

    def _exchange(self, fit: Fit, index: int, term: Term, added: float) -> Fit:
        """Puts `term` at `index`, if that pays for the parameters `added`."""
        charge = max((fit.terms[index].charge or 0.0) + self.rows.price * added, 0.0)
        terms = [*fit.terms[:index], term.replace(charge=charge), *fit.terms[index + 1 :]]
        return fit.or_better(fit.refit(terms))

    def _prune(self, fit: Fit) -> Fit:
        """Drops the terms that later ones have left worth less than their charge."""
        idle = fit.idle()
        while idle:
            lighter = fit.refit([term for k, term in enumerate(fit.terms) if k not in idle])
            if fit.or_better(lighter) is lighter:
                return lighter
            idle = idle[: len(idle) // 2]
        return fit
