"""`MonotoneScorer` as users call it: tables, plots, bad input and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from mono_jax import InputError, MonotoneScorer, Schema, load
from mono_jax.report.shapes import time_weights

from .scorer_cases import labelled, peak_and_level, regret, standard, walks


@pytest.fixture(scope="module")
def clinic():
    """A long table with gaps, ragged lengths, a falling series, a U shape and a category."""
    rng, size = np.random.default_rng(0), 3000
    x, ward, dose = walks(1, size, 8, 2), rng.choice(["a", "$b$", "c"], size), rng.normal(size=size)
    age = rng.uniform(20, 90, size)
    logits = x[:, -1, 0] - x[:, -1, 1] + (ward == "$b$") + abs(dose) + age / 30 - 4
    entity, hour = np.divmod(np.arange(size * 8), 8)
    x[:, :-1][rng.random((size, 7, 2)) < 0.3] = np.nan
    static = {"age": age, "dose": dose, "ward": ward, "died": labelled(logits), "truth": logits}
    frame = pd.DataFrame({"id": entity, "hour": hour, "lactate": x[..., 0].ravel()})
    frame = frame.assign(pressure=x[..., 1].ravel(), **{k: v[entity] for k, v in static.items()})
    frame = frame[hour >= rng.integers(0, 6, size)[entity]].sample(frac=1, random_state=0)
    schema = Schema(
        outcome="died",
        id="id",
        time="hour",
        series={"lactate": 1, "pressure": -1},
        static={"age": 1, "dose": 0, "ward": 0},
    )
    return frame, MonotoneScorer(schema).fit(frame)


def test_long_table_is_learned_saved_and_explained(clinic, tmp_path):
    frame, model = clinic
    entities = frame.drop_duplicates("id")
    assert regret(model, frame, entities["truth"].to_numpy()) < 0.015
    model.save(tmp_path / "model.json")
    scores, unlabelled = model.decision_function(frame), frame.drop(columns="died")
    for copy in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(unlabelled), scores)
    reasons = model.reasons(frame)
    assert list(map(int, reasons.index)) == entities["id"].tolist()
    np.testing.assert_allclose(reasons.sum(axis=1), scores, atol=1e-12)
    wards = reasons["ward"].groupby(entities["ward"].to_numpy()).mean()
    assert wards["$b$"] - wards["a"] == pytest.approx(1, abs=0.3)
    unseen = model.reasons(frame.assign(ward="new"))["ward"]
    assert wards.min() < unseen.iloc[0] < wards.max()


def test_long_table_is_cross_validated_by_entity(clinic):
    frame, model = clinic
    entities, before = frame.drop_duplicates("id"), model.model_
    logits = model.cross_validate(frame, cv=2)
    ceiling = roc_auc_score(entities["died"], entities["truth"])
    assert ceiling - 0.03 < roc_auc_score(entities["died"], logits) < ceiling
    assert model.model_ is before
    with pytest.raises(InputError, match="one value for each of the 3,000 entities"):
        MonotoneScorer(model.schema).fit(frame, frame["died"])


def test_plots_show_the_users_units_and_text(clinic, tmp_path):
    figure = clinic[1].plot()
    panels = {panel.get_title(): panel for panel in figure.axes}
    x, y = panels["latest pressure"].lines[0].get_data()
    assert (np.diff(y[np.argsort(x)]) <= 0).all()
    labels = panels["ward"].get_xticklabels()
    assert {label.get_text() for label in labels} == {"a", "$b$", "c"}
    assert not any(label.get_parse_math() for label in labels)


def test_plotted_time_weights_are_the_models():
    x = walks(0, 3000, 9)
    scorer = MonotoneScorer().fit(x, labelled(standard(x[:, :6, 0] @ 0.7 ** np.arange(6)[::-1])))
    expected = np.append(0.7 ** np.arange(6)[::-1], [0, 0, 0])
    np.testing.assert_allclose(
        time_weights(scorer.model_.terms[0].node.source, 9), expected, atol=0.1
    )
    assert [panel.get_ylabel() for panel in scorer.plot().axes] == [
        "log-odds",
        "relative weight",
        "g",
    ]


def test_wide_frames_work_in_pipelines_and_cross_validation():
    x, y, logits = peak_and_level()
    frame, words = pd.DataFrame(x, columns=list("abcdef")), np.array(["good", "late"])[y]
    schema = Schema(outcome="late", series={"x": 1}, steps={"x": list("abcdef")})
    for model in (make_pipeline(StandardScaler(), MonotoneScorer()), MonotoneScorer(schema)):
        aucs = cross_val_score(model, frame, words, cv=2, scoring="roc_auc")
        assert aucs.mean() > roc_auc_score(y, logits) - 0.02
    fitted = MonotoneScorer(schema).fit(frame, words)
    assert np.mean(fitted.predict(frame[list("fedcba")]) == words) > 0.75


def test_a_frame_with_no_schema_is_read_by_name_after_saving(tmp_path):
    x, y, _ = peak_and_level()
    frame = pd.DataFrame(x, columns=list("abcdef"))
    model = MonotoneScorer().fit(frame, y)
    model.save(tmp_path / "model.json")
    saved, expected = load(tmp_path / "model.json"), model.decision_function(frame)
    np.testing.assert_array_equal(saved.decision_function(frame[list("fedcba")]), expected)
    np.testing.assert_array_equal(saved.decision_function(x), expected)
    check_dataframe_column_names_consistency("MonotoneScorer", MonotoneScorer())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.zeros(40)}, "only one class"),
        ({"y": np.arange(40) % 3}, "Only binary"),
        ({"y": np.arange(39) % 2}, "each of the 40 entities"),
        ({"y": np.resize([0, 1, np.nan], 40)}, "NaN"),
        ({"y": None}, "requires y"),
        ({"X": np.full((40, 3), np.inf)}, "infinity"),
        ({"X": np.ones(40)}, "Expected 2D"),
        ({"X": np.ones((40, 2, 2, 2))}, r"\[entity, time, series\]"),
        ({"X": [[1, 2], [3]] * 20}, "differ in length"),
        ({"X": np.ones((40, 2, 0))}, "no input"),
        ({"X": np.ones((40, 10_001))}, "10,000 steps"),
        ({"X": np.full((40, 2), "a")}, "could not convert"),
        ({"sample_weight": -np.ones(40)}, "not negative"),
        ({"sample_weight": np.arange(40) % 2}, "only one class"),
        ({"groups": np.ones(40)}, "at least two groups"),
        ({"groups": np.resize(["a", None], 40)}, "group"),
    ],
)
def test_bad_training_data_gets_a_clear_error(change, cause):
    with pytest.raises(InputError, match=cause):
        MonotoneScorer().fit(**{"X": np.ones((40, 3)), "y": np.arange(40) % 2} | change)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_inputs_that_never_vary_give_the_base_rate(value):
    model = MonotoneScorer().fit(np.full((40, 3), value), np.arange(40) % 4 == 0)
    np.testing.assert_allclose(model.predict_proba([[0, 5, 9]]), [[0.75, 0.25]], atol=1e-4)
    assert model.describe() == "the same score for everyone"


EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "only the weights' ratios count, while repeating a row adds evidence for the gate"
    )
}


@parametrize_with_checks([MonotoneScorer()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
