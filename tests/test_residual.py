"""The residual layers against mononet, and their guarantee for arbitrary parameters."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import mononet.jax as peer
import numpy as np
import pytest
from flax import nnx
from jax.test_util import check_grads
from scipy import integrate, stats

from mono_jax import InputError
from mono_jax.nn import MonoInput, MonoLinear, MonoResidual, MonoStack, absolute_init
from mono_jax.nn.activations import ACTIVATIONS, max_min
from mono_jax.nn.compiling import jit_once


def random_params(module, x, seed=0, spread=0.3):
    rng, shapes = np.random.default_rng(seed), jax.eval_shape(module.init, jax.random.key(0), x)
    return jax.tree.map(lambda leaf: rng.normal(0, spread, leaf.shape), shapes.get("params", {}))


def peer_layer(params, mode, activation):
    layer = peer.MonoLinear(*params["kernel"].shape, mode=mode, activation=activation, rngs=RNGS)
    layer.weight, layer.bias = nnx.Param(params["kernel"]), nnx.Param(params["bias"])
    return layer


def peer_block(params, mode, activation):
    layers = [peer_layer(params[k], mode, activation) for k in params if k.startswith("layer")]
    shape = params["layer_0"]["kernel"].shape
    block = peer.MonoResidual(*shape, F=nnx.Sequential(*layers), beta_gate="scaled_elu", rngs=RNGS)
    block.alpha, block.beta = nnx.Param(params["alpha"]), nnx.Param(params["beta"])
    if "skip" in params:
        block.skip_weight = nnx.Param(params["skip"])
    return block


def peer_stack(params, mode, activation):
    blocks = [jax.tree.map(lambda x, k=k: x[k], params["blocks"]) for k in range(2)]
    return nnx.Sequential(
        peer_layer(params["input"], mode, activation),
        *(peer_block(each, mode, activation) for each in blocks),
        peer_layer(params["output"], mode, activation),
    )


class Keys:
    """mononet draws weights that the tests replace, so any key will do."""

    def params(self):
        return jax.random.key(0)


RNGS = Keys()
CASES = {
    "relu": (lambda mode: MonoLinear(5, mode, "relu"), peer_layer, "relu"),
    "selu": (lambda mode: MonoLinear(5, mode, "selu"), peer_layer, "selu"),
    "projection": (lambda mode: MonoResidual(5, 1, mode, "softplus"), peer_block, "softplus"),
    "stack": (lambda mode: MonoStack(width=5, depth=4, mode=mode), peer_stack, "elu"),
}


@pytest.mark.parametrize(("case", "mode"), list(itertools.product(CASES, ("absolute", "switch"))))
def test_outputs_and_gradients_agree_with_mononet(case, mode):
    make, theirs, activation = CASES[case]
    module, x = make(mode), np.random.default_rng(1).normal(size=(7, 3))

    def with_gradients(function):
        def total(params, x):
            return jnp.sin(y := function(params, x)).sum(), y

        return jit_once(jax.grad(total, (0, 1), has_aux=True))

    ours = with_gradients(lambda params, x: module.apply({"params": params}, x))
    oracle = with_gradients(lambda params, x: theirs(params, mode, activation)(x))
    with jax.enable_x64(), jax.numpy_rank_promotion("allow"):
        for seed in range(4):  # enough to see each gate on both sides of zero
            params = random_params(module, x, seed)
            for found, expected in zip(
                *(jax.tree.leaves(f(params, x)) for f in (ours, oracle)), strict=True
            ):
                np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ["elu", "relu", "selu", "softplus"])
def test_absolute_init_gives_unit_variance(name):
    function, gain = ACTIVATIONS[name]
    z = np.linspace(-9, 9, 20_001)
    y, density = np.asarray(function(gain * z), float), stats.norm.pdf(z)
    mean, square = (integrate.trapezoid(density * y**power, z) for power in (1, 2))
    assert square - mean**2 == pytest.approx(1, abs=0.01)
    weights = absolute_init(name)(jax.random.key(0), (400, 100))
    assert weights.std() == pytest.approx(gain / 20, rel=0.02)


def test_max_min_is_as_described_and_has_the_slopes_of_its_values():
    a, b, c, d = quarters = 2 * np.random.default_rng(0).normal(size=(4, 3, 99))
    sharp = np.concatenate([np.maximum(a, b), np.minimum(a, b), c.clip(min=0), d.clip(max=0)])
    apart = abs(np.concatenate([a - b, a - b, c, d])) > 0.5
    with jax.enable_x64():
        errors = abs(np.asarray(max_min(quarters.reshape(12, 99))) - sharp)
        check_grads(jax.jit(max_min), (quarters.reshape(12, 99),), order=1, eps=1e-6)
    assert not errors[apart].any()
    assert 0 < errors[~apart].min() <= errors.max() <= 0.125


MODULES = {
    "layer": lambda mode: MonoLinear(7, mode, "max_min" if mode == "simplex" else "selu", 0.3),
    "block": lambda mode: MonoResidual(6, 3, mode, "softplus", dropout=0.2),
    "plain": lambda mode: MonoStack(2, 4, 3, None, mode),
    "stack": lambda mode: MonoStack(2, 8, 128 if mode == "simplex" else 16, 2, mode, dropout=0.1),
}


@pytest.mark.parametrize("mode", ["simplex", "absolute", "switch"])
@pytest.mark.parametrize("name", MODULES)
def test_monotone_with_finite_gradients_for_arbitrary_parameters(name, mode):
    directions, rng = np.array([1, -1, 0, 1]), np.random.default_rng(0)
    module = nn.Sequential([MonoInput(tuple(directions.tolist()), 3), MODULES[name](mode)])
    x = rng.normal(size=(3, 40, 4)) * [1, 10, 1, 0.1]

    @jit_once
    def evaluate(params, x, key):
        y, pull = jax.vjp(
            lambda p, x: module.apply({"params": p}, x, rngs={"dropout": key}), params, x
        )
        return y, pull(jnp.ones_like(y))

    # A projection of mononet's is exp(S), which no implementation can keep finite for every S.
    spreads, rose = [0.01, 0.1, 1, 10, 100 if name == "block" and mode != "simplex" else 1e4], 0
    with jax.enable_x64():
        for seed, spread in enumerate(spreads * 2):
            params, key = random_params(module, x, seed, spread), jax.random.key(seed)
            raises = directions * rng.exponential(size=x.shape) * (rng.random(x.shape) < 0.5)
            (before, slopes), (after, _) = jax.device_get(
                [evaluate(params, each, key) for each in (x, x + raises)]
            )
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((before, slopes)))
            assert np.all(after >= before - 1e-12 * abs(before).max())
            assert np.all(slopes[1] * directions >= 0)
            rose += np.sum(after > before)
    assert rose > 500


def test_leading_axes_are_rows_and_dropout_needs_its_key():
    stack, x = MonoStack(2, 8, 4, dropout=0.5), np.random.default_rng(0).normal(size=(2, 5, 3))
    params = {"params": jit_once(stack.init)(jax.random.key(0), x)["params"]}
    apply = jit_once(stack.apply)
    y = apply(params, x)
    assert y.shape == (2, 5, 2)
    np.testing.assert_allclose(apply(params, x[1, 3]), y[1, 3], atol=1e-6)
    assert abs(apply(params, x, rngs={"dropout": jax.random.key(0)}) - y).max() > 1e-3


def test_default_stack_keeps_its_scale_and_its_program_at_any_depth():
    x, sizes = np.random.default_rng(0).normal(size=(64, 8)).astype("f4"), set()
    for depth in (8, 512):
        stack = MonoStack(depth=depth)
        params = jit_once(stack.init)(jax.random.key(0), x)
        assert 0.05 < jit_once(stack.apply)(params, x).std() < 1
        sizes.add(len(jax.make_jaxpr(stack.apply)(params, x).eqns))
    assert len(sizes) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MonoStack(depth=7), "multiple of sub_depth"),
        (lambda: MonoStack(sub_depth=0), "sub_depth must be positive"),
        (lambda: MonoStack(mode="abs"), "unknown mode"),
        (lambda: MonoLinear(2, activation="gelu"), "unknown activation"),
        (lambda: MonoInput((1, -1)), "for all 3 inputs"),
        (lambda: MonoInput(2), "directions must be"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(InputError, match=message):
        jax.eval_shape(make().init, jax.random.key(0), np.zeros((1, 3), "f4"))
