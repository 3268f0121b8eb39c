"""The states of the exposure RNN. Each channel reduces one series to one monotone number."""

import dataclasses
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.nn.knots import interpolate, locate
from mono_jax.nn.recurrence import scan
from mono_jax.statistics.library import (
    Early,
    Ewma,
    HighWater,
    Last,
    LowWater,
    Statistic,
    Trailing,
    Value,
)
from mono_jax.statistics.transforms import Identity, Transform

INITIAL_DECAY = 0.9


class Channel(nn.Module):
    """statistic(g(x₁), …, g(x_T)), monotone because both parts are (lemmas 1 and 2).

    Attributes:
        statistic: Any admissible statistic.
        transform: g. Either a fixed transform, or a monotone module from one input to one output.
        learn_decay: Replaces the decay of an EWMA, bare or windowed, by sigmoid(a parameter).
    """

    statistic: Statistic
    transform: Transform | nn.Module = Identity()
    learn_decay: bool = False

    @nn.nowrap
    def encode(self, x: Float[Array, "entity time"], knots: Value = None) -> Value:
        """All that can be done to the series without parameters."""
        if not isinstance(self.transform, nn.Module):
            x = self.transform(x)
            return x if self.learn_decay else scan(self.statistic, x.T)
        if _selects(self.statistic):
            return scan(self.statistic, x.T)
        return x if knots is None else locate(x, knots)  # type: ignore[arg-type]

    @nn.compact
    def __call__(self, encoded: Array, knots: Value = None) -> Float[Array, " entity"]:
        statistic = self.statistic
        if self.learn_decay:
            start = math.log(INITIAL_DECAY / (1 - INITIAL_DECAY))
            raw = self.param("decay", nn.initializers.constant(start), (), jnp.float32)
            # One decay per row, so that its gradient is summed once and not at every step.
            statistic = with_decay(statistic, jnp.full(len(encoded), jax.nn.sigmoid(raw)))
        if not isinstance(self.transform, nn.Module):
            return scan(statistic, encoded.T) if self.learn_decay else encoded
        if _selects(statistic):
            return self.g(encoded)
        steps = self.g(encoded.T) if knots is None else interpolate(self.g(knots), encoded.T)
        return scan(statistic, steps)

    def g(self, x: Float[Array, "*rows"]) -> Float[Array, "*rows"]:
        """The transform, elementwise."""
        if isinstance(self.transform, nn.Module):
            return self.transform(x[..., None])[..., 0]
        return self.transform(x)


def with_decay(statistic: Statistic, decay: Value) -> Statistic:
    """The same EWMA, bare or windowed, with another decay."""
    if isinstance(statistic, Early | Trailing):
        return dataclasses.replace(statistic, statistic=with_decay(statistic.statistic, decay))
    if not isinstance(statistic, Ewma):
        raise TypeError(f"{statistic} has no decay to learn")
    return dataclasses.replace(statistic, decay=decay)


def _selects(statistic: Statistic) -> bool:
    """Whether the statistic picks one value, so that it commutes with g: max g(xₜ) = g(max xₜ)."""
    if isinstance(statistic, Early | Trailing):
        return _selects(statistic.statistic)
    return isinstance(statistic, HighWater | LowWater | Last)
