"""Layers that are non-decreasing in every input, for any parameters, in three modes.

    simplex     y = σ(x·W + b),  each column of W a softmax times a positive gain
    absolute    y = σ(x·|W| + b)
    switch      y = σ(x·W⁺ + b) − σ(x·W⁻ + b),  W⁺ = max(W, 0) and W⁻ = min(W, 0)

`absolute` and `switch` are mononet's. Their positive weights add up to about √fan-in, so whatever
the units have in common grows by that factor in every layer. `simplex` weights add up to the gain,
which starts at 1: a layer begins as a weighted mean, and depth changes no scale.
"""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from mono_jax.errors import InputError, require_known, require_positive
from mono_jax.nn.activations import ACTIVATIONS, Units, both_ways
from mono_jax.nn.baselines import Dense

Initializer = Callable[..., Array]

MODES = ("simplex", "absolute", "switch")

# Adam moves every parameter at about one rate, so these factors are the relative learning rates.
LOGIT_PACE, GAIN_PACE, BIAS_PACE = 10.0, 3.0, 3.0
MAX_LOG_GAIN = 5.0
"""With gains below e⁵, no parameters can make 130 layers overflow float64."""


def absolute_init(activation: str | None = None) -> Initializer:
    """W ~ N(0, gain²/fan-in), with the gain that gives the activation unit variance."""
    require_known("activation", [activation], ACTIVATIONS)
    return nn.initializers.variance_scaling(ACTIVATIONS[activation].gain ** 2, "fan_in", "normal")


def simplex_init(spread: float = 2.0) -> Initializer:
    """Log-weights with this standard deviation. The wider it is, the fewer inputs a unit reads."""
    return nn.initializers.normal(spread / LOGIT_PACE)


class Layer(struct.PyTreeNode):
    """A `MonoLinear` whose parameters have become weights. It keeps rows on the last axis."""

    positive: Float[Array, "unit input"]
    negative: Float[Array, "unit input"] | None
    bias: Float[Array, "unit 1"]
    activation: str | None = struct.field(pytree_node=False)

    def __call__(self, h: Units) -> Units:
        rising = self.positive @ h + self.bias
        if self.negative is None:
            return both_ways(self.activation, rising)
        function = ACTIVATIONS[self.activation].function
        return function(rising) - function(self.negative @ h + self.bias)


class MonoLinear(nn.Module):
    """A dense layer that is non-decreasing in every input.

    Attributes:
        mode: One of `MODES`.
        activation: A key of `ACTIVATIONS`. Outside `switch`, half the units take its reflection.
        dropout: The share of inputs dropped when a "dropout" key is supplied. All rows share one
            mask, so each draw is itself a monotone layer.
        kernel_init: By default `simplex_init()`, `absolute_init(activation)` or He's normal.
        bias_init: By default zero, except that a `simplex` activation starts with its bends apart.
    """

    features: int
    mode: str = "simplex"
    activation: str | None = None
    dropout: float = 0.0
    kernel_init: Initializer | None = None
    bias_init: Initializer | None = None

    def __call__(self, x: Float[Array, "*rows input"]) -> Float[Array, "*rows feature"]:
        return over_rows(self.layer(x.shape[-1]), x)

    @nn.compact
    def layer(self, fan_in: int) -> Layer:
        """The map itself, for callers that apply it inside a loop."""
        require_known("mode", [self.mode], MODES)
        require_positive(self, "features")
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout must be at least 0 and below 1, not {self.dropout}")
        kernel_init, bias_init = self._defaults()
        kernel = self.param("kernel", self.kernel_init or kernel_init, (fan_in, self.features)).T
        bias = self.param("bias", self.bias_init or bias_init, (self.features,))[:, None]
        dropout = nn.Dropout(self.dropout, deterministic=not self.has_rng("dropout"))
        kept = dropout(jnp.ones((1, fan_in), kernel.dtype))
        if self.mode == "switch":
            parts = kept * jnp.maximum(kernel, 0), kept * jnp.minimum(kernel, 0)
            return Layer(*parts, bias, self.activation)
        if self.mode == "absolute":
            return Layer(kept * jnp.abs(kernel), None, bias, self.activation)
        raw = self.param("gain", nn.initializers.zeros, (self.features,))[:, None]
        gain = jnp.exp(MAX_LOG_GAIN * jnp.tanh(GAIN_PACE / MAX_LOG_GAIN * raw))
        weights = kept * gain * jax.nn.softmax(LOGIT_PACE * kernel, axis=1)
        return Layer(weights, None, BIAS_PACE * bias, self.activation)

    @nn.nowrap
    def _defaults(self) -> tuple[Initializer, Initializer]:
        kernels = simplex_init(), absolute_init(self.activation), nn.initializers.he_normal()
        bends = self.mode == "simplex" and self.activation
        return kernels[MODES.index(self.mode)], spread_bias if bends else nn.initializers.zeros


spread_bias = nn.initializers.normal(0.5 / BIAS_PACE)
"""For a `simplex` layer: biases with a standard deviation of a half."""


class MonoInput(nn.Module):
    """Turns inputs so that whatever follows need only be non-decreasing.

    Attributes:
        directions: For each input, or for all: +1 keeps it, −1 negates it, and 0 leaves it free.
            The free inputs pass through an unconstrained network, whose outputs follow the others.
        free_features: The width and the number of outputs of that network.
    """

    directions: int | Sequence[int] = 1
    free_features: int = 32

    @nn.compact
    def __call__(self, x: Float[Array, "*rows input"]) -> Float[Array, "*rows feature"]:
        directions = np.asarray(self.directions)
        if directions.shape not in ((), x.shape[-1:]) or not np.isin(directions, (-1, 0, 1)).all():
            raise InputError(
                f"directions must be +1, -1 or 0, for all {x.shape[-1]} inputs or each"
            )
        signs = np.broadcast_to(directions, x.shape[-1:])

        def turn(h: Units) -> Units:
            signed = h[signs != 0] * signs[signs != 0, None].astype(h.dtype)
            if signs.all():
                return signed
            hidden = jax.nn.relu(Dense(self.free_features)(h[signs == 0]))
            return jnp.concatenate([signed, Dense(self.free_features)(hidden)])

        return over_rows(turn, x)


def over_rows(
    function: Callable[[Units], Units], x: Float[Array, "*rows input"]
) -> Float[Array, "*rows feature"]:
    """Applies a function that wants its rows on the last axis, where narrow layers vectorise."""
    y = function(x.reshape(-1, x.shape[-1]).T).T
    return y.reshape(*x.shape[:-1], y.shape[-1])
