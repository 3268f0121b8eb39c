import numpy as np
import pytest
from scipy import signal

from mono_jax.cofit.blocks.shell import HeldOut, gaussian_thickness, judge
from mono_jax.cofit.gate import weigh
from mono_jax.errors import InputError


def autoregressive(rng, n, rho):
    return signal.lfilter([1], [1, -rho], rng.normal(size=n))


def sphere(rng, n, width):
    y = rng.normal(size=(n, width))
    return y / np.linalg.norm(y, axis=1, keepdims=True)


@pytest.mark.parametrize("rho", [-0.5, 0.0, 0.6, 0.99])
def test_the_evidence_matches_the_textbook_formulas(rho):
    n, d = 400, autoregressive(np.random.default_rng(0), 400, rho) + 0.3
    gamma = np.correlate(d - d.mean(), d - d.mean(), "full")[n - 1 :] / n
    run = int(np.cumprod(gamma[1:21] > 0).sum())
    n_eff = n / (1 + 2 * gamma[1 : run + 1].sum() / gamma[0])
    lags = max(run, 5)
    variance = gamma[0] + 2 * sum((1 - k / (lags + 1)) * gamma[k] for k in range(1, lags + 1))
    evidence = weigh(d, 4)
    assert evidence.n_eff == pytest.approx(n_eff)
    assert evidence.standard_error == pytest.approx(np.sqrt(variance / n))
    assert evidence.margin == pytest.approx(n_eff * d.mean() - 2 * np.log(n_eff))


def test_a_million_dependent_rows_are_worth_what_theory_says():
    d = autoregressive(np.random.default_rng(0), 10**6, 0.8)
    assert weigh(d, 1).n_eff == pytest.approx(10**6 * 0.2 / 1.8, rel=0.05)


def test_a_term_must_both_pay_its_charge_and_be_significant():
    noise = np.random.default_rng(0).normal(size=1000)
    noise -= noise.mean()
    assert weigh(0.1 + noise, 4).accepted
    assert not weigh(0.1 + noise, 40).accepted
    assert weigh(0.1 + 10 * noise, 4).margin > 0
    assert not weigh(0.1 + 10 * noise, 4).accepted


def test_weights_count_by_their_ratios_and_zero_means_absent():
    rng = np.random.default_rng(0)
    d, w = rng.normal(size=50_000), rng.integers(0, 4, 50_000)
    evidence = weigh(d, 2, w)
    assert evidence == weigh(d[w > 0], 2, w[w > 0]) == weigh(d, 2, w * 1024)
    assert evidence.mean == pytest.approx(np.average(d, weights=w))
    kish = w.sum() ** 2 / np.square(w).sum()
    assert evidence.n_eff == pytest.approx(kish, rel=0.05)
    assert evidence.standard_error == pytest.approx(kish**-0.5, rel=0.05)


@pytest.mark.parametrize("gains", [[], [9.0], [0.0] * 100])
def test_no_evidence_is_a_refusal(gains):
    assert not weigh(gains, 0).accepted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, np.nan], 1), "finite gain"),
        (([[1, 2]], 1), "gain per row"),
        (([1, 2], -1), "d_eff"),
        (([1, 2], 1, [1]), "weight per row"),
        (([1, 2], 1, [1, -1]), "non-negative weight"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        weigh(*arguments)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_a_noisy_shell_is_accepted_however_it_is_stretched(width):
    rng = np.random.default_rng(0)
    for _ in range(20):
        y = sphere(rng, 400, width) + 0.1 * rng.normal(size=(400, width))
        assert judge(y).accepted
        assert judge(y * np.linspace(1, 5, width) + 100).accepted


def test_a_ring_in_order_of_angle_is_accepted():
    angle = np.linspace(0, 2 * np.pi, 400)
    noise = 0.05 * np.random.default_rng(0).normal(size=(400, 2))
    assert judge(np.c_[np.cos(angle), np.sin(angle)] + noise).accepted


@pytest.mark.parametrize("rows", [64, 400])
@pytest.mark.parametrize("width", [2, 4, 8])
def test_gaussian_noise_is_accepted_at_most_one_time_in_twenty(width, rows):
    rng = np.random.default_rng(0)
    verdicts = [judge(rng.normal(size=(rows, width))) for _ in range(100)]
    assert np.mean([verdict.accepted for verdict in verdicts]) <= 0.05
    assert np.mean([verdict.line.accepted for verdict in verdicts]) > 0.5  # a line is no rival


@pytest.mark.parametrize("width", [2, 4, 8])
def test_the_closed_form_is_what_a_shell_scores_on_any_gaussian_cloud(width):
    rng = np.random.default_rng(0)
    errors = HeldOut.of(rng.normal(size=(40_000, width)) @ rng.normal(size=(width, width)))
    share = errors.shell.mean() / errors.mean.mean()
    assert share == pytest.approx(gaussian_thickness(width), rel=0.04)


@pytest.mark.parametrize("along", [np.zeros(100), np.arange(100.0), np.arange(100) // 2 % 2])
def test_a_point_a_line_and_two_points_are_no_shell(along):
    assert not judge(np.outer(along, [1.0, 2.0]) + 0.1).accepted
