"""The scorer's two tiers, for `mono_jax.cofit.loop`.

The linear tier is non-negative ramps of every fixed statistic, under one ridge. The curved tier is
a few terms that have each passed the gate: learned channels, counts and runs, pairs, and fixed
statistics that have earned a shape free of the ridge.
"""

import functools
from collections.abc import Sequence

import numpy as np

from mono_jax.cofit.gate import Evidence, weigh
from mono_jax.cofit.loop import Measures
from mono_jax.cofit.scorer import pairs
from mono_jax.cofit.scorer.local import Lens, Local
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.quadratic import freedom
from mono_jax.cofit.scorer.rows import Rows
from mono_jax.cofit.scorer.search import dictionary, propose
from mono_jax.cofit.scorer.terms import Term

GAIN = 0.5
"""The nats that a change must gain. Less leaves the state untouched, so that a replay is exact."""
REFINEMENTS = 4
DEVIATIONS = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
"""The ridges tried, as the prior standard deviation of one ramp's rise."""


class ScorerTiers:
    """`Tiers[Fit]`. Each method returns its very argument when it has nothing better."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.fixed = rows, dictionary(rows)
        self.flat = Fit(rows, [], 0.0).solve()
        self._local = functools.lru_cache(maxsize=1)(Local)
        self._spent: set[object] = set()

    def measure(self, fit: Fit) -> Measures:
        """The charges are part of J here, so that dropping an idle term is a descent too."""
        accepted = sum(term.curved for term in fit.terms)
        explained = 1 - fit.loss / self.flat.loss
        return Measures(fit.loss, fit.energy + fit.charge, fit.charge, explained, accepted)

    def refit_linear(self, fit: Fit) -> Fit:
        """Solves for every ramp of the linear tier, and with them the curved terms' heights."""
        if all(term.curved for term in fit.terms):
            return fit
        return _better(fit, fit.refit(fit.terms, wake=True))

    def refit_curved(self, fit: Fit) -> Fit:
        """Offers each input one new term, tunes the terms, offers pairs, and drops the idle."""
        start = fit
        fit = self._grow(fit)
        if fit is start:
            fit = self._pair(fit)
        return self._prune(fit)

    def open_linear(self, fit: Fit) -> Fit:
        """Adds the linear tier at the ridge with the least held-out loss, if the gate wants it."""
        terms = [term.replace(prior=Ridge(1.0)) for term in self.fixed]
        wide = Fit(self.rows, [*fit.terms, *terms], fit.intercept, wake=True)
        precision = wide.precision()
        linear = np.arange(len(fit.theta), len(wide.theta))
        best, chosen, guesses = fit.held_out, None, [wide.theta] * len(self.rows.folds)
        for deviation in DEVIATIONS:
            precision[linear, linear] = deviation**-2
            losses, guesses = wide.cross_fit(precision, guesses)
            if self.rows.weight @ (best - losses) > 0:
                best, chosen = losses, deviation
            elif chosen or self.rows.weight @ (losses - best) > 1:
                break
        evidence = weigh(fit.held_out - best, 0.0, self.rows.weight)
        if chosen is None or not (evidence.accepted or (fit.terms and evidence.margin > 2)):
            return fit
        terms = [term.replace(prior=Ridge(chosen)) for term in self.fixed]
        return _better(fit, fit.refit([*fit.terms, *terms], wake=True))

    def _grow(self, fit: Fit) -> Fit:
        found = []
        for source in self.rows.sources:
            if source in self._spent:
                continue
            fixed = [term for term in self.fixed if term.feature.source is source]
            margin, term = propose(source, fixed, self.rows, self._local(fit))
            if term is not None and margin > 0:
                found.append((margin, term))
            else:
                self._spent.add(source)
        start = fit
        for _, term in sorted(found, key=lambda each: -each[0]):
            if fit is start or self._local(fit).margin(term) > 0:
                before, fit = fit, self._admit(fit, term)
                if fit is before:
                    self._spent.add(term.feature.source)
        return fit if fit is start else self._tune(fit)

    def _pair(self, fit: Fit) -> Fit:
        terms, refusals = pairs.shortlist(fit, self.fixed), 0
        while terms and refusals < 2:
            margins = pairs.margins(terms, self._local(fit))
            if margins.max() <= 0:
                break
            before, fit = fit, self._admit(fit, terms.pop(int(margins.argmax())))
            refusals += fit is before
        return fit

    def _admit(self, fit: Fit, term: Term) -> Fit:
        """`fit` with `term` in it, if the gate accepts."""
        trial = fit.refit([*fit.terms, term.replace(charge=0.0)])
        evidence = self._evidence(fit, trial)
        if not evidence.accepted:
            return fit
        trial.terms = (*trial.terms[:-1], trial.terms[-1].replace(charge=evidence.charge))
        return _better(fit, trial)

    def _evidence(self, fit: Fit, trial: Fit) -> Evidence:
        term, active = trial.terms[-1], trial.free | (trial.theta > 0)
        sizes = freedom(trial.grams.sum(axis=0), trial.precision(), active)
        own = sizes[len(sizes) - active[trial.spans[-1]].sum() :].sum()
        d_eff = max(own, 1.0) + term.feature.parameters
        return weigh(fit.held_out - trial.held_out, d_eff, self.rows.weight)

    def _tune(self, fit: Fit) -> Fit:
        """Lets each term improve its own feature, for as long as that pays."""
        waiting = [index for index, term in enumerate(fit.terms) if term.curved]
        for _ in range(REFINEMENTS):
            start, moved = fit, []
            for index in waiting:
                before, fit = fit, self._improve(fit, index)
                moved += [index] * (fit is not before)
            if start.objective - fit.objective < 4 * GAIN:
                break
            waiting = moved if start.objective - fit.objective < 20 else waiting
        return fit

    def _improve(self, fit: Fit, index: int) -> Fit:
        old = fit.terms[index]
        if not old.rises.any():
            return fit
        feature = old.feature.improve(self.rows, Lens(self._local(fit), old))
        if feature is old.feature:
            return fit
        new = Term.of(feature, feature.values(self.rows)).like(old)
        extra = self.rows.price * (feature.parameters - old.feature.parameters)
        new = new.replace(charge=max((old.charge or 0.0) + extra, 0.0))
        trial = fit.refit(_swap(fit.terms, index, new))
        return _better(fit, trial)

    def _prune(self, fit: Fit) -> Fit:
        """Drops the terms that later ones have left worth less than their charge."""
        while True:
            local = self._local(fit)
            idle = [
                (local.worth(span) - term.charge, index)
                for index, (term, span) in enumerate(zip(fit.terms, fit.spans, strict=True))
                if term.charge is not None
            ]
            trials = (fit.refit(_swap(fit.terms, k)) for surplus, k in sorted(idle) if surplus < 0)
            lighter = next((trial for trial in trials if _better(fit, trial) is trial), None)
            if lighter is None:
                return fit
            fit = lighter


def _better(fit: Fit, trial: Fit) -> Fit:
    return trial if trial.objective < fit.objective - GAIN else fit


def _swap(terms: Sequence[Term], index: int, *new: Term) -> list[Term]:
    return [*terms[:index], *new, *terms[index + 1 :]]
