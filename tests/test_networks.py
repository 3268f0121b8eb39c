import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.special import expit, softmax

from mono_jax import InputError
from mono_jax.data.process import sample_exposures
from mono_jax.models.catalog import basis_models
from mono_jax.nn import knots
from mono_jax.nn.compiling import jit_once
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.nn.generic import AccumulatorBank, Elman
from mono_jax.nn.lattice import CalibratedLattice
from mono_jax.nn.monotone import MonotoneMLP
from mono_jax.nn.network import Head, Inputs
from mono_jax.nn.recurrence import scan
from mono_jax.statistics import grids, transforms
from mono_jax.statistics.library import Early, Ewma, LongestRun, fold


def inputs(series=1, columns=0, rows=64, seed=0):
    rng = np.random.default_rng(seed)
    values = sample_exposures(rng, rows * series, 12).reshape(rows, series, 12).swapaxes(1, 2)
    return Inputs(values, rng.lognormal(size=(rows, columns)))


def shapes(network, x):
    return jax.eval_shape(network.init, jax.random.key(0), x)["params"]


def random_params(network, x, seed=0, centre=-1.5, spread=0.7):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: rng.normal(centre, spread, leaf.shape), shapes(network, x))


def scorer(network):
    return jit_once(lambda params, x, **rngs: network.apply({"params": params}, x, rngs=rngs))


def softplus(x):
    return np.logaddexp(0, x)


def dense(layer, h):
    return h @ softplus(layer["theta"]).T + layer["bias"].T


def mlp(params, h, activation=np.tanh):
    *hidden, last = params.values()
    for layer in hidden:
        h = activation(dense(layer, h))
    return dense(last, h)


@pytest.mark.parametrize(
    ("network", "columns", "count"),
    [
        (exposure_rnn("tiny"), 0, 4),
        (exposure_rnn("small"), 0, 84),
        (exposure_rnn("medium"), 0, 548),
        (exposure_rnn("large"), 0, 6788),
        (Head(MonotoneMLP()), 5, 241),
        (Head(MonotoneMLP()), 12, 353),
        (Head(CalibratedLattice()), 12, 4384),
        (Head(CalibratedLattice()), 11, 2312),
    ],
)
def test_parameter_counts_are_the_papers(network, columns, count):
    leaves = jax.tree.leaves(shapes(network, inputs(columns=columns)))
    assert sum(leaf.size for leaf in leaves) == count


@pytest.mark.parametrize("weight", [0.0, -1.0, np.nan])
def test_weights_cannot_start_at_or_below_zero(weight):
    with pytest.raises(InputError, match="initial_weight must be positive"):
        shapes(MonotoneMLP(initial_weight=weight), np.ones((2, 1)))


def test_scan_agrees_with_numpy():
    x = inputs().series[:, :, 0].T
    statistics = [*grids.union(12, (3.0,)), LongestRun(3.0), Early(Ewma(0.9), 4)]
    found = jit_once(lambda x: [scan(each, x) for each in statistics])(x)
    np.testing.assert_allclose(found, [fold(each, x) for each in statistics], rtol=1e-5, atol=1e-5)


def test_exposure_rnn_is_equations_3_and_4_for_each_series():
    network, x = exposure_rnn(), inputs(series=2, columns=1)
    params = random_params(network, x)
    levels, peaks = [], []
    for series in range(2):
        recency, peak = jax.tree.map(
            lambda leaf, at=series: leaf[at], (params["channel_0"], params["channel_1"])
        )
        e, m = 0.0, -np.inf
        for step in x.series[:, :, series].T[:, :, None]:
            e = expit(recency["decay"]) * e + mlp(recency["transform"], step)
            m = np.maximum(m, mlp(peak["transform"], step))
        levels.append(e)
        peaks.append(m)
    expected = mlp(params["readout"], np.hstack([*levels, *peaks, x.static]))[:, 0]
    np.testing.assert_allclose(scorer(network)(params, x), expected, atol=1e-5)


@pytest.mark.parametrize("network", [AccumulatorBank(4, "relu"), Elman(4)], ids=["bank", "elman"])
def test_generic_recurrences_follow_their_equations(network):
    x = inputs()
    params = random_params(network, x, centre=-0.5)
    activation = np.tanh if isinstance(network, Elman) else lambda z: z.clip(0)
    h = np.zeros((64, 4))
    for step in x.series.swapaxes(0, 1):
        drive = dense(params["drive"], activation(dense(params["embed"], step)))
        if isinstance(network, Elman):
            h = np.tanh(h @ softplus(params["recurrent"]).T + drive)
        else:
            h = 0.9 * h + drive
    expected = mlp(params["MonotoneMLP_0"], h, activation)[:, 0]
    assert expected.std() > 1e-3
    np.testing.assert_allclose(scorer(network)(params, x), expected, rtol=1e-4, atol=1e-5)


def test_lattice_is_the_sum_over_all_subsets():
    network, x = Head(CalibratedLattice()), inputs(columns=5)
    params = random_params(network, x, centre=0)
    calibrators, theta = params["head"]["Calibrators_0"], params["head"]["Lattice_0"]["theta"]
    z = softplus(calibrators["slopes"]) * (np.log1p(x.static.T)[:, None] - calibrators["knots"])
    c = (softmax(calibrators["weights"], axis=1) * expit(z)).sum(axis=1)
    expected = theta[0, 0] + 5 * np.log(2)
    for bits in list(itertools.product((0, 1), repeat=5))[1:]:
        coefficient = theta[np.dot(bits[:2], [1, 2]), np.dot(bits[2:], [1, 2, 4])]
        expected = expected + softplus(coefficient) * c[np.array(bits, bool)].prod(axis=0)
    np.testing.assert_allclose(scorer(network)(params, x), expected, rtol=1e-5)


def test_tabulated_path_agrees_with_direct_evaluation_in_values_and_gradients():
    network, x = exposure_rnn(), inputs(series=2)
    x = x._replace(series=x.series - np.array([0, 3]))  # one series goes below zero
    params = jit_once(network.init)(jax.random.key(0), x)["params"]

    def values_and_gradient(placed):
        encoded = network.encode(x, placed)

        def total(params):
            logits = network.apply({"params": params}, encoded, placed, method="decode")
            return jnp.sum(jnp.sin(logits)), logits

        gradient, logits = jit_once(jax.grad(total, has_aux=True))(params)
        return logits, gradient["channel_0"]

    direct, direct_gradient = values_and_gradient(None)
    tabulated, gradient = values_and_gradient(knots.place(x.series))
    assert direct.std() > 0.01
    np.testing.assert_allclose(tabulated, direct, atol=1e-3 * direct.std())
    gradient, direct_gradient = (ravel_pytree(each)[0] for each in (gradient, direct_gradient))
    np.testing.assert_allclose(gradient, direct_gradient, atol=1e-3 * abs(direct_gradient).max())


@pytest.mark.parametrize("x", [np.linspace(-50, 1e6, 999), np.zeros(5)], ids=["wide", "constant"])
def test_knots_cover_the_data_and_interpolate_like_numpy(x):
    [placed] = knots.place(x[:, None, None])
    table = np.sqrt(np.arange(knots.KNOTS))
    found = knots.interpolate(jnp.asarray(table), jnp.asarray(knots.locate(x, placed)))
    np.testing.assert_allclose(found, np.interp(x, placed, table), atol=1e-4)


MONOTONE = {
    "learned": exposure_rnn("small"),
    "dropout": exposure_rnn("small", dropout=0.3),
    "log_power": exposure_rnn("tiny", g1=transforms.Log(), g2=transforms.Power(), decay=0.7),
    "hinge": exposure_rnn("tiny", g1=transforms.Hinge(), head=MonotoneMLP((4,), "softplus")),
    "m7f": basis_models(12)["m7f"],
    "m9f": basis_models(12)["m9f"],
    "bank": AccumulatorBank(4),
    "elman": Elman(4),
    "two_lattices": Head(CalibratedLattice()),
}


@pytest.mark.parametrize("name", MONOTONE)
def test_monotone_for_arbitrary_parameters(name):
    network, x = MONOTONE[name], inputs(series=2, columns=13, rows=500)
    x = jax.tree.map(lambda values: values - 2, x)
    rng, score, rose = np.random.default_rng(1), scorer(network), 0
    with jax.enable_x64():
        for seed, spread in enumerate([0.5, 1, 3, 30] * 3):
            params = random_params(network, x, seed, centre=0, spread=spread)
            raised = jax.tree.map(
                lambda v: v + rng.random(v.shape) * (rng.random(v.shape) < 0.1), x
            )
            before, after = (
                score(params, each, dropout=jax.random.key(seed)) for each in (x, raised)
            )
            assert np.all(after >= before - 1e-9 * np.maximum(abs(before), 1))
            rose += int(np.sum(after > before))
    assert rose > 500
