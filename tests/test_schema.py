import datetime
import json
import pickle

import numpy as np
import pytest

from mono_jax import InputError, Schema

LONG = {"id": "id", "time": "t", "series": {"a": 1, "b": -1}}


def test_a_schema_survives_json_and_pickle_and_hashes_by_value():
    schema = Schema(
        **LONG,
        outcome="y",
        static={"grade": np.int64(1)},
        as_of=datetime.date(2024, 6, 30),
        step="2 weeks",
        reducer={"a": "sum"},
        missing={"a": [np.float64(-999), "?"]},
        free={"b": [-2]},
        levels={"grade": ["A", 2]},
    )
    from_json = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    assert {schema, from_json, pickle.loads(pickle.dumps(schema))} == {schema}
    assert schema.as_of_column is None
    assert [c.name for c in schema.series_columns] == ["a", "b", "b=-2"]
    assert [schema.reducer_of(name) for name in "ab"] == ["sum", "min"]


def test_the_order_of_inputs_counts_and_cannot_be_changed():
    schema = Schema(**LONG)
    assert schema != schema.replace(series={"b": -1, "a": 1})
    with pytest.raises(TypeError):
        schema.series["c"] = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"series": {"a": 2}}, "direction of series 'a'"),
        ({"series": ["a"]}, "series must map names"),
        ({"series": {}}, "no input"),
        ({"id": None}, "needs id"),
        ({"time": None}, "'a' needs 1 to 10,000 columns in steps"),
        ({"steps": {"a": ["a1"]}}, "not both"),
        ({"outcome": "a"}, "'a' appears twice"),
        ({"static": {"a": 1}}, "'a' appears twice"),
        ({"horizon": 1_000_000}, "from 1 to 10,000"),
        ({"step": 0}, "above 0"),
        ({"step": "1 fortnight"}, "step must be"),
        ({"reducer": "range"}, "unknown reducer"),
        ({"missing": {"c": [1]}}, "unknown input in missing 'c'"),
        ({"missing": {"a": -999}}, "must be a list"),
        ({"missing": {"a": [1]}, "free": {"a": [1.0]}}, "1 appears twice"),
        ({"outcome": "y", "levels": {"y": ["bad"]}}, "takes two levels"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(InputError, match=message):
        Schema(**LONG | change)
