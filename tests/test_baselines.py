"""The unconstrained networks and the penalty, against plain NumPy."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from mono_jax.experiments.e9 import TIERS
from mono_jax.models.penalty import Penalised
from mono_jax.nn.baselines import LSTM, RNN, FreeMLP
from mono_jax.nn.network import Inputs


def shapes(network, inputs):
    return jax.eval_shape(network.init, jax.random.key(0), inputs)["params"]


def size(network, static=0):
    inputs = Inputs(np.zeros((1, 24, 1), "f"), np.zeros((1, static), "f"))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes(network, inputs)))


def test_parameter_counts_are_the_papers():
    assert [size(LSTM(*tier)) for tier in TIERS.values()] == [361, 1233, 12_961, 199_297]
    assert [size(RNN(*tier)) for tier in TIERS.values()] == [97, 321, 3265, 49_921]
    assert size(FreeMLP(), static=5) == 241


def textbook(network, params, inputs):
    """One layer after another, rows first."""
    steps = list(inputs.series.transpose(1, 0, 2))
    for layer in range(network.layers):
        names = ("input", "hidden", "input_bias", "hidden_bias")
        w_x, w_h, b_x, b_h = (params[f"{name}_{layer}"].T for name in names)
        h = c = np.zeros((len(inputs.series), network.width))
        for t, x in enumerate(steps):
            z = x @ w_x + b_x + h @ w_h + b_h
            if isinstance(network, LSTM):
                i, f, g, o = np.split(z, 4, axis=1)
                c = expit(f) * c + expit(i) * np.tanh(g)
                h = expit(o) * np.tanh(c)
            else:
                h = np.tanh(z)
            steps[t] = h
    readout = params["readout"]
    return np.hstack([h, inputs.static]) @ readout["weights"][0] + readout["bias"][0]


@pytest.mark.parametrize("network", [RNN(3, 2), LSTM(3, 2)])
def test_values_and_gradients_match_the_textbook_recurrence(network):
    rng = np.random.default_rng(0)
    inputs = Inputs(rng.normal(size=(4, 5, 2)), rng.normal(size=(4, 1)))

    def total(params, inputs):
        logits = network.apply({"params": params}, inputs)
        return logits.sum(), logits

    with jax.enable_x64():
        params = jax.tree.map(lambda x: rng.normal(size=x.shape), shapes(network, inputs))
        slopes, logits = jax.device_get(jax.jit(jax.grad(total, (0, 1), True))(params, inputs))
    np.testing.assert_allclose(logits, textbook(network, params, inputs), rtol=1e-12)

    leaves, tree = jax.tree.flatten((params, inputs))
    for index, slope in enumerate(jax.tree.leaves(slopes)):
        way, ends = rng.normal(size=slope.shape), []
        for step in (1e-6, -1e-6):
            moved = [leaf + step * way if at == index else leaf for at, leaf in enumerate(leaves)]
            ends.append(textbook(network, *tree.unflatten(moved)).sum())
        assert (slope * way).sum() == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=1e-6)


def test_penalty_is_the_mean_squared_fall_and_spares_a_rising_score():
    rows = Inputs(jnp.ones((4000, 3, 1)), jnp.zeros((4000, 0)))

    @jax.jit
    def penalty(slope):
        def score(rows):
            return slope * rows.series[:, 1, 0]

        return Penalised(weight=3.0).penalty(score, rows, score(rows), jax.random.key(0)).mean()

    # One value is raised a fifth of the time, by u ~ U(0.1, 1), and E[u²] = 0.37.
    assert penalty(-2.0) == pytest.approx(3 * 0.2 * 4 * 0.37, rel=0.05)
    assert penalty(2.0) < 1e-10


def test_penalty_has_the_gradient_of_the_plain_formula():
    rng, key = np.random.default_rng(0), jax.random.key(0)
    rows = Inputs(*(jnp.asarray(rng.normal(size=shape)) for shape in ((50, 3, 1), (50, 1))))
    luck = jax.random.uniform(key, (5, 50, 3, 1)) / 0.2
    raised = Inputs(rows.series[None] + jnp.where(luck < 1, 0.1 + 0.9 * luck, 0), rows.static[None])

    def score(weight, rows):
        return jnp.sin(weight * (rows.series.sum(axis=(-2, -1)) + rows.static[..., 0]))

    def ours(weight):
        return Penalised().penalty(partial(score, weight), rows, score(weight, rows), key).sum()

    def plain(weight):
        fall = score(weight, rows)[None] - score(weight, raised)
        return (jax.nn.relu(fall + 1e-6) ** 2).mean(axis=0).sum()

    found, expected = (jax.jit(jax.value_and_grad(each))(1.5) for each in (ours, plain))
    assert expected[1] > 0.1
    np.testing.assert_allclose(found, expected, rtol=1e-4)
