"""Feed-forward layers that are non-decreasing in every input, for any parameters (section 3.2)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.errors import require_positive

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "softplus": jax.nn.softplus,
    "relu": jax.nn.relu,
}


def near(weight: float, spread: float = 0.5) -> nn.initializers.Initializer:
    """Initialises Θ so that softplus(Θ) scatters around `weight`."""
    centre = math.log(math.expm1(weight))
    return _uniform(centre - spread, centre + spread)


def _uniform(low: float, high: float) -> nn.initializers.Initializer:
    return lambda key, shape, *_: jax.random.uniform(key, shape, jnp.float32, low, high)


class Affine(NamedTuple):
    """h ↦ W·h + b, with rows on the last axis so that narrow layers vectorise."""

    weights: Float[Array, "feature input"]
    bias: Float[Array, "feature 1"]

    def __call__(self, h: Float[Array, "input row"]) -> Float[Array, "feature row"]:
        # An outer product fuses with its neighbours; a matrix product does not.
        return (self.weights * h if len(h) == 1 else self.weights @ h) + self.bias


class MonotoneDense(nn.Module):
    """An affine map whose weights, softplus(Θ), are positive.

    They start near `initial_weight`. The default, 1/fan-in, makes each output a mean of the inputs.
    """

    features: int
    initial_weight: float | None = None

    @nn.compact
    def affine(self, fan_in: int) -> Affine:
        """The map itself, for callers that apply it at every step of a loop."""
        if self.initial_weight is not None:
            require_positive(self, "initial_weight")
        start = near(self.initial_weight or 1 / fan_in)
        theta = self.param("theta", start, (self.features, fan_in))
        bias = self.param("bias", _uniform(-(fan_in**-0.5), fan_in**-0.5), (self.features, 1))
        return Affine(jax.nn.softplus(theta), bias)

    def __call__(self, h: Float[Array, "input row"]) -> Float[Array, "feature row"]:
        return self.affine(len(h))(h)


class MonotoneMLP(nn.Module):
    """Non-negative weights and non-decreasing activations, ending in one linear output.

    With a convex activation the network is convex, whatever its size. tanh is not.

    Attributes:
        hidden: The widths of the hidden layers. With none, this is a monotone linear map.
        activation: A key of `ACTIVATIONS`.
        dropout: The share of hidden units dropped when a "dropout" key is supplied. All rows and
            steps share one mask, so each draw is itself a monotone network (corollary 1).
        initial_weight: What every weight starts near. By default, 1/fan-in.
    """

    hidden: tuple[int, ...] = (16, 8)
    activation: str = "tanh"
    dropout: float = 0.0
    initial_weight: float | None = None

    @nn.compact
    def __call__(self, x: Float[Array, "*rows input"]) -> Float[Array, "*rows 1"]:
        h = x.reshape(-1, x.shape[-1]).T
        dropout = nn.Dropout(self.dropout, (1,), deterministic=not self.has_rng("dropout"))
        for width in self.hidden:
            h = dropout(ACTIVATIONS[self.activation](MonotoneDense(width, self.initial_weight)(h)))
        return MonotoneDense(1, self.initial_weight)(h).reshape(*x.shape[:-1], 1)
