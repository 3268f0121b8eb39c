"""Monotone recurrences whose state is a generic vector (section 5.1).

They test whether the weight constraint alone, without the two classical states, does the work.
"""

from collections.abc import Callable
from typing import TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.nn.monotone import ACTIVATIONS, MonotoneDense, MonotoneMLP, near
from mono_jax.nn.network import Inputs, Knots, Network
from mono_jax.statistics.library import Ewma

Steps: TypeAlias = Float[Array, "time series entity"]
Units: TypeAlias = Float[Array, "unit entity"]

DECAY = 0.9


class GenericRNN(Network):
    """A monotone head over h_T, fed by a monotone input map T_in with one hidden layer."""

    width: int = 32
    activation: str = "tanh"
    initial_weight: float | None = None

    def state(self, x: Steps) -> Units:
        """h_T."""
        raise NotImplementedError

    @nn.compact
    def decode(self, encoded: Inputs, knots: Knots = None) -> Float[Array, " entity"]:
        state = self.state(jnp.moveaxis(encoded.series, 0, -1))
        head = MonotoneMLP(activation=self.activation, initial_weight=self.initial_weight)
        return head(jnp.concatenate([state, encoded.static.T]).T)[:, 0]

    @nn.nowrap
    def dense(self, name: str) -> MonotoneDense:
        """A layer of T_in."""
        return MonotoneDense(self.width, self.initial_weight, name=name)

    def unfold(self, update: Callable[[Units, Units], Units], x: Steps) -> Units:
        """Runs h ← update(h, the hidden layer of T_in at xₜ), from h = 0."""
        embed = self.dense("embed").affine(x.shape[1])

        def step(h: Units, x: Array) -> tuple[Units, None]:
            return update(h, ACTIVATIONS[self.activation](embed(x))), None

        return jax.lax.scan(step, jnp.zeros((self.width, x.shape[2]), x.dtype), x)[0]


class AccumulatorBank(GenericRNN):
    """hₜ = 0.9·hₜ₋₁ + T_in(xₜ)."""

    def state(self, x: Steps) -> Units:
        pooled = self.unfold(lambda h, hidden: Ewma(DECAY).step(jnp, (h,), hidden)[0], x)
        # The last layer of T_in is affine, so it is applied once, to the weighted mean over time.
        mass = sum(DECAY**lag for lag in range(len(x)))
        return mass * self.dense("drive")(pooled / mass)


class Elman(GenericRNN):
    """hₜ = tanh(softplus(Θ)·hₜ₋₁ + T_in(xₜ))."""

    def state(self, x: Steps) -> Units:
        drive = self.dense("drive").affine(self.width)
        start = near(self.initial_weight or DECAY / self.width)
        weights = jax.nn.softplus(self.param("recurrent", start, (self.width, self.width)))
        return self.unfold(lambda h, hidden: jnp.tanh(weights @ h + drive(hidden)), x)
