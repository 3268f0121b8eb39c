"""From a user's table to `Histories`.

`frame` is a pandas or Polars frame, a file's path, or the result of `read_table`.
"""

import itertools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from mono_jax.data.files import read_table
from mono_jax.data.histories import Histories
from mono_jax.data.schema import MAX_STEPS, Schema
from mono_jax.errors import InputError
from mono_jax.tables.axis import lags, reduce_steps, usual_step
from mono_jax.tables.dates import Dates, holds_dates
from mono_jax.tables.entities import Constant
from mono_jax.tables.inputs import find_levels
from mono_jax.tables.numbers import Numbers, looks_numeric
from mono_jax.tables.scan import Keys, Labels, Scan, Visits
from mono_jax.tables.source import listed

MAX_CELLS = 500_000_000
MAX_PAUSE = 50_000
BATCH_CELLS = 1_500_000
MANY = 100  # entities, among which a column with no value at all is worth a warning

_log = logging.getLogger(__name__)


def resolve(schema: Schema, frame: Any) -> Schema:
    """Checks training data, and fixes from it whatever the schema leaves open.

    A model stores the result, so nothing about a history depends on the table being scored.
    """
    table = read_table(frame, schema)
    schema = schema.replace(levels={**schema.levels, **find_levels(table, schema)})
    if schema.time is None:
        scan = Scan(table, schema, labels=True, training=True)
        scan.labels()
        longest = max(map(len, schema.steps.values()), default=1)
        return schema.replace(horizon=schema.horizon or longest, binary=scan.inputs.binary)
    times = next(table.chunks([schema.time]))[schema.time]
    dated = holds_dates(times)
    step = schema.step or ("1 day" if dated else 1)
    if dated and not isinstance(step, str):
        first = times.head(1)
        first.refuse(
            ~looks_numeric(first.text()), f"is a date, so step needs a unit: '{step} days'"
        )
    scan = Scan(table, schema.replace(step=step), labels=True, training=True)
    scan.labels()
    visits = scan.visits(0, scan.keys.count)
    if schema.step is None:
        used = (np.diff(visits.entity) == 0) & (visits.time <= visits.as_of)[1:]
        step = usual_step(np.diff(visits.time)[used], dated)
        if not isinstance(step, str) and step >= 28 and _are_serial_dates(visits.time):
            raise times.error(
                0, "these look like a spreadsheet's day numbers; format them as dates, or set step"
            )
    horizon = schema.horizon or _horizon(scan, visits, step)
    return schema.replace(step=step, horizon=horizon, binary=scan.inputs.binary)


def to_histories(frame: Any, schema: Schema, labels: bool = True) -> Histories:
    """A table's entities, in order of first appearance.

    Args:
        schema: The result of `resolve`.
        labels: Whether to read those of the outcome, weight and group that the table has. Scoring
            passes False, since outcomes may be yet unknown.
    """
    reading = Reading(frame, schema, labels)
    if len(reading) * reading.cells_each > MAX_CELLS:
        raise InputError(
            f"{len(reading):,} entities × {schema.horizon:,} steps × {len(schema.series_columns)} "
            f"series pass the limit of {MAX_CELLS:,} values; shorten horizon or lengthen step"
        )
    histories = reading.take(0, len(reading))
    for note in reading.notes():
        _log.warning(note)
    return histories


def entity_column(
    frame: Any, schema: Schema, name: str, gaps: bool = False
) -> Shaped[np.ndarray, " entity"]:
    """A column's one value for each entity, such as a fold, in the order of `to_histories`.

    With `gaps`, an entity that has none gets None and is not refused.
    """
    table = read_table(frame, schema)
    keys, labels = Keys(table, schema), Labels()
    for chunk in table.chunks([name, *filter(None, [schema.id])]):
        labels.add(keys.add(chunk), chunk[name])
    return labels.values(keys, name, gaps)


def entity_times(
    frame: Any, schema: Schema, name: str | None = None
) -> Float[np.ndarray, " entity"]:
    """A time for each entity, for splits by time. Dates are in seconds since 1970.

    Args:
        name: A column of numbers or dates. By default, the time at which an entity is scored.
    """
    table = read_table(frame, schema)
    if name is None:
        if not schema.is_long:
            raise InputError("a wide table has no time of its own; name a column of dates")
        scan = Scan(table, schema, labels=False)
        visits = scan.visits(0, scan.keys.count)
        return visits.as_of[np.diff(visits.entity, prepend=-1) > 0]
    keys, times = Keys(table, schema), Constant()
    numbers, dates, dated = Numbers(table), Dates(table, utc=True), None
    for chunk in table.chunks([name, *filter(None, [schema.id])]):
        cells = chunk[name]
        dated = holds_dates(cells) if dated is None else dated
        numbers.settle([] if dated else [cells])
        times.add(keys.add(chunk), dates.read(cells) if dated else numbers.read(cells), cells)
    return keys.require(name, times.values(keys.count))


class Reading:
    """A table's histories, in batches of bounded size: `for histories in Reading(frame, schema)`.

    Every cell is checked before the first batch. A repeated id and time is found when its batch is
    built, so write results to a file that replaces the old one only at the end.

    Attributes:
        unseen: For each input, how often each level that the schema lacks was read as a gap.
        later: The rows so far that were left out for lying after `as_of`.
        older: The rows so far that were left out for lying before the horizon.
        blank: The entities so far that had no row within the horizon or, if wide, no value at all.
    """

    def __init__(self, frame: Any, schema: Schema, labels: bool = False) -> None:
        if schema.horizon is None or (schema.is_long and schema.step is None):
            raise InputError("the schema has no step or horizon yet; resolve it on training data")
        self.schema, self._horizon = schema, schema.horizon
        self.cells_each = schema.horizon * len(schema.series_columns)
        self._scan = Scan(read_table(frame, schema), schema, labels)
        self._labels = self._scan.labels()
        self.unseen = dict(self._scan.inputs.unseen)
        self.later = self.older = self.blank = 0

    def __len__(self) -> int:
        """The number of entities."""
        return self._scan.keys.count

    def __iter__(self) -> Iterator[Histories]:
        self.later = self.older = self.blank = 0
        rows = self._scan.spool.sizes(len(self))
        cells = np.maximum(rows * (len(self.schema.series_columns) + 2), self.cells_each)
        starts = np.flatnonzero(np.diff(np.cumsum(cells) // BATCH_CELLS, prepend=-1)).tolist()
        for start, stop in itertools.pairwise([*starts, len(self)]):
            yield self.take(start, stop)

    def take(self, start: int, stop: int) -> Histories:
        """The histories of a range of entities."""
        series = self.schema.series_columns
        values = np.full((stop - start, self._horizon, len(series)), np.nan)
        static = self._scan.static(start, stop)
        if self.schema.is_long:
            self._fill_long(values, start, stop)
        else:
            self._fill_wide(values, start, stop)
            self.blank += int((np.isnan(values).all((1, 2)) & np.isnan(static).all(1)).sum())
        return Histories(
            values=values,
            series=series,
            static=static,
            columns=self.schema.static_columns,
            ids=self._scan.keys.ids(start, stop),
            **{role: array[start:stop] for role, array in self._labels.items()},
        )

    def notes(self) -> list[str]:
        """A line for each kind of thing that the batches so far have not used."""
        notes = [
            f"column {name!r}: {counts.total():,} cells hold a level not seen in training "
            f"({listed(list(counts), 3)}) and are scored as gaps"
            for name, counts in self.unseen.items()
        ]
        left_out = {"after as_of": self.later, "before the horizon": self.older}
        notes += [f"{n:,} rows lie {where} and are not used" for where, n in left_out.items() if n]
        if self.blank:
            lack = "no row within the horizon" if self.schema.is_long else "no value at all"
            notes.append(f"{self.blank:,} entities have {lack}")
        if (empty := [*self._scan.inputs.empty]) and len(self) >= MANY:
            notes.append(f"every cell is a gap in {listed(empty)}")
        return [f"{self._scan.table.name}: {note}" for note in notes]

    def _fill_wide(self, values: np.ndarray, start: int, stop: int) -> None:
        schema, (_, columns) = self.schema, self._scan.spool.take(start, stop)
        flagged = [name for name in schema.series for _ in schema.free.get(name, ())]
        ends = itertools.accumulate(len(schema.of(name)) for name in (*schema.series, *flagged))
        for k, (first, end) in enumerate(itertools.pairwise([0, *ends])):
            steps = columns[first:end][-self._horizon :]
            values[:, -len(steps) :, k] = steps.T

    def _fill_long(self, values: np.ndarray, start: int, stop: int) -> None:
        schema, visits = self.schema, self._scan.visits(start, stop)
        assert schema.step is not None
        lag = lags(visits.time, visits.as_of, schema.step)
        later = visits.time > visits.as_of
        pauses = -np.diff(lag, prepend=0) * ((np.diff(visits.entity, prepend=-1) == 0) & ~later)
        _refuse_stray(self._scan, visits, pauses, MAX_PAUSE, "correct the stray time")
        used = ~later & (lag < self._horizon)
        self.later += int(later.sum())
        self.older += int((~later & ~used).sum())
        self.blank += len(values) - int(np.count_nonzero(np.diff(visits.entity[used], prepend=-1)))
        rows = slice(None) if used.all() else used
        cells = (visits.entity[rows] - start + 1) * self._horizon - 1 - lag[rows].astype(np.int64)
        flat = values.reshape(len(values) * self._horizon, values.shape[2])
        if np.all(cells[1:] > cells[:-1]):
            flat[cells] = visits.values[:, rows].T
            return
        reducers = [schema.reducer_of(name) for name in schema.series]
        for k, (series, reducer) in enumerate(itertools.zip_longest(visits.values, reducers)):
            filled, reduced = reduce_steps(cells, series[rows], reducer or "max")
            flat[filled, k] = reduced


def _are_serial_dates(times: np.ndarray) -> bool:
    """Whether all lie from 1970 to 2100 as a spreadsheet counts days. Months in days are uneven."""
    return bool(np.all((times >= 25_569) & (times <= 73_051) & (times % 1 == 0)))


def _horizon(scan: Scan, visits: Visits, step: float | str) -> int:
    """The length of the longest history, unless that is so long as to suggest a stray time."""
    lag = lags(visits.time, visits.as_of, step)
    spans = lag[(np.diff(visits.entity, prepend=-1) > 0) & (visits.time <= visits.as_of)]
    if len(spans) == 0:
        raise InputError(f"{scan.table.name}: every row lies after as_of")
    limit = min(MAX_STEPS, max(100, 10 * int(np.quantile(spans, 0.99, method="lower") + 1)))
    advice = f"correct a stray time, set horizon, or lengthen step (now {step})"
    _refuse_stray(scan, visits, lag, limit, advice)
    return int(spans.max()) + 1


def _refuse_stray(scan: Scan, visits: Visits, steps: np.ndarray, limit: int, advice: str) -> None:
    """Names the most outlying row of the entity whose count of `steps` reaches `limit`."""
    if steps.max() < limit:
        return
    own = np.flatnonzero(visits.entity == visits.entity[steps.argmax()])
    stray = own[np.abs(visits.time[own] - np.median(visits.time)).argmax()]
    problem = f"this id's times lie {steps.max():,.0f} steps apart, and the limit is {limit:,}"
    raise scan.table.error(str(scan.schema.time), int(visits.row[stray]), f"{problem}; {advice}")
