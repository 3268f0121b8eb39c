"""Histories as flat rows of cells, with the way in which each cell's risk rises."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from mono_jax.data.histories import Histories
from mono_jax.statistics.library import Value


class Raises(NamedTuple):
    """Ordered pairs: row `base`, and the same row with each cell raised by `amount` ≥ 0 units."""

    base: Int[np.ndarray, " pair"]
    amount: Float[np.ndarray, "pair cell"]


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row is an entity's values, step by step, followed by its static columns.

    Attributes:
        unit: One unit of added risk in each cell. It is negative in a decreasing column, and zero
            where the guarantee says nothing: at gaps, and in free columns.
    """

    histories: Histories
    rows: Float[np.ndarray, "entity cell"]
    unit: Float[np.ndarray, "entity cell"]

    @classmethod
    def of(cls, histories: Histories, raw: bool) -> Self:
        """A unit is 1 if `raw`, and otherwise the column's standard deviation."""

        def units(x: np.ndarray, columns: tuple) -> np.ndarray:
            spread = np.ma.masked_invalid(x).std(axis=tuple(range(x.ndim - 1))).filled(0)
            size = np.where(raw | (spread == 0), 1.0, spread)
            return size * [column.direction for column in columns] * ~np.isnan(x)

        def flatten(values: np.ndarray, static: np.ndarray) -> np.ndarray:
            return np.hstack([values.reshape(len(values), -1), static])

        values, static = histories.values, histories.static
        unit = flatten(units(values, histories.series), units(static, histories.columns))
        return cls(histories, flatten(values, static), unit)

    def raised(self, raises: Raises) -> Float[np.ndarray, "pair cell"]:
        """The riskier member of each pair."""
        return self.rows[raises.base] + raises.amount * self.unit[raises.base]

    def to_histories(self, rows: Float[np.ndarray, "entity cell"]) -> Histories:
        """Rows, such as a witness pair, as histories that a model can score."""
        values, static = split(rows, self.histories.values.shape[1:])
        return Histories(values, self.histories.series, static, self.histories.columns)


def split(rows: Value, shape: tuple[int, ...]) -> tuple[Value, Value]:
    """The values `[entity, time, series]` and the static columns in rows of cells."""
    size = shape[0] * shape[1]
    return rows[:, :size].reshape(len(rows), *shape), rows[:, size:]
