"""A wide or long table as entities and steps: `mono_jax.data.tables`, in SQL."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from mono_jax.data.schema import Schema, parse_step
from mono_jax.errors import InputError
from mono_jax.sql.cells import Cells
from mono_jax.sql.expressions import Dialect, Operand, Sql, call, case, column, quoted, sql
from mono_jax.sql.statements import Scan, kept, select, table, used
from mono_jax.tables.axis import DAY, SLACK, fixed_as_of

ENTITIES, STEPS = "mj_entities", "mj_steps"

_ENTITY, _TIME, _AS_OF = column("entity"), column("moment"), column("as_of")


class Layout(NamedTuple):
    """The tables `ENTITIES` (entity, id, static...) and `STEPS` (entity, step, series...).

    Steps count from 1, oldest first, and one with no reading may have no row.

    Attributes:
        series, static: The column of each input that was asked for.
    """

    tables: list[str]
    series: dict[str, str]
    static: dict[str, str]


def lay_out(schema: Schema, source: str, wanted: Collection[str], ops: Dialect) -> Layout:
    """Reads the inputs `wanted` from the user's table `source`, which may be `schema.table`."""
    cells = Cells(schema, ops)
    series, static = (_read(cells, names, wanted) for names in (schema.series, schema.static))
    layout = Layout(
        tables=[],
        series={name: f"series{k}" for k, name in enumerate(series, start=1)},
        static={name: f"static{k}" for k, name in enumerate(static, start=1)},
    )
    source = ".".join(map(quoted, source.split("."))) + " AS mj_input"
    layout.tables.extend(
        (_long if schema.is_long else _wide)(cells, source, layout, series | static)
    )
    return layout


def _read(cells: Cells, names: Collection[str], wanted: Collection[str]) -> dict[str, list[Sql]]:
    """The columns of each input and of its flags, oldest first."""
    schema, found = cells.schema, defaultdict(list)
    for name in names:
        own = [name, *(f"{name}={code}" for code in schema.free.get(name, ()))]
        sources = schema.of(name)[-(schema.horizon or 0) :] if any(n in wanted for n in own) else ()
        for source in sources:
            for each, value in cells.input(name, source).items():
                found[each].append(value)
    return {name: steps for name, steps in found.items() if name in wanted}


def _wide(
    cells: Cells, source: str, layout: Layout, read: Mapping[str, list[Sql]]
) -> Iterator[str]:
    schema, number = cells.schema, Sql("row_number() OVER () - 1")
    length = schema.horizon or 1
    ids = _ENTITY if schema.id is None else cells.raw(schema.id)
    yield table("mj_source", select({"entity": number, **cells.sources}, source))
    values = [value for steps in read.values() for value in steps]
    yield from cells.chain.tables("mj_cells", "mj_source", used([_ENTITY, ids, *values]))
    static = {alias: read[name][0] for name, alias in layout.static.items()}
    yield table(ENTITIES, select({"entity": _ENTITY, "id": ids, **static}, "mj_cells"))
    counting = f"SELECT 1 UNION ALL SELECT step + 1 FROM mj_times WHERE step < {length}"
    yield f"mj_times(step) AS ({counting})"
    series = {
        alias: case(*enumerate(read[name], start=length - len(read[name]) + 1), of=column("step"))
        for name, alias in layout.series.items()
    }
    yield table(STEPS, select(kept(["entity", "step"]) | series, "mj_cells CROSS JOIN mj_times"))


def _long(
    cells: Cells, source: str, layout: Layout, read: Mapping[str, list[Sql]]
) -> Iterator[str]:
    schema, ops = cells.schema, cells.ops
    if not (schema.id and schema.time and schema.horizon and schema.step):
        raise InputError("the model's schema has no step; resolve it on training data")
    ids, time = cells.raw(schema.id), cells.time(schema.time)
    values = {alias: read[name][0] for name, alias in (layout.series | layout.static).items()}
    if schema.as_of_column:
        values["own_as_of"] = cells.time(schema.as_of_column)
    yield f"mj_source AS (\n  {select(cells.sources, source)}\n)"
    yield from cells.chain.tables("mj_cells", "mj_source", used([ids, time, *values.values()]))
    time = case(
        (sql("{} IS NULL", ids), ops.fail(schema.id, "a row has no id", ids)),
        (sql("{} IS NULL", time), ops.fail(schema.time, "a row has no time, for the id", ids)),
        otherwise=time,
    )
    yield table("mj_rows", select({"entity": ids, "moment": time, **values}, "mj_cells"))
    yield table(ENTITIES, select(_entities(schema, layout, ops), "mj_rows GROUP BY entity"))
    lag = _lag(schema.step, ops)
    columns = {**kept(["entity", "moment", *layout.series.values()]), "step": schema.horizon - lag}
    within = f"WHERE moment <= as_of AND {lag.text} < {schema.horizon}"
    yield table("mj_visits", select(columns, f"mj_rows JOIN {ENTITIES} USING (entity)\n  {within}"))
    yield from _reduce(schema, layout, ops)


def _entities(schema: Schema, layout: Layout, ops: Dialect) -> dict[str, Operand]:
    def constant(name: str, alias: str) -> Sql:
        varies = ops.fail(name, "the value changes within the id", _ENTITY)
        return case((Sql(f"min({alias}) < max({alias})"), varies), otherwise=Sql(f"max({alias})"))

    as_of: Operand | None = fixed_as_of(schema)
    if name := schema.as_of_column:
        as_of = ops.coalesce(
            constant(name, "own_as_of"), ops.fail(name, "no value for the id", _ENTITY)
        )
    repeat = ops.fail(str(schema.time), "a time is repeated for the id", _ENTITY)
    as_of = ops.where(
        Sql("count(DISTINCT moment) < count(*)"),
        repeat,
        Sql("max(moment)") if as_of is None else as_of,
    )
    static = {alias: constant(name, alias) for name, alias in layout.static.items()}
    return {"entity": _ENTITY, "id": _ENTITY, "as_of": as_of, **static}


def _lag(step: float | str, ops: Dialect) -> Sql:
    """`mono_jax.tables.axis.lags`."""
    unit, count = parse_step(step) if isinstance(step, str) else ("number", step)
    time, as_of = _TIME, _AS_OF
    if unit in ("day", "month"):
        time, as_of = (call("floor", each / float(DAY)) for each in (time, as_of))
    if unit == "month":
        time, as_of = (sql(ops.month, each) for each in (time, as_of))
    return sql("CAST(floor({}) AS BIGINT)", (as_of - time) / float(count) + SLACK)


def _reduce(schema: Schema, layout: Layout, ops: Dialect) -> Iterator[str]:
    """One row for each step that has any. Only max and min may take their rows in any order."""
    reducers = {
        alias: schema.reducer_of(name) if name in schema.series else "max"
        for name, alias in layout.series.items()
    }
    keys = kept(["entity", "step"])
    if {*reducers.values()} <= {"max", "min"}:
        extremes = {alias: Sql(f"{reducer}({alias})") for alias, reducer in reducers.items()}
        yield table(STEPS, select(keys | extremes, "mj_visits GROUP BY entity, step"))
        return
    states: dict[str, Operand] = {"remaining": column("later")}
    results = {}
    for alias, reducer in reducers.items():
        x, so_far, count = column(alias), column(f"{alias}_so_far"), column(f"{alias}_count")
        both = {"max": ops.maximum(so_far, x), "min": ops.minimum(so_far, x), "last": x}
        states[so_far.text] = call("coalesce", both.get(reducer, so_far + x), so_far, x)
        results[alias] = so_far / count if reducer == "mean" else so_far
        if reducer == "mean":
            states[count.text] = ops.coalesce(count, 0.0) + ops.present(x)
    window = "OVER (PARTITION BY entity, step ORDER BY moment)"
    order = {"visit": Sql(f"row_number() {window}"), "later": Sql(f"lead(moment) {window}")}
    yield table("mj_ordered", select(keys | kept(reducers) | order, "mj_visits"))
    yield Scan(tuple(keys), "visit", states).table(
        "mj_reduced", "mj_ordered WHERE visit = 1", "mj_ordered"
    )
    yield table(STEPS, select(keys | results, "mj_reduced WHERE visit > 0 AND remaining IS NULL"))
