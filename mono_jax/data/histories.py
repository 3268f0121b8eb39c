"""The one data type that every model reads."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Shaped
from numpy.typing import ArrayLike

from mono_jax.errors import InputError


@dataclass(frozen=True)
class Column:
    """A series or a static column.

    Attributes:
        name: What the user calls it.
        direction: +1 if a rise may never lower the score, −1 if it may never raise it, 0 if free.
        levels: For a column of text, its levels. The values are then positions in this tuple.
    """

    name: str
    direction: int = 1
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.direction not in (-1, 0, 1):
            raise InputError(
                f"the direction of {self.name!r} must be +1, -1 or 0, not {self.direction!r}"
            )


@dataclass(frozen=True, eq=False)
class Histories:
    """Several series for each entity, oldest step first and aligned on the latest.

    Values are float64 and as the user gave them; directions are applied by the models. NaN marks
    a gap, a step before an entity's history began, or a missing static value.
    """

    values: Float[np.ndarray, "entity time series"]
    series: tuple[Column, ...]
    static: Float[np.ndarray, "entity column"]
    columns: tuple[Column, ...] = ()
    outcome: Float[np.ndarray, " entity"] | None = None
    weight: Float[np.ndarray, " entity"] | None = None
    group: Shaped[np.ndarray, " entity"] | None = None
    ids: Shaped[np.ndarray, " entity"] | None = None

    def __post_init__(self) -> None:
        if self.values.ndim != 3 or self.values.shape[2] != len(self.series):
            raise InputError(
                f"values must be [entity, time, {len(self.series)} series], not {self.values.shape}"
            )
        expected = {"static": (len(self), len(self.columns))}
        for name, array in self._per_entity().items():
            shape = expected.get(name, (len(self),))
            if name != "values" and array.shape != shape:
                raise InputError(f"{name} must have shape {shape}, not {array.shape}")

    @classmethod
    def from_array(cls, x: ArrayLike, outcome: ArrayLike | None = None) -> Self:
        """Reads `[entity, time]` or `[entity, time, series]`, with every series increasing."""
        values = np.asarray(x, dtype=np.float64)
        if values.ndim not in (2, 3):
            raise InputError(
                f"histories must be [entity, time] or [entity, time, series], not {values.shape}"
            )
        if np.isinf(values).any():
            raise InputError("histories hold an infinity; mark a gap with NaN")
        values = np.atleast_3d(values)
        return cls(
            values=values,
            series=tuple(Column(f"x{index}") for index in range(values.shape[2])),
            static=np.empty((len(values), 0)),
            outcome=None if outcome is None else np.asarray(outcome, dtype=np.float64),
        )

    @classmethod
    def from_table(
        cls, static: np.ndarray, columns: tuple[Column, ...], outcome: np.ndarray | None = None
    ) -> Self:
        """A plain table: static columns, and no series."""
        return cls(np.empty((len(static), 1, 0)), (), static, columns, outcome)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return self.replace(**{name: array[rows] for name, array in self._per_entity().items()})

    def replace(self, **arrays: np.ndarray | None) -> Self:
        """A copy with some arrays exchanged."""
        return dataclasses.replace(self, **arrays)  # type: ignore[arg-type]

    @property
    def length(self) -> int:
        """The number of steps, T."""
        return self.values.shape[1]

    @property
    def observed(self) -> Bool[np.ndarray, "entity time series"]:
        """False at the gaps."""
        return ~np.isnan(self.values)

    @property
    def labels(self) -> Float[np.ndarray, " entity"]:
        """The outcome, for callers that cannot do without one."""
        if self.outcome is None:
            raise InputError("these histories have no outcome")
        return self.outcome

    @property
    def weights(self) -> Float[np.ndarray, " entity"]:
        """The sample weights, or ones."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def _per_entity(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


class Splits(NamedTuple):
    """Models learn from `train`, stop on `validation`, and are judged on `test`."""

    train: Histories
    validation: Histories
    test: Histories
