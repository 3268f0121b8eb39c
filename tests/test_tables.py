import datetime
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from mono_jax import InputError, Schema
from mono_jax.data import tables
from mono_jax.data.tables import Reading, entity_column, entity_times, resolve, to_histories
from mono_jax.tables import entities, source

LONG = Schema(id="id", time="t", series={"x": 1})
REDUCE = {
    "max": max,
    "min": min,
    "sum": sum,
    "last": lambda xs: xs[-1],
    "mean": lambda xs: sum(xs) / len(xs),
}


def read(schema, **columns):
    frame = pl.DataFrame(columns, strict=False)
    return to_histories(frame, resolve(schema, frame))


def visits(seed, count=400):
    """Uneven visits with gaps, in no order."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "id": rng.integers(0, 30, count),
            "t": rng.permutation(count) / 8,
            "x": np.where(rng.random(count) < 0.3, nan, rng.normal(size=count)),
        }
    )
    return frame.with_columns(s=pl.col("id") * 2, y=pl.col("id") % 2, cut=20 + pl.col("id"))


def slow_history(rows, schema):
    rows = sorted(rows, key=lambda row: row["t"])
    as_of = rows[0]["cut"] if schema.as_of == "cut" else schema.as_of or rows[-1]["t"]
    history = []
    for lag in reversed(range(schema.horizon)):
        end = as_of - lag * schema.step
        xs = [r["x"] for r in rows if end - schema.step < r["t"] <= end and not math.isnan(r["x"])]
        history.append(REDUCE[schema.reducer](xs) if xs else nan)
    return history


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a small table take many chunks and batches, and spill to disk."""
    monkeypatch.setattr(source, "CHUNK_CELLS", 300)
    monkeypatch.setattr(entities, "SPILL_BYTES", 1000)
    monkeypatch.setattr(tables, "BATCH_CELLS", 200)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("as_of", [None, 40, "cut"])
@pytest.mark.parametrize("reducer", REDUCE)
def test_batches_match_a_slow_reading(reducer, as_of):
    frame = visits(0)
    schema = LONG.replace(static={"s": 0}, as_of=as_of, step=4, horizon=7, reducer=reducer)
    batches = list(Reading(frame, schema))
    ids = frame["id"].unique(maintain_order=True).to_numpy()
    expected = [slow_history(frame.filter(id=k).to_dicts(), schema) for k in ids]
    assert len(batches) > 3
    assert_array_equal(np.concatenate([b.ids for b in batches]), ids)
    assert_array_equal(np.concatenate([b.static[:, 0] for b in batches]), 2 * ids)
    assert_array_equal(np.concatenate([b.values[:, :, 0] for b in batches]), expected)


def test_a_history_depends_on_no_other_entity():
    frame = visits(1)
    schema = resolve(LONG, frame)
    whole = to_histories(frame, schema)
    for k, entity in enumerate(whole.ids[:8]):
        assert_array_equal(to_histories(frame.filter(id=entity), schema).values[0], whole.values[k])


@pytest.mark.parametrize("reducer", ["worst", *REDUCE])
def test_raising_a_row_lowers_no_step(reducer):
    frame, schema = visits(2), LONG.replace(step=8, horizon=6, reducer=reducer)
    rise = np.random.default_rng(0).choice([0, 1e-16, 1], len(frame))
    raised = to_histories(frame.with_columns(x=pl.col("x") + rise), schema).values
    change = raised - to_histories(frame, schema).values
    assert np.nanmin(change) == 0 < np.nanmax(change)


@pytest.mark.usefixtures("small_pieces")
def test_wide_series_align_on_the_latest_step():
    values = np.arange(600.0).reshape(200, 3)
    frame = pl.DataFrame(values, schema=["a2", "a1", "b"])
    schema = Schema(
        series={"a": 1, "b": -1}, steps={"a": ["a1", "a2"], "b": ["b"]}, free={"a": [1]}
    )
    histories = to_histories(frame, resolve(schema, frame))
    assert_array_equal(histories.values[0].T, [[nan, 0], [nan, 2], [1, 0]])
    assert_array_equal(histories.values[1:, :, 0], values[1:, [1, 0]])
    assert_array_equal(histories.ids, np.arange(200))


def test_pandas_types_and_an_index_read_as_polars_does():
    frame = pd.DataFrame(
        {
            "id": pd.Categorical(["007", "007", "7"]),
            "t": pd.PeriodIndex(["2024-01", "2024-03", "2024-02"], freq="M"),
            "x": pd.array([1, None, 3], dtype="Int64"),
            "mixed": [1.234, "1.234", 2],
            "y": [True, True, False],
            "unused": [[1], [2], [3]],
        }
    ).set_index(["id", "t"])
    schema = LONG.replace(outcome="y", static={"mixed": 1}, step="1 month")
    histories = to_histories(frame, resolve(schema, frame))
    assert histories.ids.tolist() == ["007", "7"]
    assert_array_equal(histories.values[:, :, 0], [[1, nan, nan], [nan, nan, 3]])
    assert_array_equal(histories.static[:, 0], [1.234, 2])
    assert_array_equal(histories.outcome, [1, 0])


@pytest.mark.parametrize(
    ("times", "step", "horizon"),
    [
        ([1, 2, 4, 8], 1, 8),
        ([0.1, 0.2, 0.3, 0.4], 0.1, 4),
        ([0, 7, 15, 22], 7, 4),
        ([202311, 202312, 202401, 202402], "1 month", 4),
        (["2023-11-30", "2023-12-29", "2024-01-31", "2024-02-29"], "1 month", 4),
        (["2023Q3", "2023Q4", "2024Q1", "2024Q2"], "3 months", 4),
        (["2024-01-01", "2024-01-29", "2024-02-26", "2024-03-25"], "28 days", 4),
        ([f"2024-01-0{d} 09:{60 - 7 * d}" for d in (1, 2, 3, 4)], "1 day", 4),
        ([f"2024-01-01T{h:02}:00:00" for h in (0, 6, 12, 18)], "6 hours", 4),
    ],
)
def test_the_time_axis_is_inferred(times, step, horizon):
    frame = pl.DataFrame({"id": 1, "t": times, "x": [1, 2, 3, 4]})
    schema = resolve(LONG, frame)
    assert (schema.step, schema.horizon) == (step, horizon)
    values = to_histories(frame, schema).values
    assert_array_equal(values[~np.isnan(values)], [1, 2, 3, 4])
    assert resolve(schema, frame[:2]) == schema


@pytest.mark.parametrize(("step", "start"), [("1 hour", "2024-10-27"), ("1 day", "2024-10-25")])
def test_a_change_of_clocks_neither_merges_nor_skips_steps(step, start):
    times = pd.date_range(start, periods=5, freq=step[2].replace("d", "D"), tz="Europe/London")
    frame = pd.DataFrame({"id": 1, "t": times, "x": range(5)})
    schema = LONG.replace(step=step, horizon=5)
    for source_frame in (frame, pl.DataFrame({"id": 1, "t": times.tolist(), "x": range(5)})):
        assert_array_equal(to_histories(source_frame, schema).values.ravel(), range(5))


def test_rows_outside_the_axis_are_counted():
    days = [datetime.date(2024, month, 28) for month in (3, 5, 6, 7, 7)]
    frame = pl.DataFrame({"id": [1, 1, 1, 1, 2], "t": days, "x": [1, 2, 3, 4, 5]})
    reading = Reading(frame, LONG.replace(as_of="2024-06", step="1 month", horizon=2))
    [histories] = reading
    assert_array_equal(histories.values[:, :, 0], [[2, 3], [nan, nan]])
    assert (reading.later, reading.older, reading.blank) == (2, 1, 1)
    assert len(reading.notes()) == 3


def test_codes_become_gaps_and_flags():
    schema = LONG.replace(missing={"x": [-999, "?"]}, free={"x": [-2, "closed"]})
    x = ["5", "-999.0", "-2", "?", "Closed", None]
    histories = read(schema, id=1, t=range(6), x=x)
    assert [(c.name, c.direction) for c in histories.series[1:]] == [("x=-2", 0), ("x=closed", 0)]
    assert_array_equal(
        histories.values[0].T,
        [[5, nan, nan, nan, nan, nan], [0, nan, 1, nan, 0, nan], [0, nan, 0, nan, 1, nan]],
    )


def test_levels_keep_their_order_and_unseen_ones_are_counted_gaps(caplog):
    schema = Schema(static={"grade": 1, "area": 0}, levels={"grade": ["low", "high"]})
    train = pl.DataFrame({"grade": ["high", "Low ", None], "area": ["NA", "EU", "eu"]})
    schema = resolve(schema, train)
    assert [level.upper() for level in schema.levels["area"]] == ["EU", "NA"]
    assert_array_equal(to_histories(train, schema).static, [[1, 1], [0, 0], [nan, 0]])
    new = pl.DataFrame({"grade": ["low", "mid", "low"], "area": ["Asia", "NA", "Asia"]})
    assert_array_equal(to_histories(new, schema).static, [[0, nan], [nan, 1], [0, nan]])
    assert Reading(new, schema).unseen == {"grade": {"mid": 1}, "area": {"Asia": 2}}
    assert "'area': 2 cells hold a level not seen" in caplog.text


def test_yes_is_a_number_only_where_training_held_nothing_but_0_and_1():
    schema = Schema(static={"owner": -1, "owed": 1}, missing={"owner": [-9]})
    schema = resolve(schema, pl.DataFrame({"owner": ["no", "1", "-9"], "owed": [0, 1, 2]}))
    assert to_histories(pl.DataFrame({"owner": "Yes", "owed": 5}), schema).static.tolist() == [
        [1, 5]
    ]
    with pytest.raises(InputError, match="column 'owed', row 0: 'no' is not a number"):
        to_histories(pl.DataFrame({"owner": "Yes", "owed": "no"}), schema)


def test_a_row_of_totals_is_not_scored_as_an_entity():
    schema, frame = Schema(id="id", static={"x": 1}, horizon=1), pl.DataFrame({"x": [1, 2, 3]})
    assert len(to_histories(frame.with_columns(id=pl.Series(["Total", "a", "b"])), schema)) == 3
    with pytest.raises(InputError, match="column 'id', row 2: 'Total' looks like a row of totals"):
        to_histories(frame.with_columns(id=pl.Series(["a", "b", "Total"])), schema)


def test_an_empty_column_and_an_empty_entity_are_reported(caplog):
    schema = Schema(id="id", series={"x": 1}, steps={"x": ["may", "june"]}, horizon=2)
    to_histories(pl.DataFrame({"id": range(100), "may": [*range(99), None], "june": None}), schema)
    assert caplog.messages == [
        "the frame: 1 entities have no value at all",
        "the frame: every cell is a gap in 'june'",
    ]


def test_a_typed_number_ignores_the_decimal_mark_of_text():
    schema = Schema(static={"a": 1, "b": 1}, missing={"a": ["?"]})
    assert read(schema, a=[1.234], b=["0,5"]).static.tolist() == [[1.234, 0.5]]


def test_labels_are_read_when_present_and_wanted():
    schema = LONG.replace(outcome="y", weight="w", group="g", levels={"y": ["good", "bad"]})
    frame = pl.DataFrame(
        {
            "id": [9, 9, 4],
            "t": [1, 2, 5],
            "x": 0,
            "y": [None, "bad", "good"],
            "w": [2, 2, 3],
            "g": ["01", "01", "1"],
            "fold": ["4", "4", "0"],
            "opened": ["1970-01-02", "1970-01-02", "1970-01-01"],
        }
    )
    schema = resolve(schema, frame)
    histories = to_histories(frame, schema)
    assert histories.outcome.tolist() == [1, 0]
    assert histories.weight.tolist() == [2, 3]
    assert histories.group.tolist() == ["01", "1"]
    assert entity_column(frame, schema, "fold").tolist() == [4, 0]
    assert entity_times(frame, schema).tolist() == [2, 5]
    assert entity_times(frame, schema, "opened").tolist() == [86_400, 0]
    assert to_histories(frame.drop("y"), schema).outcome is None
    assert to_histories(frame.with_columns(y=None), schema, labels=False).outcome is None


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({}, {"t": [1, 2, 1]}, "column 't', row 2: id 1 has this time in row 0 too"),
        ({}, {"t": [1, None, 3]}, "column 't', row 1: an empty cell"),
        ({}, {"t": [1, 2, 1e6], "id": 1}, "column 't', row 2: .* the limit is 10,000"),
        ({}, {"t": [45322, 45351, 45382]}, "spreadsheet's day numbers"),
        ({}, {"id": [1, None, 1]}, "column 'id', row 1: an empty cell"),
        ({}, {"x": [1, np.inf, 3]}, "column 'x', row 1: 'inf' is not a finite"),
        ({}, {"x": ["1", "2.5", "yes"]}, "column 'x', row 2: 'yes' is not a number"),
        ({}, {"x": [datetime.date(2024, 1, 1)] * 3}, "row 0: '2024-01-01' is not a number"),
        ({"step": 1}, {"t": ["2024-01", "2024-02", "2024-03"]}, "step needs a unit"),
        ({"as_of": "2024-06-30"}, {}, "as_of must be a column or, like 't', a number"),
        ({"as_of": 0}, {}, "every row lies after as_of"),
        ({"outcome": "y"}, {}, "has no column 'y'"),
        ({"outcome": "y"}, {"y": [0, 0, 1]}, "column 'y', row 2: '1' differs from row 0"),
        ({"outcome": "y"}, {"y": [2, 2, 2]}, "'2' is not 0 or 1"),
        ({"outcome": "y"}, {"y": ["bad"] * 3}, "'bad' is not 0 or 1"),
        ({"outcome": "y"}, {"y": [1, 1, None], "id": [1, 1, 2]}, "row 2: a value is needed"),
        ({"weight": "w"}, {"w": -1}, "is negative"),
        ({"static": {"s": 1}}, {"s": [1, 1, 2]}, "make it a series"),
        ({"static": {"s": 0}}, {"s": ["1", "1", "one"]}, "row 2: 'one' is not a number"),
        ({"levels": {"x": ["a", "b"]}}, {"x": ["a", "b", "c"]}, "row 2: 'c' is not one of"),
        ({"time": None, "steps": {"x": ["x"]}}, {}, "column 'id', row 1: '1' is also in row 0"),
    ],
)
def test_bad_training_data_is_named(settings, columns, message):
    with pytest.raises(InputError, match=message):
        read(LONG.replace(**settings), **{"id": 1, "t": [1, 2, 3], "x": 0} | columns)


def test_limits_are_refused_before_the_histories_are_built():
    frame = pl.DataFrame({"id": range(60_000), "t": 1, "x": 0})
    with pytest.raises(InputError, match="pass the limit of 500,000,000 values"):
        to_histories(frame, LONG.replace(step=1, horizon=10_000))
    stray = pl.DataFrame({"id": 1, "t": ["2024-01-31", "9999-12-31", "2024-02-29"], "x": 0})
    with pytest.raises(InputError, match=r"row 1: .* correct the stray time"):
        to_histories(stray, LONG.replace(step="1 month", horizon=3))
    with pytest.raises(InputError, match="resolve it on training data"):
        to_histories(frame, LONG)


def test_one_stray_time_does_not_set_the_horizon():
    frame = pl.DataFrame({"id": np.arange(600) // 3, "t": 2000 + np.arange(600) % 3, "x": 0})
    frame[40, "t"] = 1001
    with pytest.raises(InputError, match=r"row 40: .* set horizon"):
        resolve(LONG, frame)
    assert resolve(LONG.replace(horizon=3), frame).step == 1
