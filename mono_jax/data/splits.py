"""Rules that give each of a table's entities a fold. None of them divides a group."""

import datetime
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from jaxtyping import Int

from mono_jax.data.dealing import deal, units
from mono_jax.data.histories import Histories
from mono_jax.data.schema import Schema
from mono_jax.data.tables import entity_column, entity_times
from mono_jax.errors import InputError
from mono_jax.tables.source import Table

MAX_FOLDS = 50
LATEST_SHARE = 0.2
NEVER_TESTED, LEFT_OUT = -1, -2

Folds: TypeAlias = Int[np.ndarray, " entity"]
"""The fold, from 0, in which each entity is tested; or `NEVER_TESTED`, or `LEFT_OUT`."""


class Split(Protocol):
    """A frozen dataclass."""

    def __call__(self, table: Table, schema: Schema, histories: Histories, /) -> Folds: ...


@dataclass(frozen=True)
class Dealt:
    """Random folds with even shares of events. Groups are dealt whole, by their count of events."""

    count: int = 5

    def __post_init__(self) -> None:
        if not 2 <= self.count <= MAX_FOLDS:
            raise InputError(f"there must be 2 to {MAX_FOLDS} folds, not {self.count}")

    def __call__(self, table: Table, schema: Schema, histories: Histories) -> Folds:
        if (count := units(histories).max() + 1) < self.count:
            kind = "entities" if histories.group is None else "groups"
            raise InputError(f"{table.name}: {count} {kind} cannot fill {self.count} folds")
        return deal(histories, self.count, np.random.default_rng(0))


@dataclass(frozen=True)
class Named:
    """The folds that a column names, in sorted order."""

    column: str

    def __call__(self, table: Table, schema: Schema, histories: Histories) -> Folds:
        names, fold = np.unique(entity_column(table, schema, self.column), return_inverse=True)
        where = f"{table.name}: column {self.column!r}"
        if not 2 <= len(names) <= MAX_FOLDS:
            raise InputError(f"{where} must name 2 to {MAX_FOLDS} folds, not {len(names):,}")
        unit = units(histories)
        if len(np.unique(unit * len(names) + fold)) > unit.max() + 1:
            raise InputError(f"{where} puts one {schema.group!r} in two folds")
        return fold


@dataclass(frozen=True)
class OutOfTime:
    """One test, of the latest entities. Earlier members of their groups are left out of training.

    Attributes:
        column: Each entity's time. By default, the time at which it is scored.
        cutoff: The number, month or date at which the test begins. By default, the time that
            leaves it nearest to a fifth of the entities.
    """

    column: str | None = None
    cutoff: float | str | None = None

    def __call__(self, table: Table, schema: Schema, histories: Histories) -> Folds:
        times = entity_times(table, schema, self.column)
        distinct, counts = np.unique(times, return_counts=True)
        if len(distinct) < 2:
            raise InputError(f"{table.name}: all entities have one time; name a column of dates")
        if self.cutoff is None:
            later = 1 - np.cumsum(counts[:-1]) / len(times)
            tested = times > distinct[np.abs(later - LATEST_SHARE).argmin()]
        else:
            tested = times >= _moment(self.cutoff)
        if tested.all() or not tested.any():
            side = "before" if tested.all() else "at or after"
            raise InputError(f"{table.name}: no entity lies {side} the cutoff {self.cutoff}")
        unit = units(histories)
        if (tainted := np.isin(unit, unit[tested])).all():
            raise InputError(
                f"{table.name}: every {schema.group!r} reaches into the test period, which leaves "
                "nothing to train on; remove group from the config"
            )
        return np.select([tested, tainted], [0, LEFT_OUT], NEVER_TESTED)


def _moment(cutoff: float | str) -> float:
    """A number as it is, and a month or a date in seconds since 1970."""
    try:
        return float(cutoff)
    except ValueError:
        text = f"{cutoff}-01" if len(str(cutoff)) == len("2024-06") else str(cutoff)
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"the cutoff {cutoff!r} is not a number or like 2024-06-30") from None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
