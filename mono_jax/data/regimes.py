"""The label mechanisms A–P (table 22), and their recalibrations (appendix D)."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from jaxtyping import Float
from scipy import optimize, special

from mono_jax.data.process import sample_exposures
from mono_jax.errors import InputError
from mono_jax.statistics.library import (
    BreachCount,
    Early,
    Ewma,
    Excess,
    HighWater,
    LongestRun,
    LowWater,
    Statistic,
    Sum,
    Trailing,
    fold,
)
from mono_jax.statistics.transforms import Cap, Hinge, Identity, Log, Transform

Paths: TypeAlias = Float[np.ndarray, "entity time"]
Scores: TypeAlias = Float[np.ndarray, " entity"]

PREVALENCE = 0.25
REFERENCE_DECAY = 0.9
REFERENCE_THRESHOLD = 10.17


class Mechanism(Protocol):
    """A monotone function of the paths."""

    def __call__(self, x: Paths, /) -> Scores: ...


@dataclass(frozen=True)
class Signal:
    """outer(statistic(inner(x)))."""

    statistic: Statistic
    inner: Transform = Identity()
    outer: Transform = Identity()

    def __call__(self, x: Paths) -> Scores:
        return self.outer(fold(self.statistic, self.inner(x.T)))


@dataclass(frozen=True)
class Product:
    """A product of signals, monotone as long as none is negative."""

    factors: tuple[Mechanism, ...]

    def __call__(self, x: Paths) -> Scores:
        return functools.reduce(np.multiply, (factor(x) for factor in self.factors))


@dataclass(frozen=True)
class Regime:
    """The log-odds η = intercept + Σ slope·signal(x) of the label."""

    intercept: float
    terms: tuple[tuple[float, Mechanism], ...]

    def __call__(self, x: Paths) -> Scores:
        return self.intercept + np.sum([slope * signal(x) for slope, signal in self.terms], axis=0)


@dataclass(frozen=True)
class Mixture:
    """A hidden fair coin picks each entity's regime.

    The inputs do not reveal the coin, so the label's probability given the inputs, and with it the
    attainable ceiling, is the mean over the branches.
    """

    branches: tuple[Mechanism, ...]

    def __call__(self, x: Paths) -> Scores:
        logits = np.array([branch(x) for branch in self.branches])
        positive, negative = (special.log_expit(sign * logits) for sign in (1, -1))
        return special.logsumexp(positive, axis=0) - special.logsumexp(negative, axis=0)


def _regime(intercept: float, *terms: tuple[float, Mechanism]) -> Regime:
    return Regime(intercept, terms)


def _recency(decay: float) -> Signal:
    return Signal(Ewma(decay), inner=Log())


def _stress(threshold: float) -> Signal:
    return Signal(HighWater(), outer=Hinge(threshold))


@functools.cache
def regimes(length: int = 24) -> dict[str, Mechanism]:
    """The sixteen regimes by name. Their constants were calibrated at 24 steps."""
    ewma, high, breaches = Ewma(REFERENCE_DECAY), HighWater(), BreachCount(3.0)
    recency, level, peak = _recency(REFERENCE_DECAY), Signal(ewma), Signal(high)
    burden = Product((Signal(Excess(3.0)), Signal(breaches, outer=Log())))
    return {
        "A": _regime(-4.82, (0.376, recency)),
        "B": _regime(-2.65, (0.108, peak)),
        "C": _regime(-4.84, (0.266, recency), (0.077, peak)),
        "D": _regime(-1.75, (0.117, _stress(REFERENCE_THRESHOLD))),
        "E": _regime(
            -10.08, (1.438, Signal(ewma, outer=Log())), (1.621, Signal(high, outer=Log()))
        ),
        "F": _regime(-5.20, (0.164, Signal(Sum(), inner=Log()))),
        "G": _regime(-3.24, (0.484, Signal(LongestRun(3.0)))),
        "H": _regime(-1.93, (0.0097, burden)),
        "I": Mixture((_regime(-3.38, (0.040, level)), _regime(-3.38, (0.077, peak)))),
        "J": _regime(-3.63, (0.353, Signal(breaches))),
        "K": _regime(-2.37, (0.080, Signal(Early(ewma, max(length // 3, 1))))),
        # The cap is the 95th percentile of the EWMA, frozen so that no label depends on the batch.
        "L": _regime(-3.59, (0.085, Signal(ewma, outer=Cap(72.6)))),
        "M": _regime(-3.64, (0.033, level), (0.063, peak), (0.052, Signal(Trailing(Sum(), 4)))),
        "N": _regime(-2.39, (3.0, _stress(18.34))),
        "O": _regime(-2.08, (5.66, Signal(LowWater()))),
        "P": _regime(-2.24, (0.0587, Signal(Trailing(Sum(), 6)))),
    }


@functools.cache
def with_decay(decay: float, length: int = 24) -> Mechanism:
    """Regime A with another generating decay, at the same signal strength and prevalence."""
    if not 0 < decay < 1:
        raise InputError(f"a decay must lie between 0 and 1, not {decay}")
    return _recalibrate("A", _recency(decay), length)


@functools.cache
def with_threshold(threshold: float, length: int = 24) -> Mechanism:
    """Regime D with another generating threshold, at the same signal strength and prevalence."""
    if np.mean(_stress(threshold)(_pool(length)) > 0) < 0.01:
        raise InputError(f"fewer than 1% of paths pass the threshold {threshold}; lower it")
    return _recalibrate("D", _stress(threshold), length)


def with_prevalence(regime: Mechanism, prevalence: float, length: int = 24) -> Regime:
    """The same slopes, with the intercept that makes `prevalence` of the labels positive."""
    if not 0 < prevalence < 1:
        raise InputError(f"a prevalence must lie between 0 and 1, not {prevalence}")
    logits = regime(_pool(length))
    shift = optimize.brentq(
        lambda shift: special.expit(logits + shift).mean() - prevalence, -60, 60, xtol=1e-4
    )
    linear = regime if isinstance(regime, Regime) else _regime(0.0, (1.0, regime))
    return dataclasses.replace(linear, intercept=round(linear.intercept + shift, 3))


def _recalibrate(name: str, signal: Signal, length: int) -> Mechanism:
    """Swaps a one-term regime's signal, keeping its slope on the standardised signal."""
    reference = regimes(length)[name]
    assert isinstance(reference, Regime)
    [(slope, original)] = reference.terms
    if signal == original:
        return reference
    pool = _pool(length)
    slope *= float(original(pool).std() / signal(pool).std())
    # Rounding keeps the regime, and so its place in the store, the same on every machine.
    slope = round(slope, 3 - math.floor(math.log10(slope)))
    return with_prevalence(_regime(0.0, (slope, signal)), PREVALENCE, length)


@functools.lru_cache(maxsize=1)
def _pool(length: int) -> Paths:
    return sample_exposures(np.random.default_rng(0), 200_000, length)
