"""The scorer, on mechanisms that are none of the paper's regimes."""

import itertools

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from mono_jax import Histories, MonotoneScorer
from mono_jax.cofit.scorer import fit as fitting
from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Column
from mono_jax.data.process import sample_exposures
from mono_jax.exact.file import dumps

from .scorer_cases import labelled, peak_and_level, regret, standard, walks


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


def test_a_channel_that_mimics_a_run_does_not_hide_it():
    x = sample_exposures(np.random.default_rng(1), 9000, 120)
    level, run = np.log1p(x) @ 0.96 ** np.arange(120)[::-1], longest_run((x > 4).tolist())
    logits = standard(standard(level) + standard(run))
    model = MonotoneScorer().fit(x[:7000], labelled(logits[:7000]))
    assert "longest run of x0 above" in model.describe(2)
    assert regret(model, x[7000:], logits[7000:]) < 0.004


def test_three_inputs_that_matter_only_together_are_joined_and_plotted():
    x = walks(0, 9000, 1, 3)
    logits = 6 * np.prod(special.ndtr(2 * x[:, 0]), axis=1) - 2
    model = MonotoneScorer().fit(x[:6000], labelled(logits[:6000]))
    assert any(len(model.model_.facts[term.node].names) == 3 for term in model.model_.terms)
    assert regret(model, x[6000:], logits[6000:]) < 0.01
    assert any(panel.get_title().startswith("inner ") for panel in model.plot(6).axes)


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
    x, y, logits = peak_and_level()
    return x, y, logits, MonotoneScorer().fit(x, y)


def test_objective_never_rises_and_the_last_round_changes_nothing(simple):
    rounds = simple[-1].rounds_
    assert [each.index for each in rounds] == list(range(len(rounds)))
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
