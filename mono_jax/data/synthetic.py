"""The paper's data sets: exposure paths, labelled by a regime."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from mono_jax.data.histories import Histories, Splits
from mono_jax.data.process import sample_exposures
from mono_jax.data.regimes import Mechanism
from mono_jax.errors import InputError, require_positive


@dataclass(frozen=True)
class Synthetic:
    """Three independent splits. A seed gives the same paths under every regime.

    Attributes:
        regime: The log-odds of the label, given a path.
        train, validation, test: The number of entities in each split.
        length: The number of steps.
        subsample: If set, only this many training rows are kept, the first ones.
    """

    regime: Mechanism
    train: int = 50_000
    validation: int = 10_000
    test: int = 10_000
    length: int = 24
    subsample: int | None = None

    def __post_init__(self) -> None:
        require_positive(self, "train", "validation", "test", "length")
        if self.subsample is not None and not 1 <= self.subsample <= self.train:
            raise InputError(f"cannot keep {self.subsample} of {self.train} training rows")

    @property
    def shape(self) -> tuple[int, int, int]:
        """Training rows, validation rows and steps: what a compiled trainer depends on."""
        return self.subsample or self.train, self.validation, self.length

    def load(self, seed: int) -> Splits:
        """Generates the splits of one seed."""
        sizes = (self.train, self.validation, self.test)
        train, validation, test = (self._split(seed, *each) for each in enumerate(sizes))
        return Splits(train[: self.subsample], validation, test)

    def _split(self, seed: int, stream: int, size: int) -> Histories:
        x, luck = _draw(seed, stream, size, self.length)
        return Histories.from_array(x, luck < special.expit(self.regime(x)))


@functools.lru_cache(maxsize=15)
def _draw(seed: int, stream: int, size: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, stream])
    x = sample_exposures(rng, size, length)
    x.flags.writeable = False
    return x, rng.random(size)
