"""Test-time shifts of non-negative exposures (appendix D). None lowers a value; labels stay."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mono_jax.data.histories import Histories


class Shift(Protocol):
    """A change to the inputs, made after the labels were drawn."""

    def __call__(self, histories: Histories, rng: np.random.Generator, /) -> Histories: ...


@dataclass(frozen=True)
class Scale:
    """x′ = k·x."""

    factor: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        return histories.replace(values=self.factor * histories.values)


@dataclass(frozen=True)
class UpperTail:
    """x′ = x + (γ − 1)·(x − τ)⁺, where τ is the pooled median of the series."""

    gain: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        x = histories.values
        excess = np.maximum(x - np.nanmedian(x, axis=(0, 1)), 0.0)
        return histories.replace(values=x + (self.gain - 1) * excess)


@dataclass(frozen=True)
class Spikes:
    """Extra log-normal shocks, on a share 0.05·(m − 1) of the steps."""

    multiplier: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        x = histories.values
        struck = rng.random(x.shape) < 0.05 * (self.multiplier - 1)
        return histories.replace(values=x + struck * rng.lognormal(1.5, 0.5, x.shape))


@dataclass(frozen=True)
class Contamination:
    """A random `share` of the entities is tripled."""

    share: float

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        chosen = rng.permutation(len(histories)) < round(self.share * len(histories))
        return histories.replace(values=histories.values * np.where(chosen, 3, 1)[:, None, None])
