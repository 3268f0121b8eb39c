"""A fit is data: frozen specs that say what to train, and what to measure afterwards."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from mono_jax.data.histories import Splits
from mono_jax.models.base import Fitted, Model

Record: TypeAlias = dict[str, np.ndarray]


class Source(Protocol):
    """Where the rows come from. A frozen dataclass."""

    @property
    def shape(self) -> Hashable:
        """Equal for sources whose fits may be vmapped together."""

    def load(self, seed: int, /) -> Splits: ...


class Measure(Protocol):
    """Something to compute from a fitted model, once, and keep beside it. A frozen dataclass."""

    def __call__(self, model: Fitted, splits: Splits, seed: int, /) -> Record: ...


@dataclass(frozen=True)
class Fit:
    """Experiments that ask for equal fits share one."""

    data: Source
    model: Model
    seed: int


class Cell(NamedTuple):
    """A place in the results. Parts of a condition are joined by semicolons: `n=1000;tier=tiny`."""

    regime: str
    condition: str
    arm: str


class Trial(NamedTuple):
    """One fit's part in one cell.

    Attributes:
        replicate: The seed or the fold. Cells are compared replicate by replicate, and trials with
            the same cell and replicate are averaged.
        measures: By the names under which the report will ask for them.
    """

    cell: Cell
    replicate: int
    fit: Fit
    measures: Mapping[str, Measure]
