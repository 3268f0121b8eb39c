"""The scorer, on mechanisms that are none of the paper's regimes."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mono_jax import Histories, InputError, MonotoneScorer, Schema, load
from mono_jax.cofit.scorer import fit as fitting
from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.cofit.scorer.newton import Fit
from mono_jax.cofit.scorer.priors import Ridge
from mono_jax.cofit.scorer.quadratic import Quadratic
from mono_jax.cofit.scorer.rows import Rows, arrange
from mono_jax.cofit.scorer.search import Search
from mono_jax.data.histories import Column
from mono_jax.exact.file import dumps
from mono_jax.report.shapes import time_weights


def walks(seed, size, length, series=1):
    """Autocorrelated, and as often negative as positive."""
    x = np.random.default_rng(seed).normal(size=(size, length, series))
    for t in range(1, length):
        x[:, t] = 0.6 * x[:, t - 1] + 0.8 * x[:, t]
    return x


def labelled(logits, seed=0):
    return (np.random.default_rng([seed, 1]).random(len(logits)) < special.expit(logits)) * 1


def standard(signal, strength=1.6):
    return strength * (signal - signal.mean()) / signal.std() - 1


def regret(model, x, logits):
    """The expected log loss beyond the truth's."""
    chance, scores = special.expit(logits), model.decision_function(x)
    return np.mean(np.logaddexp(0, scores) - np.logaddexp(0, logits) - chance * (scores - logits))


def longest_run(flags):
    return np.array(
        [max((len(list(g)) for k, g in itertools.groupby(f) if k), default=0) for f in flags]
    )


MECHANISMS = {
    "EWMA of g(x0), decay 0.7": lambda x: np.tanh(x[..., 0]) @ 0.75 ** np.arange(12)[::-1],
    "longest run of x0 above 0.": lambda x: longest_run((x[..., 0] > 0.5).tolist()),
    "lowest x1 in the last 4 steps": lambda x: x[:, -4:, 1].min(axis=1),
    "highest x0 in steps 3 to 7": lambda x: x[:, 2:7, 0].max(axis=1),
    "share of steps with x1 above -0.": lambda x: (x[..., 1] > -0.4).sum(axis=1),
    "weighted sum of g(x0), heaviest at step 2": lambda x: (
        2 * x[:, 1, 0] + x[:, 6, 0] + x[:, 10, 0]
    ),
}


@pytest.mark.parametrize("words", MECHANISMS)
def test_finds_the_mechanism_and_says_so(words):
    x = walks(0, 12_000, 12, 2)
    logits = standard(MECHANISMS[words](x))
    model = MonotoneScorer().fit(x[:8000], labelled(logits[:8000]))
    assert model.model_.terms[0].description.startswith(words)
    assert regret(model, x[8000:], logits[8000:]) < 0.003


def test_finds_an_interaction():
    x = walks(0, 12_000, 4, 2)
    logits = 5 * np.prod(x[:, -1].clip(0, 1), axis=1) - 2
    model = MonotoneScorer().fit(x[:8000], labelled(logits[:8000]))
    assert " AND " in model.model_.terms[0].description
    assert regret(model, x[8000:], logits[8000:]) < 0.008


def test_a_free_series_may_be_risky_at_both_ends():
    x = walks(0, 9000, 6)
    logits = standard((abs(x[..., 0]) - 0.5).clip(0) @ 0.7 ** np.arange(6)[::-1])
    rows = Histories(x, (Column("pulse", 0),), np.empty((9000, 0)), outcome=labelled(logits))
    assert regret(MonotoneScorer().fit(rows[:6000]), rows[6000:], logits[6000:]) < 0.008


def test_many_weak_series_open_the_linear_tier():
    x = walks(0, 6000, 3, 16)
    logits = standard(x.sum(axis=(1, 2)), strength=0.8)
    model = MonotoneScorer().fit(x[:2000], labelled(logits[:2000]))
    assert (model.reasons(x).std()[:16] > 0.03).all()
    assert regret(model, x[2000:], logits[2000:]) < 0.015


def test_long_histories_are_searched_in_blocks():
    x = walks(0, 3000, 300)[..., 0]
    logits = standard(x @ 0.97 ** np.arange(300)[::-1])
    model = MonotoneScorer().fit(x[:2000], labelled(logits[:2000]))
    assert regret(model, x[2000:], logits[2000:]) < 0.008


@pytest.mark.parametrize(("size", "series"), [(60, 1), (500, 4), (4000, 1)])
def test_pure_noise_leaves_the_scorer_flat(size, series):
    for seed in range(5):
        x, y = walks(seed, size, 10, series), labelled(np.full(size, -1.0), seed)
        chances = MonotoneScorer().fit(x, y).predict_proba(x)[:, 1]
        assert np.ptp(chances) == 0
        assert chances[0] == pytest.approx(y.mean(), abs=1e-4)


def test_a_series_against_its_direction_is_left_out():
    x = walks(0, 2000, 6)
    assert MonotoneScorer().fit(x, labelled(-x.sum(axis=(1, 2)))).model_.terms == []


@pytest.fixture(scope="module")
def simple():
    x = walks(3, 3000, 6)[..., 0]
    logits = standard(x.max(axis=1) + x[:, -3:].mean(axis=1))
    return x, labelled(logits), logits, MonotoneScorer().fit(x, labelled(logits))


def test_objective_never_rises_and_the_last_round_changes_nothing(simple):
    rounds = simple[-1].rounds_
    assert (np.diff([each.objective for each in rounds]) <= 0).all()
    assert (rounds[-1].linear_improved, rounds[-1].curved_committed) == (False, False)


def test_cofit_beats_one_shot_where_no_fixed_statistic_is_right():
    x = walks(0, 9000, 12)
    logits = standard(x[:, :4, 0].clip(0).sum(axis=1))
    train = Histories.from_array(x[:6000], labelled(logits[:6000]))
    joint, once = (fit_scorer(train, one_shot=flag).model for flag in (False, True))
    assert regret(joint, x[6000:], logits[6000:]) < regret(once, x[6000:], logits[6000:]) / 3


def test_order_of_rows_and_scale_of_weights_change_nothing(simple):
    x, y, _, model = simple
    rows = np.random.default_rng(0).permutation(len(x))
    again = MonotoneScorer().fit(x[rows], y[rows], sample_weight=np.full(len(x), 0.001))
    assert dumps(again.model_) == dumps(model.model_)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(simple, scale, offset):
    x, y, _, model = simple
    again = MonotoneScorer().fit(scale * x + offset, y).decision_function(scale * x + offset)
    assert np.std(again - model.decision_function(x)) < 0.01


def test_wild_values_in_training_do_no_harm(simple):
    x, y, logits, _ = simple
    wild = x.copy()
    wild[:40, 2] = np.resize([1e300, -1e300, 5e-324, 9999.0], 40)
    assert regret(MonotoneScorer().fit(wild, y), x, logits) < 0.015


def test_separable_labels_give_finite_scores(simple):
    x = simple[0]
    scores = MonotoneScorer().fit(x, x[:, -1] > 0.3).decision_function(x)
    assert np.isfinite(scores).all()
    assert roc_auc_score(x[:, -1] > 0.3, scores) > 0.999


def test_scores_beyond_the_data_keep_their_order(simple):
    x, *_, model = simple
    assert (
        np.diff([model.decision_function(abs(x[:50]) * 10.0**k) for k in range(9)], axis=0) > 0
    ).all()


def test_weights_undo_oversampling_and_zero_drops_a_row(simple):
    x, y, logits, _ = simple
    kept = (y == 1) | (np.arange(len(y)) % 3 == 0)
    weights = kept * np.where(y == 1, 1.0, 3.0)
    weighted = MonotoneScorer().fit(x, y, weights)
    assert regret(weighted, x, logits) < 0.015
    assert dumps(MonotoneScorer().fit(x[kept], y[kept], weights[kept]).model_) == dumps(
        weighted.model_
    )


def test_groups_stop_repeated_noise_from_passing_for_signal():
    groups = np.repeat(np.arange(60), 40)
    x, y = walks(0, 60, 8, 2)[groups], labelled(np.zeros(60))[groups]
    assert MonotoneScorer().fit(x, y).model_.terms != []
    assert MonotoneScorer().fit(x, y, groups=groups.astype(str)).model_.terms == []


def test_search_on_a_sample_then_fit_on_all_is_calibrated(monkeypatch):
    monkeypatch.setattr(fitting, "SEARCH_ROWS", 2000)
    x = walks(0, 20_000, 6)
    logits = standard(x.max(axis=(1, 2))) - 3
    model = MonotoneScorer().fit(x, y := labelled(logits))
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), rel=0.02)
    assert regret(model, x, logits) < 0.001


@pytest.mark.parametrize("seed", range(10))
def test_pivoting_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(60, 25)).cumsum(axis=1), rng.normal(size=60)
    free = rng.random(25) < 0.2
    expected = optimize.lsq_linear(a, b, (np.where(free, -np.inf, 0), np.inf), method="bvls").x
    np.testing.assert_allclose(Quadratic(a.T @ a, a.T @ b).maximise(free), expected, atol=1e-7)


def test_newton_and_its_held_out_losses_agree_with_slow_refits(simple):
    histories = Histories.from_array(*simple[:2])
    rows = Rows(histories, *arrange(histories, 0))
    terms = [term.replace(prior=Ridge(0.5)) for term in Search(rows.sources[0], rows).fixed[:4]]
    fit = Fit(rows, terms, 0.0, lambda term: True).solve()
    design, y = fit.design.astype(float), rows.outcome.astype(float)

    def slow(kept):
        def objective(theta):
            logits, ridge = theta @ design[:, kept], 4 * np.append(0, theta[1:])
            loss = np.sum(np.logaddexp(0, logits) - y[kept] * logits) + ridge @ theta / 2
            return loss, design[:, kept] @ (special.expit(logits) - y[kept]) + ridge

        bounds = [(None, None)] + [(0, None)] * (len(design) - 1)
        return optimize.minimize(
            objective, np.zeros(len(design)), jac=True, bounds=bounds, tol=1e-13
        )

    assert fit.objective == pytest.approx(slow(slice(None)).fun, abs=0.1)
    total = 0.0
    for fold in rows.folds:
        logits = slow(np.delete(np.arange(len(y)), fold)).x @ design[:, fold]
        total += log_loss(y[fold], special.expit(logits), normalize=False)
    assert fit.held_out.sum() == pytest.approx(total, abs=0.1 * (total - fit.loss))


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


def test_wide_frames_work_in_pipelines_and_cross_validation(simple):
    x, y, *_ = simple
    frame, words = pd.DataFrame(x, columns=list("abcdef")), np.array(["good", "late"])[y]
    schema = Schema(outcome="late", series={"x": 1}, steps={"x": list("abcdef")})
    for model in (make_pipeline(StandardScaler(), MonotoneScorer()), MonotoneScorer(schema)):
        assert cross_val_score(model, frame, words, cv=2, scoring="roc_auc").min() > 0.8
    fitted = MonotoneScorer(schema).fit(frame, words)
    assert np.mean(fitted.predict(frame[list("fedcba")]) == words) > 0.75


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
