import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics as reference

from mono_jax.evaluation import bootstrap, metrics
from mono_jax.evaluation.bootstrap import Interval
from mono_jax.evaluation.metrics import Predictions
from mono_jax.evaluation.verdicts import Contrast, judge


def sample(seed, size=400, decimals=8, weighted=False):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=size).round(decimals)
    labels = (rng.logistic(size=size) < logits).astype(float)
    return Predictions(logits, labels, rng.exponential(size=size) if weighted else None)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [-1, 0, 2, 8])
def test_metrics_agree_with_scikit_learn(decimals, weighted):
    scored = sample(0, decimals=decimals, weighted=weighted)
    oracles = {
        metrics.auc: reference.roc_auc_score,
        metrics.log_loss: reference.log_loss,
        metrics.brier: reference.brier_score_loss,
    }
    for metric, oracle in oracles.items():
        expected = oracle(scored.labels, expit(scored.logits), sample_weight=scored.weights)
        assert metric(scored) == pytest.approx(expected)


def test_calibration_ties_and_saturation_on_a_worked_example():
    scored = Predictions(logit(np.array([0.12, 0.18, 0.95, 0.95])), np.array([0, 1, 1, 1.0]))
    assert metrics.ece(scored) == pytest.approx(0.5 * (0.5 - 0.15) + 0.5 * 0.05)
    assert metrics.tie_rate(scored) == 0.25
    assert metrics.saturation_rate(scored) == 0.5
    assert metrics.tie_rate(scored._replace(logits=1 + 1e-12 * np.arange(4))) == 0.75


def test_resampled_auc_equals_the_auc_of_each_resample():
    scored = sample(1, decimals=1)
    draws = np.random.default_rng(0).integers(400, size=(20, 400))
    counts = np.array([np.bincount(rows, minlength=400) for rows in draws], np.float32).T
    expected = [reference.roc_auc_score(scored.labels[r], scored.logits[r]) for r in draws]
    np.testing.assert_allclose(metrics.resampled_auc(scored, counts), expected, atol=1e-6)


def test_interval_agrees_with_a_literal_two_level_bootstrap():
    rng = np.random.default_rng(0)
    good = [sample(seed) for seed in range(4)]
    noisy = [
        each._replace(logits=each.logits + noise * rng.normal(size=400))
        for each, noise in zip(good, (0.2, 0.5, 1, 2), strict=True)
    ]

    def delta(seed):
        rows = rng.integers(400, size=400)
        positive = good[seed].labels[rows] > 0
        a, b = (each[seed].logits[rows] for each in (good, noisy))
        return np.mean(a[positive, None] > a[~positive]) - np.mean(b[positive, None] > b[~positive])

    literal = [np.mean([delta(seed) for seed in rng.integers(4, size=4)]) for _ in range(1000)]
    paired = [bootstrap.resample(good[s], s) - bootstrap.resample(noisy[s], s) for s in range(4)]
    expected = np.quantile(literal, [0.025, 0.975])
    found = bootstrap.interval(np.array(paired))
    np.testing.assert_allclose(found, expected, atol=0.1 * np.ptp(expected))


def test_copies_of_a_row_in_one_group_add_no_certainty():
    scored = sample(2)
    copies = Predictions(
        *(np.repeat(x, 9) for x in scored[:2]), groups=np.repeat(np.arange(400), 9)
    )
    assert bootstrap.resample(copies, 0).std() == pytest.approx(bootstrap.resample(scored, 0).std())


def contrast(*deltas, half_width=0.0005):
    mean = np.mean(deltas)
    return Contrast(np.array(deltas), Interval(mean - half_width, mean + half_width))


@pytest.mark.parametrize(
    ("contrasts", "verdicts"),
    [
        ([contrast(0.003, 0.004), contrast(0.001, 0.002)], ["win", "lean"]),
        ([contrast(-0.003, -0.004), contrast(-0.001, -0.002)], ["loss", "lean behind"]),
        ([contrast(0.003, 0.004, half_width=0.01)], ["tie"]),  # the interval holds zero
        ([contrast(0.02, -0.001)], ["tie"]),  # one seed disagrees
        ([contrast(0.003, 0.004), contrast(-0.0003, 0.0001)], ["tie", "tie"]),  # one rival does
    ],
)
def test_joint_rule(contrasts, verdicts):
    assert judge(contrasts) == verdicts
