"""Random monotone functions of eight inputs, for a network to learn from 512 noisy rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import special

from mono_jax.data.histories import Column, Histories, Splits
from mono_jax.errors import require_known

INPUTS = 8
ROWS = 512
HELD_OUT = 4096
NOISE = 0.05

Function: TypeAlias = Callable[[np.ndarray], np.ndarray]


def softplus_sum(rng: np.random.Generator) -> Function:
    """Σᵢ softplus(aᵢxᵢ): mononet's target, which has no interaction."""
    slopes = rng.uniform(0.5, 1.5, INPUTS)
    return lambda x: np.logaddexp(0, slopes * x).sum(axis=1)


def min_max(rng: np.random.Generator) -> Function:
    """The highest of four minima, each of four rising planes that lean on a few inputs."""
    planes = 3 * rng.dirichlet(np.full(INPUTS, 0.3), (4, 4))
    offsets = rng.normal(0, 0.5, (4, 4))
    return lambda x: (np.einsum("ri,gpi->rgp", x, planes) + offsets).min(axis=2).max(axis=1)


def product(rng: np.random.Generator) -> Function:
    """A sum of six products, each of sigmoids of three inputs."""
    chosen = np.array([rng.choice(INPUTS, 3, replace=False) for _ in range(6)])
    centres = rng.normal(0, 0.5, chosen.shape)
    return lambda x: 3 * special.expit(2 * (x[:, chosen] - centres)).prod(axis=2).sum(axis=1)


TEACHERS = {teacher.__name__: teacher for teacher in (softplus_sum, min_max, product)}


@dataclass(frozen=True)
class Teacher:
    """One function and one sample of it, whatever the seed, standardised on the training rows.

    The order of the draws is mononet's, so `Teacher("softplus_sum")` is the data of its table.
    Nothing stops early here, and the training rows stand in for a validation split.
    """

    name: str
    draw: int = 0

    def __post_init__(self) -> None:
        require_known("teacher", [self.name], TEACHERS)

    @property
    def shape(self) -> tuple[int, int]:
        return ROWS, INPUTS

    def load(self, seed: int) -> Splits:
        rng = np.random.default_rng(self.draw)
        x = rng.standard_normal((ROWS, INPUTS))
        function = TEACHERS[self.name](rng)
        noise = rng.standard_normal(ROWS + HELD_OUT)
        x = _standardised(np.vstack([x, rng.standard_normal((HELD_OUT, INPUTS))]))
        y = _standardised(function(x) + NOISE * noise)
        rows = Histories.from_table(x, tuple(Column(f"x{at}") for at in range(INPUTS)), y)
        return Splits(rows[:ROWS], rows[:ROWS], rows[ROWS:])


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x[:ROWS].mean(axis=0)) / x[:ROWS].std(axis=0)
