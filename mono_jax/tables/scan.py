"""One pass over a table, which checks every cell and files it under its entity."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int, Shaped

from mono_jax.data.schema import Schema
from mono_jax.tables.axis import counts_seconds, fixed_as_of
from mono_jax.tables.dates import Dates
from mono_jax.tables.entities import Constant, Numbering, Spool, order_of
from mono_jax.tables.inputs import Inputs
from mono_jax.tables.numbers import Numbers
from mono_jax.tables.source import Cells, Table, fold
from mono_jax.tables.threads import ahead

Chunk = Mapping[str, Cells]
PerEntity = Float[np.ndarray, " entity"]

_TOTALS = r"((grand |sub ?)?totals?|sum|summe|gesamt|average|mean):?"


class Visits(NamedTuple):
    """Rows of a long table, sorted by entity and then by time."""

    entity: Int[np.ndarray, " row"]
    row: Float[np.ndarray, " row"]
    time: Float[np.ndarray, " row"]
    as_of: Float[np.ndarray, " row"]
    values: Float[np.ndarray, "series row"]


class Parsed(NamedTuple):
    """A chunk, with the values of its series and of its static columns."""

    chunk: Chunk
    series: list[np.ndarray]
    static: list[tuple[np.ndarray, Cells]]


class Keys:
    """Tells which entity each row belongs to."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self.table, self.schema = table, schema
        self.count = 0
        self._ids = Numbering()
        self._rows: list[pl.Series] = []

    def add(self, chunk: Chunk) -> Int[np.ndarray, " row"]:
        """The entity of each row. In a wide table every row is a new one."""
        rows = next(iter(chunk.values())).rows
        entities = in_turn = np.arange(self.count, self.count + len(rows))
        if self.schema.id is None:
            self._rows.append(rows)
            self.count += len(rows)
            return entities
        cells = chunk[self.schema.id]
        entities = self._ids.add(cells)
        cells.refuse(entities < 0, "names no entity; every row needs an id")
        if not self.schema.is_long and (again := entities != in_turn).any():
            first = self._ids.rows[int(entities[again.argmax()])]
            cells.refuse(again, f"is also in row {first}; a wide table has one row for each id")
        self.count = self._ids.count
        return entities

    def refuse_totals(self) -> None:
        """Under a wide table, a spreadsheet's row of totals would pass for one more entity."""
        if self.schema.id is None or self.schema.is_long or self.count < 2:
            return
        if re.fullmatch(_TOTALS, fold(last := str(self._ids.values[-1]))):
            problem = (
                f"{last!r} looks like a row of totals; delete it or, if it is an id, move it up"
            )
            raise self.table.error(self.schema.id, self._ids.rows[-1], problem)

    def ids(self, start: int, stop: int) -> Shaped[np.ndarray, " entity"]:
        """The ids of a range of entities, as they went in."""
        if self.schema.id is None:
            return np.arange(start, stop)
        return self._ids.values[start:stop].to_numpy()

    def require(self, column: str, values: PerEntity) -> PerEntity:
        """Refuses a column that leaves some entity without a value."""
        if np.isnan(values).any():
            entity = int(np.isnan(values).argmax())
            rows = pl.concat(self._rows) if self.schema.id is None else self._ids.rows
            where = "the cell is empty" if not self.schema.is_long else "no row of this id has one"
            raise self.table.error(column, rows[entity], f"a value is needed, but {where}")
        return values


class Labels:
    """A column of any type with one value for each entity, such as a group or a fold."""

    def __init__(self) -> None:
        self._numbering, self._constant = Numbering(), Constant()

    def add(self, entities: Int[np.ndarray, " row"], cells: Cells) -> None:
        numbers = self._numbering.add(cells)
        self._constant.add(entities, np.where(numbers < 0, np.nan, numbers), cells)

    def values(self, keys: Keys, column: str, gaps: bool = False) -> Shaped[np.ndarray, " entity"]:
        """Text becomes numbers if that loses nothing: "7" does, and "007" does not."""
        values = self._numbering.values
        if values.dtype == pl.String and values.str.contains(r"^-?(0|[1-9][0-9]{0,17})$").all():
            values = values.cast(pl.Int64)
        numbers = self._constant.values(keys.count)
        if gaps:
            return np.array([*values, None], object)[np.nan_to_num(numbers, nan=-1).astype(int)]
        return values.to_numpy()[keys.require(column, numbers).astype(np.int64)]


class Scan:
    """A table that has been read.

    Args:
        schema: A long table's needs its step.
        labels: Whether to read those of the outcome, weight and group that the table has.
        training: Whether a level that the schema lacks is an error.
    """

    def __init__(self, table: Table, schema: Schema, labels: bool, training: bool = False) -> None:
        self.table, self.schema = table, schema
        self.keys, self.spool = Keys(table, schema), Spool()
        self._numbers, self._dates = Numbers(table), Dates(table, counts_seconds(schema))
        self.inputs = Inputs(schema, self._numbers, training)
        self._as_of = fixed_as_of(schema)
        self._outcome, self._weight, self._group = (
            name if name is not None and labels and (training or table.has(name)) else None
            for name in (schema.outcome, schema.weight, schema.group)
        )
        self._static = [Constant("; if it varies, make it a series") for _ in schema.static_columns]
        self._constants: dict[str, Constant] = defaultdict(Constant)
        self._groups = Labels()
        extra = filter(None, (self._outcome, self._weight, self._group))
        for parsed in ahead(self._parse, table.chunks([*schema.scoring_columns, *extra])):
            self._file(parsed)
        self.keys.refuse_totals()

    def static(self, start: int, stop: int) -> Float[np.ndarray, "entity column"]:
        """The static columns of a range of entities."""
        columns = [column.values(stop)[start:] for column in self._static]
        return np.column_stack(columns) if columns else np.empty((stop - start, 0))

    def labels(self) -> dict[str, np.ndarray]:
        """Those of `outcome`, `weight` and `group` that were read."""
        named = {"outcome": self._outcome, "weight": self._weight}
        found = {role: self._constant(name) for role, name in named.items() if name is not None}
        if self._group is not None:
            found["group"] = self._groups.values(self.keys, self._group)
        return found

    def visits(self, start: int, stop: int) -> Visits:
        """The rows of a range of entities. Refuses two with the same id and time."""
        entity, columns = self.spool.take(start, stop)
        same = entity[1:] == entity[:-1]
        if not np.all(np.where(same, np.diff(columns[1]) > 0, entity[1:] > entity[:-1])):
            times = pl.Series(columns[1]).unique().sort().to_numpy()
            order = order_of((entity - start) * len(times) + times.searchsorted(columns[1]))
            entity, columns = entity[order], columns.take(order, axis=1)
            same = entity[1:] == entity[:-1]
        row, time = columns[:2]
        if (again := same & (time[1:] == time[:-1])).any():
            k = int(again.argmax())
            first, second = sorted(int(number) for number in row[k : k + 2])
            name = self.keys.ids(entity[k], entity[k] + 1).tolist()[0]
            problem = f"id {name!r} has this time in row {first} too"
            raise self.table.error(str(self.schema.time), second, problem)
        if self.schema.as_of_column is not None:
            as_of = self._constant(self.schema.as_of_column)[entity]
        elif self._as_of is not None:
            as_of = np.full(len(time), self._as_of)
        else:
            as_of = time[np.append(~same, True)][entity - start]
        return Visits(entity, row, time, as_of, columns[2:])

    def _constant(self, name: str) -> PerEntity:
        return self.keys.require(name, self._constants[name].values(self.keys.count))

    def _parse(self, chunk: Chunk) -> Parsed:
        schema = self.schema
        self._numbers.settle([chunk[column] for column in self._numeric_columns()])
        series, static = self._read(chunk, schema.series), self._read(chunk, schema.static)
        return Parsed(chunk, [values for values, _ in series], static)

    def _file(self, parsed: Parsed) -> None:
        (chunk, columns, static), entities = parsed, self.keys.add(parsed.chunk)
        if self.schema.time is not None:
            cells = chunk[self.schema.time]
            times = self._times(cells)
            cells.refuse(np.isnan(times), "gives no time; every row needs one")
            columns = [cells.rows.to_numpy(), times, *columns]
        self.spool.add(entities, columns)
        for constant, read in zip(self._static, static, strict=True):
            constant.add(entities, *read)
        self._add_constants(entities, chunk)

    def _add_constants(self, entities: Int[np.ndarray, " row"], chunk: Chunk) -> None:
        if name := self.schema.as_of_column:
            self._constants[name].add(entities, self._times(chunk[name]), chunk[name])
        if name := self._outcome:
            self._constants[name].add(entities, self.inputs.outcome(name, chunk[name]), chunk[name])
        if name := self._weight:
            weights = self._numbers.read(chunk[name])
            chunk[name].refuse(weights < 0, "is negative, and a weight cannot be")
            self._constants[name].add(entities, weights, chunk[name])
        if name := self._group:
            self._groups.add(entities, chunk[name])

    def _read(self, chunk: Chunk, inputs: Mapping[str, int]) -> list[tuple[np.ndarray, Cells]]:
        """The steps of each input, and then of each flag, as `Schema` orders them."""
        plain: list[tuple[np.ndarray, Cells]] = []
        flags: list[tuple[np.ndarray, Cells]] = []
        for name in inputs:
            steps = [chunk[column] for column in self.schema.of(name)]
            first, *rest = zip(*(self.inputs.read(name, cells) for cells in steps), strict=True)
            plain += zip(first, steps, strict=True)
            flags += (pair for flag in rest for pair in zip(flag, steps, strict=True))
        return plain + flags

    def _times(self, cells: Cells) -> Float[np.ndarray, " row"]:
        dated = isinstance(self.schema.step, str)
        return self._dates.read(cells) if dated else self._numbers.read(cells)

    def _numeric_columns(self) -> list[str]:
        schema = self.schema
        inputs = [name for name in (*schema.series, *schema.static) if name not in schema.levels]
        times = [] if isinstance(schema.step, str) else [schema.time, schema.as_of_column]
        others = filter(None, [*times, self._weight, self._outcome])
        return [*(column for name in inputs for column in schema.of(name)), *others]
