import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mono_jax import Histories, InputError
from mono_jax.data import regimes, shifts
from mono_jax.data.process import sample_exposures
from mono_jax.data.synthetic import Synthetic

REGIMES = regimes.regimes()

# From an independent implementation of the process, on 400,000 paths.
CEILINGS = dict(
    zip(
        "ABCDEFGHIJKLMNOP",
        [842, 755, 855, 713, 876, 839, 831, 730, 739, 849, 761, 850, 852, 861, 784, 753],
        strict=True,
    )
)


@pytest.fixture(scope="module")
def pool():
    return sample_exposures(np.random.default_rng(7), 100_000)


def test_peaks_have_the_known_quantiles(pool):
    assert pool.min() == 0
    np.testing.assert_allclose(np.quantile(pool.max(1), [0.5, 0.8]), [10.14, 18.26], rtol=0.01)


@pytest.mark.parametrize("name", REGIMES)
def test_regime_has_its_known_ceiling_and_prevalence(pool, name):
    p = expit(REGIMES[name](pool))
    labels = np.repeat([1, 0], len(p))
    expected_auc = roc_auc_score(labels, np.tile(p, 2), sample_weight=np.r_[p, 1 - p])
    assert expected_auc == pytest.approx(CEILINGS[name] / 1000, abs=0.003)
    assert p.mean() == pytest.approx(0.114 if name == "I" else 0.25, abs=0.01)


@pytest.mark.parametrize("length", [2, 24, 60])
def test_regimes_are_monotone_at_any_length(length):
    rng = np.random.default_rng(0)
    x = sample_exposures(rng, 2000, length)
    raised = x + rng.random(x.shape) * (rng.random(x.shape) < 0.3)
    for regime in regimes.regimes(length).values():
        assert np.all(regime(raised) >= regime(x) - 1e-12)


@pytest.mark.parametrize(
    ("recalibrate", "value", "slope", "intercept"),
    [
        (regimes.with_decay, 0.1, 1.838, -3.49),
        (regimes.with_decay, 0.99, 0.182, -5.19),
        (regimes.with_threshold, 1.0, 0.1081, -2.54),
        (regimes.with_threshold, 20.0, 0.1378, -1.39),
    ],
)
def test_recalibration_agrees_with_an_independent_one(recalibrate, value, slope, intercept):
    regime = recalibrate(value)
    assert regime.terms[0][0] == pytest.approx(slope, rel=0.02)  # heavy tails: noisy sd
    assert regime.intercept == pytest.approx(intercept, abs=0.03)


def test_reference_points_of_the_sweeps_are_the_regimes_themselves():
    assert regimes.with_decay(0.9) == REGIMES["A"]
    assert regimes.with_threshold(10.17) == REGIMES["D"]


def test_rare_outcome_changes_only_the_intercept():
    rare = regimes.with_prevalence(REGIMES["C"], 0.05)
    assert rare.terms == REGIMES["C"].terms
    assert rare.intercept == pytest.approx(-7.84, abs=0.05)


def test_threshold_deep_in_the_tail_is_refused():
    with pytest.raises(InputError, match="threshold 500"):
        regimes.with_threshold(500.0)


def test_subsample_is_a_prefix_and_leaves_the_other_splits_alone():
    full = Synthetic(REGIMES["C"], 500, 100, 100).load(3)
    small = Synthetic(REGIMES["C"], 500, 100, 100, subsample=40).load(3)
    np.testing.assert_array_equal(small.train.values, full.train.values[:40])
    np.testing.assert_array_equal(small.test.labels, full.test.labels)
    assert not np.array_equal(full.test.values, full.validation.values)


@pytest.mark.parametrize(
    ("shift", "share_changed"),
    [
        (shifts.Scale(2.0), 1.0),
        (shifts.UpperTail(3.0), 0.5),
        (shifts.Spikes(5.0), 0.2),
        (shifts.Contamination(0.3), 0.3),
    ],
    ids=repr,
)
def test_shifts_raise_the_stated_share_of_values(pool, shift, share_changed):
    before = Histories.from_array(pool[:2000] + 0.01)
    after = shift(before, np.random.default_rng(0))
    assert np.all(after.values >= before.values)
    assert np.mean(after.values > before.values) == pytest.approx(share_changed, abs=0.01)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [([1.0], None, "must be"), ([[np.inf]], None, "infinity"), ([[1.0]], [0, 1], "outcome must")],
)
def test_bad_histories_are_refused(x, y, message):
    with pytest.raises(InputError, match=message):
        Histories.from_array(x, y)
