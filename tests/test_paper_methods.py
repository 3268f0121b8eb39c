"""The estimators and data protocols of E5, E8, E11 and S1c, against what is known exactly."""

from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import mutual_info_score

from mono_jax import Histories
from mono_jax.audit.findings import from_arrays
from mono_jax.data.derived import Regression
from mono_jax.data.missingness import Scattered
from mono_jax.data.regimes import Signal, regimes
from mono_jax.data.suspension import close_gaps
from mono_jax.data.synthetic import Synthetic
from mono_jax.evaluation import subsets
from mono_jax.evaluation.information import information, quantile_bins
from mono_jax.evaluation.uncertainty import aurc, pool, spearman
from mono_jax.experiments.bench import Bench
from mono_jax.experiments.published import beside_paper
from mono_jax.experiments.study import every
from mono_jax.runs import bases, gaps
from mono_jax.runs.run import IDS
from mono_jax.settings import load_config
from mono_jax.statistics.library import Ewma, Sum, fold


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_closing_gaps_is_the_recurrence_that_stands_still_at_a_gap(rng):
    x = np.where(rng.random((200, 8)) < 0.5, np.nan, rng.exponential(size=(200, 8)))
    x[0] = np.nan
    level, peak = np.zeros(200), np.zeros(200)
    for step in x.T:
        level = np.where(np.isnan(step), level, 0.7 * level + np.log1p(step))
        peak = np.fmax(peak, step)
    closed = close_gaps(x[:, :, None])[:, :, 0]
    np.testing.assert_allclose(fold(Ewma(0.7), np.log1p(closed.T)), level)
    np.testing.assert_array_equal(closed.max(axis=1), peak)


def test_raw_information_is_the_mean_over_strata_of_the_histograms(rng):
    x, given = rng.normal(size=(2, 3000))
    labels = rng.random(3000) < special.expit(x + given)
    bins, strata = quantile_bins(x), quantile_bins(given)
    assert np.bincount(bins).tolist() == [300] * 10
    expected = np.mean(
        [mutual_info_score(bins[strata == s], labels[strata == s]) for s in range(10)]
    )
    assert information(x, labels, [given], rng).raw == pytest.approx(expected)


def test_debiasing_removes_noise_and_keeps_signal(rng):
    noise, *given = rng.normal(size=(3, 20_000))
    signal = rng.integers(2, size=20_000)
    labels = signal ^ (rng.random(20_000) < 0.2)
    nothing = information(noise, labels, given, rng)
    assert nothing.raw > 0.02
    assert abs(nothing.debiased) < 0.003
    truth = np.log(2) - special.entr([0.2, 0.8]).sum()
    assert information(signal, labels, given, rng).debiased == pytest.approx(truth, abs=0.01)


def test_forward_selection_finds_the_planted_columns_without_reading_the_test_split(rng):
    x = rng.normal(size=(3, 1500, 5))
    y = rng.random((3, 1500)) < special.expit(2 * x[..., 3] - x[..., 1])
    y[2] = x[2, :, 0] > 0
    first, second = subsets.forward(list(map(subsets.Design, x, y)), range(5), 2)
    assert (first.columns, first.monotone) == ((3,), True)
    assert (second.columns, second.monotone) == ((3, 1), False)
    assert second.validation_auc > 0.8 > 0.6 > second.test_auc


def test_pool_of_statistics_on_one_history():
    x = np.array([1.0, 4.0, 5.0, 2.0])
    ewma = 0.729 + 0.81 * 4 + 0.9 * 5 + 2
    expected = [ewma, 5, 2, 12, 2, 3, 2, np.log(2 * 5 * 6 * 3), 1, 2.5, 2, 1]
    np.testing.assert_allclose(bases.pool(Histories.from_array([x]))[0], expected)


def test_the_run_is_what_regime_g_adds_to_the_two_states():
    splits = Synthetic(regimes()["G"], 10_000, 1, 1).load(0)
    found = dict(
        zip(bases.BASES, bases.Informations()(None, splits, 0)["incremental_mi_nats"], strict=True)
    )
    assert max(found, key=found.get) == "longest_run"
    assert found["ewma"] == pytest.approx(0, abs=1e-9)


def test_regression_targets_are_standardised_by_the_training_split():
    train, _, test = Regression(Signal(Sum()), 300, 10, 50).load(1)
    sums = train.values.sum(axis=(1, 2))
    np.testing.assert_allclose(test.labels * sums.std() + sums.mean(), test.values.sum(axis=(1, 2)))


def test_aurc_by_hand_and_with_ties():
    risk = np.array([0.9, 0.1, 0.5])
    assert aurc(risk, risk) == pytest.approx((0.1 + 0.3 + 0.5) / 3)
    assert aurc(-risk, risk) == pytest.approx((0.9 + 0.7 + 0.5) / 3)
    assert aurc(np.zeros(3), risk) == pytest.approx(0.5)
    assert (spearman(np.zeros(3), risk), spearman(-np.exp(risk), risk)) == pytest.approx((0, -1))


def test_pooling_averages_probabilities_and_does_not_overflow(rng):
    logits = rng.normal(size=(5, 20))
    np.testing.assert_allclose(special.expit(pool(logits)), special.expit(logits).mean(axis=0))
    assert pool(np.full((2, 1), 900.0)) == pytest.approx([900])


@pytest.mark.parametrize(
    ("figures", "holds"),
    [([1, 2], True), ([1, -1], False), ([1, np.nan], None), ([-1, np.nan], False), ([], None)],
)
def test_part_of_the_evidence_can_refute_a_clause_but_not_uphold_it(figures, holds):
    assert every("", dict(zip("ab", figures, strict=False)), lambda x: x > 0).holds is holds


@pytest.mark.parametrize(
    ("ids", "inside", "outside"),
    [
        ("E11,20,,target=lwm,e_channel,spearman", 0.80, 0.798),
        ("E6,10,A,activation=relu,exposure_rnn,learned_decay", 0.909, 0.889),
        ("E6,text,A,activation=tanh;decay=0.5,exposure_rnn,learned_decay", 0.509, 0.489),
        ("E7,12,A,g1=log,ablation_grid,marginal_auc", 0.824, 0.822),
    ],
)
def test_rule_of_agreement(ids, inside, outside):
    results = pd.DataFrame(
        [[*ids.split(","), x] for x in (inside, outside)], columns=[*IDS, "mean"]
    )
    assert beside_paper(results)["matches"].tolist() == [True, False]


def test_audit_of_gaps_catches_a_fill_that_is_not_monotone(monkeypatch):
    def mirrored(values):
        return np.where(np.isnan(values), -9 * np.nansum(values, axis=1, keepdims=True), values)

    monkeypatch.setitem(gaps.FILLS, "mirrored", mirrored)
    regime = regimes()["B"]
    splits = Synthetic(regime, 1, 1, 100).load(0)
    total = SimpleNamespace(logits=lambda rows: rows.values.sum(axis=(1, 2)))
    for fill in gaps.FILLS:
        [found] = from_arrays(gaps.AuditFilled(Scattered(0.3), fill, ("random",))(total, splits, 0))
        assert (found.violations > 0) == (fill == "mirrored")


def fit_of(arm, *overrides):
    return next(Bench(load_config("e3:smoke", overrides)[1]).trials("A", "", [arm])).fit


@pytest.mark.parametrize(("arm", "layers"), [("m3", 9), ("practice_mlp", 3), ("generic_elman", 6)])
def test_initial_weight_reaches_every_monotone_layer(arm, layers):
    fit = fit_of(arm, "--config.initial_weight=4")
    featuriser = fit.model.features.fit(fit.data.load(fit.seed).train)
    leaves = jax.tree.leaves_with_path(fit.model.initial_params(featuriser, fit.seed))
    thetas = [leaf for path, leaf in leaves if path[-1].key in ("theta", "recurrent")]
    assert len(thetas) == layers
    for theta in thetas:
        np.testing.assert_allclose(np.logaddexp(0, theta), 4, atol=0.5)


@pytest.mark.parametrize("arm", ["lstm", "practice_lattice", "practice_gbm", "bayes"])
def test_initial_weight_refits_no_other_model(arm):
    assert fit_of(arm, "--config.initial_weight=4") == fit_of(arm)
