import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, special

from mono_jax.cofit.loop import (
    ConvergenceError,
    Measures,
    ObjectiveError,
    Settings,
    cofit,
    identical,
)
from mono_jax.errors import InputError


def correlated_designs(rng):
    a = rng.normal(size=(300, 2))
    return a, a + 0.7 * rng.normal(size=a.shape)


class LeastSquares:
    """Two exact solvers, each for half of the columns."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.a, self.b = correlated_designs(rng)
        self.y = self.b @ [1.0, -2.0] + rng.normal(size=300)

    def refit_linear(self, state):
        return np.linalg.lstsq(self.a, self.y - self.b @ state[1])[0], state[1]

    def refit_curved(self, state):
        return state[0], np.linalg.lstsq(self.b, self.y - self.a @ state[0])[0]

    def measure(self, state):
        loss = np.square(self.y - self.a @ state[0] - self.b @ state[1]).sum()
        return Measures(loss, 0.0, 0.0, 1 - loss / np.square(self.y).sum(), 1)


class Logistic:
    """Two iterative solvers, each one gradient step, which never stand still by themselves."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.x = np.hstack(correlated_designs(rng))
        self.y = rng.random(300) < special.expit(self.x @ [0, 0, 1, -1])

    def step(self, w, mask):
        gradient = self.x.T @ (special.expit(self.x @ w) - self.y) + w
        return w - mask * gradient / 150

    def refit_linear(self, w):
        return self.step(w, np.array([1, 1, 0, 0]))

    def refit_curved(self, w):
        return self.step(w, np.array([0, 0, 1, 1]))

    def measure(self, w):
        deviance = -2 * special.log_expit((2 * self.y - 1) * (self.x @ w)).sum()
        return Measures(deviance, w @ w, 0.0, 0.0, 1)


@dataclasses.dataclass
class Scripted:
    """A state is (objective, anything)."""

    refit_linear: object = lambda state: state
    refit_curved: object = lambda state: state

    def measure(self, state):
        return Measures(state[0], 0.0, 0.0, 0.0, 0)


def test_exact_tiers_reach_the_joint_solution_that_one_shot_misses():
    tiers = LeastSquares()
    start = tiers.refit_linear((None, np.zeros(2)))
    result = cofit(tiers, start)
    joint = np.linalg.lstsq(np.hstack([tiers.a, tiers.b]), tiers.y)[0]
    np.testing.assert_allclose(np.concatenate(result.state), joint, atol=1e-6)
    assert identical(result.one_shot, tiers.refit_curved(start))
    first, second, *_, last = result.rounds
    assert first.objective == tiers.measure(result.one_shot).objective > 1.3 * last.objective
    assert (second.linear_improved, second.curved_committed) == (True, True)
    assert (last.linear_improved, last.curved_committed) == (False, False)
    assert [each.index for each in result.rounds] == list(range(len(result.rounds)))


def test_iterative_tiers_stop_at_the_optimum_of_a_penalised_deviance():
    tiers = Logistic()
    result = cofit(tiers, np.zeros(4), Settings(linear_tolerance=1e-9, curved_tolerance=1e-9))
    best = optimize.minimize(lambda w: tiers.measure(w).objective, np.zeros(4))
    np.testing.assert_allclose(result.state, best.x, atol=2e-3)
    assert (np.diff([each.objective for each in result.rounds]) <= 0).all()


@pytest.mark.parametrize("objective", [100.001, np.nan, np.inf])
def test_a_linear_block_that_raises_the_objective_is_an_error(objective):
    with pytest.raises(ObjectiveError, match="round 1"):
        cofit(Scripted(refit_linear=lambda _: (objective, 0)), (100.0, 0))


def test_a_rise_within_the_slack_is_rounding():
    assert cofit(Scripted(refit_linear=lambda _: (100.0001, 0)), (100.0, 0)).state[0] == 100.0001


@pytest.mark.parametrize("objective", [6.0, 5.0, np.nan, -np.inf])
def test_the_guard_keeps_the_old_curved_tier_unless_the_objective_falls(objective):
    tiers = Scripted(refit_curved=lambda state: (objective, 2) if state[1] else (5.0, 1))
    result = cofit(tiers, (1.0, 0))
    assert result.state == (5.0, 1)
    assert [each.curved_committed for each in result.rounds] == [True, False]


def test_a_stalled_objective_is_not_convergence():
    tiers = Scripted(refit_linear=lambda state: (1.0, np.nextafter(state[1], 2)))
    with pytest.raises(ConvergenceError, match="after 256 rounds"):
        cofit(tiers, (1.0, 1.0))


def test_identical_compares_bits_at_any_depth():
    def state(value, dtype=float):
        return {"a": [Measures(np.array([value], dtype), 0.0, 0.0, 0.0, 1), "name", None]}

    assert identical(state(np.nan), state(np.nan))
    assert not identical(state(0.0), state(-0.0))
    assert not identical(state(0), state(0, int))
    assert not identical((1, 2), (1, 2, 3))
    assert not identical(np.zeros((1, 2)), np.zeros((2, 1)))


@pytest.mark.parametrize(
    "setting", [{"max_rounds": 0}, {"monotone_slack": -1}, {"curved_tolerance": np.nan}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Settings(**setting)


def test_the_loop_the_gate_and_the_blocks_import_no_jax():
    code = "import sys, mono_jax.cofit.blocks.fit; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
