"""Non-decreasing activations that bend both ways. Units lie on the first axis."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Units: TypeAlias = Float[Array, "unit row"]

MAX_MIN = "max_min"
ROUNDING = 0.5
"""Two values further apart than this give their plain maximum or minimum."""


class Activation(NamedTuple):
    """σ, and the gain at which σ(gain·Z) has unit variance for a standard normal Z."""

    function: Callable[[Units], Units]
    gain: float


def max_min(h: Units) -> Units:
    """Of the units' quarters a, b, c and d: max(a, b), min(a, b), max(c, 0) and min(d, 0).

    The pairs are an OR and an AND, which no function of one unit can make at this depth. An
    output's slopes add up to 1 at most, so signal and gradient keep their scale. Each corner is
    rounded by a parabola, which generalises better than the corner itself.
    """
    padded = jnp.pad(h, ((0, -len(h) % 4), (0, 0)))
    z = padded.reshape(2, 2, -1, h.shape[1])
    sign = np.array([1, -1], h.dtype).reshape(1, 2, 1, 1)
    rival = jnp.where(sign.swapaxes(0, 1) > 0, z[:, ::-1], 0)
    return (sign * _rounded_max(sign * z, sign * rival)).reshape(padded.shape)[: len(h)]


@jax.custom_jvp
def _rounded_max(a: Array, b: Array) -> Array:
    return jnp.maximum(a, b) + jnp.maximum(ROUNDING - abs(a - b), 0) ** 2 / (4 * ROUNDING)


@_rounded_max.defjvp
def _rounded_max_jvp(values: tuple[Array, Array], ways: tuple[Array, Array]) -> tuple[Array, Array]:
    """A weighted mean of the two tangents, which is the proof that it is monotone."""
    share = jnp.clip(0.5 + (values[0] - values[1]) / (2 * ROUNDING), 0, 1)
    return _rounded_max(*values), share * ways[0] + (1 - share) * ways[1]


ACTIVATIONS = {
    None: Activation(lambda h: h, 1.0),
    "elu": Activation(jax.nn.elu, 1.32183),
    "relu": Activation(jax.nn.relu, 1.71807),
    "selu": Activation(jax.nn.selu, 0.99986),
    "softplus": Activation(jax.nn.softplus, 1.84384),
    MAX_MIN: Activation(max_min, 1.0),
}


def both_ways(name: str | None, h: Units) -> Units:
    """σ(h) for the first ⌈m/2⌉ of m units, and its reflection −σ(−h) for the rest."""
    if name in (None, MAX_MIN):
        return ACTIVATIONS[name].function(h)
    sign = np.where(2 * np.arange(len(h)) < len(h), 1, -1).astype(h.dtype)[:, None]
    return sign * ACTIVATIONS[name].function(sign * h)
