"""The calibrated monotone lattice (appendix F)."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mono_jax.nn.monotone import near
from mono_jax.statistics.transforms import Log

SIGMOIDS = 8
MAX_INPUTS = 12


class CalibratedLattice(nn.Module):
    """Calibrators into (0, 1), then a multilinear lattice.

    A lattice of d inputs has 2ᵈ coefficients, so more than `MAX_INPUTS` inputs are dealt in order
    to several lattices, which are added.

    Attributes:
        span: Where the calibrators' knots start, in log(1 + x).
    """

    span: tuple[float, float] = (0.0, 4.0)

    @nn.compact
    def __call__(self, x: Float[Array, "row input"]) -> Float[Array, "row 1"]:
        calibrated = Calibrators(self.span)(x.T)
        parts = jnp.array_split(calibrated, math.ceil(len(calibrated) / MAX_INPUTS))
        return jnp.stack([Lattice()(part) for part in parts], axis=1).sum(axis=1, keepdims=True)


class Calibrators(nn.Module):
    """cᵢ(x) = Σₖ wᵢₖ·σ(βᵢₖ·(log(1 + xᵢ) − tᵢₖ)), with w on the simplex and β > 0."""

    span: tuple[float, float]

    @nn.compact
    def __call__(self, x: Float[Array, "input row"]) -> Float[Array, "input row"]:
        shape = (len(x), SIGMOIDS, 1)
        start = np.linspace(*self.span, SIGMOIDS, dtype=np.float32)[:, None]
        knots = self.param("knots", lambda _, shape: jnp.broadcast_to(start, shape), shape)
        slopes = jax.nn.softplus(self.param("slopes", near(1.0, spread=0.0), shape))
        weights = jax.nn.softmax(self.param("weights", nn.initializers.zeros, shape, "float32"), 1)
        # σ(z) = (1 + tanh(z/2))/2, and XLA's tanh is several times cheaper than its sigmoid.
        waves = jnp.tanh(0.5 * slopes * (Log()(x)[:, None] - knots))
        return 0.5 + 0.5 * (weights * waves).sum(axis=1)


class Lattice(nn.Module):
    """Σ_S m_S·Π_{i∈S} cᵢ over all subsets S. Monotone on [0, 1]ᵈ, as m_S ≥ 0 unless S is empty.

    A subset is a pair of subsets of the two halves of the inputs, so the sum is a bilinear form
    in two bases of 2^(d/2) products, and the 2ᵈ products are never built.
    """

    @nn.compact
    def __call__(self, c: Float[Array, "input row"]) -> Float[Array, " row"]:
        left, right = _products(c[: len(c) // 2]), _products(c[len(c) // 2 :])
        shape = (len(left), len(right))
        theta = self.param("theta", near(2.0 ** -len(c), spread=0.0), shape)
        is_bias = np.arange(theta.size).reshape(shape) == 0
        coefficients = jnp.where(is_bias, theta + len(c) * math.log(2), jax.nn.softplus(theta))
        return (left * (coefficients @ right)).sum(axis=0)


def _products(c: Float[Array, "input row"]) -> Float[Array, "subset row"]:
    """The product over each subset. Input i is in subset s when bit i of s is set."""
    if len(c) <= 1:
        return jnp.concatenate([jnp.ones((1, c.shape[1]), c.dtype), c])
    low, high = _products(c[: len(c) // 2]), _products(c[len(c) // 2 :])
    return (high[:, None] * low[None]).reshape(-1, c.shape[1])
