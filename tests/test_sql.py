"""SQL against Python, bit for bit, on a model that has every kind of node."""

import contextlib
import datetime
import sqlite3

import duckdb
import numpy as np
import polars as pl
import pytest

from mono_jax import InputError, Schema
from mono_jax.data.tables import to_histories
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Above, Add, Both, Either, Read, Reduce, Seen, Table, Weigh
from mono_jax.sql.query import to_sql
from mono_jax.statistics import library as lib
from mono_jax.workflow.points import Scale

pytestmark = pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])

COUNT, LENGTH = 60, 5
ODD = 'a"; DROP TABLE t; --\n{0}'
GRADES = ["A", "B b", "it's {1}", "2"]
INPUTS = {
    "series": {ODD: 1, "paid": -1, "grade": 1},
    "static": {"age": -1, "region": 0},
    "levels": {"grade": GRADES, "region": ["north", "NORTH", "south"]},
    "missing": {ODD: [-999], "age": ["?"]},
    "free": {"paid": [-2, -1], "grade": ["X"], "age": ["new"]},
    "horizon": LENGTH,
}


def every_node(schema):
    rng, length, terms = np.random.default_rng(0), schema.horizon, []

    def curve(node, size=4):
        values = np.append(np.sort(rng.random(size - 1)), 1.0)
        return Table(
            node, tuple(np.sort(rng.normal(size=size) * 3).tolist()), tuple(values.tolist())
        )

    for column in schema.series_columns:
        x = Read(column.name, column.direction or 1, rng.normal())
        statistics = [lib.Last(), lib.Mean(), lib.Ewma(0.7), lib.LongestRun(0.1)]
        statistics += [lib.BreachCount(-0.2), lib.Excess(-0.3)]
        statistics += [
            lib.Trailing(lib.HighWater(), 2),
            lib.Early(lib.Trailing(lib.LowWater(), 2), 3),
        ]
        terms += [Reduce(x, statistic) for statistic in statistics]
        weights = (*rng.choice([0, 1, 0.3, 0.7], length - 1).tolist(), 0.1)
        inner = [
            Add((curve(x), Above(x, 0.5)), (0.3, 1.0), 0.1),
            *(Seen(x.name, e) for e in (0, 1)),
        ]
        terms += [Weigh(node, weights) for node in inner]
    for column in schema.static_columns:
        terms += [Read(column.name, column.direction or 1, -1.0), Seen(column.name, True)]
    a, b = curve(terms[0]), curve(terms[1])
    terms += [curve(Both(a, b)), Either(a, b), curve(terms[2], 40)]
    logit = Add(tuple(terms), tuple((rng.random(len(terms)) / 9).tolist()), -1.3)
    return ExactModel(logit, schema.series_columns, schema.static_columns, length, schema)


def readings(rng, size):
    def numbers(*codes):
        return np.where(
            rng.random(size) < 0.4, rng.choice([np.nan, *codes], size), rng.normal(size=size)
        )

    grades = rng.choice([*GRADES, "X", " b_B ", "2.0", "unseen", "", None], size).tolist()
    return {
        ODD: numbers(-999),
        "paid": numbers(-2, -1),
        "grade": pl.Series(grades, dtype=pl.String),
    }


def statics(rng):
    return {
        "Id": [f"{k:03}" for k in range(COUNT - 1)] + ["'; --"],
        "age": rng.choice(["31", "4.5", "?", "new", "NA", "", None], COUNT).tolist(),
        "region": rng.choice(["north", "NORTH", "North", "South", None], COUNT).tolist(),
    }


def long_table(times):
    """Each entity has a random few of `times`, and rows come in any order."""
    rng = np.random.default_rng(1)
    rows = pl.DataFrame(statics(rng)).with_columns(
        cut=times.gather(rng.integers(len(times), size=COUNT))
    )
    rows = rows.join(times.alias("when").to_frame(), how="cross").sample(
        fraction=0.4, shuffle=True, seed=0
    )
    return rows.with_columns(**pl.DataFrame(readings(rng, len(rows))).to_dict())


def run(dialect, query, frame):
    if dialect == "duckdb":
        with duckdb.connect(config={"threads": 1}) as database:
            literal = frame.to_dict(as_series=False)
            types = {
                pl.Float64: "DOUBLE",
                pl.Int64: "BIGINT",
                pl.Date: "DATE",
                pl.Datetime: "TIMESTAMP",
            }
            columns = [
                f"unnest(?::{types.get(c.dtype.base_type(), 'TEXT')}[]) AS {quote(c.name)}"
                for c in frame
            ]
            database.execute(
                f"CREATE TABLE histories AS SELECT {', '.join(columns)}", [*literal.values()]
            )
            return database.execute(query).fetchall()
    frame = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE histories ({', '.join(map(quote, frame.columns))})")
        database.executemany(
            f"INSERT INTO histories VALUES ({','.join('?' * frame.width)})", frame.rows()
        )
        return database.execute(query).fetchall()


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def assert_same_bits(dialect, model, frame):
    scale, histories = Scale(500, 20, 30), to_histories(frame, model.schema)
    logits = model.decision_function(histories)
    rows = run(dialect, to_sql(model, dialect=dialect, scale=scale), frame)
    assert len(rows) == len(histories)
    found = {name: values for name, *values in rows}
    log_odds, probability, points = np.array([found[name] for name in histories.ids]).T
    assert log_odds.tobytes() == logits.tobytes()
    assert points.tobytes() == scale.points(logits).tobytes()
    np.testing.assert_allclose(probability, model.predict_proba(histories)[:, 1], rtol=1e-12)


@pytest.mark.parametrize(("horizon", "key"), [(LENGTH, "Id"), (3, None), (1, "Id")])
def test_a_wide_table(dialect, horizon, key):
    rng = np.random.default_rng(2)
    columns = {f"{n} {t}": x for t in range(LENGTH) for n, x in readings(rng, COUNT).items()}
    steps = {n: [f"{n} {t}" for t in range(k, LENGTH)] for k, n in enumerate(INPUTS["series"])}
    model = every_node(Schema(id=key, steps=steps, **INPUTS | {"horizon": horizon}))
    assert_same_bits(dialect, model, pl.DataFrame(statics(rng) | columns))


def moments(hours, start=datetime.datetime(1969, 11, 20)):
    return pl.Series([start + datetime.timedelta(hours=hours * k) for k in range(24)])


AXES = {
    "tenths": (pl.Series(np.arange(24) / 10), {"step": 0.3, "reducer": "sum"}),
    "fixed": (pl.Series(range(24)), {"step": 3, "as_of": 17}),
    "own": (
        pl.Series(range(24)),
        {"step": 4, "as_of": "cut", "reducer": {ODD: "mean", "paid": "last"}},
    ),
    "months": (moments(250).dt.date(), {"step": "1 month", "as_of": "1970-05", "reducer": "mean"}),
    "weeks": (moments(55.5), {"step": "1 week", "as_of": "cut"}),
    "numbered months": (moments(744).dt.strftime("%Y%m").cast(pl.Int64), {"step": "1 quarter"}),
    "named months": (moments(744).dt.strftime("%Y-%m"), {"step": "2 months"}),
    "zones": (
        moments(9.9999).dt.strftime("%Y-%m-%dT%H:%M:%S%.3f")
        + pl.Series(["Z", "+02:00", "-0330"] * 8),
        {"step": "30 hours", "reducer": "last"},
    ),
}


@pytest.mark.parametrize("axis", AXES)
def test_a_long_table(dialect, axis):
    times, settings = AXES[axis]
    model = every_node(Schema(id="Id", time="when", **INPUTS, **settings))
    assert_same_bits(dialect, model, long_table(times))


SMALL = Schema(
    id="id", time="t", series={"x": 1}, static={"s": 1}, step="1 day", horizon=2, binary=["x"]
)
ROWS = {"id": ["a", "a"], "t": ["2024-01-01", "20240102"], "x": ["yes", "no"], "s": [3.0, None]}


def test_a_model_may_read_few_inputs_or_none(dialect):
    for terms in ((), (Read("s", 1, 0.0),), (Reduce(Read("x", 1, 0.0), lib.Mean()),)):
        logit = Add(terms, (1.0,) * len(terms), 0.25)
        model = ExactModel(logit, SMALL.series_columns, SMALL.static_columns, 2, SMALL)
        assert_same_bits(dialect, model, pl.DataFrame(ROWS))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": ["1", "12 kg"]}, "not a number: 12 kg"),
        ({"s": ["yes", None]}, "not a number: yes"),
        ({"t": ["2024-01-01", "2024-01-01"]}, "a time is repeated for the id: a"),
        ({"t": ["2024-01-01", "01/02/24"]}, "not a date"),
        ({"t": ["2024-01-01", "2024-01-02 3:00 PM"]}, "not a date"),
        ({"t": ["2024-01-01", None]}, "has no time"),
        ({"id": ["a", None]}, "has no id"),
        ({"s": [3.0, 4.0]}, "changes within the id: a"),
    ],
)
def test_the_query_stops_where_a_value_could_be_misread(dialect, change, message):
    with pytest.raises((sqlite3.Error, duckdb.Error), match=message):
        run(dialect, to_sql(every_node(SMALL), dialect=dialect), pl.DataFrame(ROWS | change))


def test_a_missing_column_is_not_taken_for_text(dialect):
    with pytest.raises((sqlite3.Error, duckdb.Error), match=r'no such column|column named "x"'):
        run(dialect, to_sql(every_node(SMALL), dialect=dialect), pl.DataFrame(ROWS).drop("x"))


def test_a_model_of_arrays_is_refused(dialect):
    model = every_node(SMALL)
    with pytest.raises(InputError, match="schema"):
        to_sql(ExactModel(model.logit, model.series, model.columns, 2), dialect=dialect)
