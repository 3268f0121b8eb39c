"""Opening the linear tier: many weak ramps under one ridge, if held-out rows want them.

Few strong terms suit a clean mechanism, and many weak ones suit most real data. The ridge with the
least held-out loss chooses between the two, and an infinite ridge leaves the tier shut.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from mono_jax.cofit.gate import weigh
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.terms import Term

DEVIATIONS = (0.025, 0.05, 0.1, 0.2, 0.4)
"""The ridges tried, as the prior standard deviation of one ramp's rise in log-odds."""
USUAL, PULL = 0.1, 1.5
"""Held-out losses are noisy and level near their minimum, so σ pays PULL·ln²(σ/USUAL) nats."""
BARRED = 1e12


def widen(
    fit: Fit, terms: Sequence[Term], bar: float, listed: Bool[np.ndarray, "fold term"] | None = None
) -> tuple[Fit, float]:
    """`fit` with `terms` under the best ridge, or `fit` itself; and the held-out nats gained.

    Args:
        bar: The held-out nats that the terms must gain. The first terms of a flat fit must pass the
            gate as well, so that labels that are pure noise leave it flat.
        listed: If the terms, of one ramp each, were chosen on the outcome: those that were chosen
            without each fold. A fold's loss is measured with these alone.
    """
    if not terms:
        return fit, 0.0
    bare = [term.replace(prior=Ridge(np.inf)) for term in terms]
    wide = fit.successor([*fit.terms, *bare], wake=set(bare).__contains__)
    spans = wide.spans[len(fit.terms) :]
    best = _best_ridge(fit, wide, slice(spans[0].start, None), listed)
    evidence = weigh(best.gains, 0.0, fit.sample.weight)
    if evidence.margin - best.surprise < bar or not (fit.terms or evidence.accepted):
        return fit, 0.0
    prior = Ridge(best.deviation)
    ridged = [
        t.replace(prior=prior, rises=best.theta[s]) for t, s in zip(terms, spans, strict=True)
    ]
    return fit.or_better(wide.refit([*fit.terms, *ridged], wake=True)), evidence.margin


class _Trial(NamedTuple):
    """One ridge: what it gains on each held-out row, and the folds' mean coefficients."""

    deviation: float
    gains: np.ndarray
    theta: np.ndarray

    @property
    def surprise(self) -> float:
        return PULL * math.log(self.deviation / USUAL) ** 2


def _best_ridge(fit: Fit, wide: Fit, new: slice, listed: np.ndarray | None) -> _Trial:
    """Eases the ridge on the `new` coefficients of `wide` for as long as that gains."""
    folds, precision = len(fit.sample.folds), wide.precision()
    ridges, start = np.zeros((folds, len(wide.theta))), wide.theta.copy()
    start[new] = wide.design[new] @ wide.residuals
    thetas, found = [start] * folds, []
    for deviation in DEVIATIONS:
        ridges[:, new] = np.where(True if listed is None else listed, deviation**-2, BARRED)
        losses, thetas = wide.cross_fit([precision + np.diag(ridge) for ridge in ridges], thetas)
        trial = _Trial(deviation, fit.held_out - losses, np.mean(thetas, axis=0))
        found.append((fit.sample.weight @ trial.gains - trial.surprise, trial))
        if len(found) > 1 and found[-1][0] < found[-2][0]:
            break
    return max(found, key=lambda each: each[0])[1]
