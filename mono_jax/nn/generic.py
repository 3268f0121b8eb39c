"""Monotone recurrences whose state is a generic vector (section 5.1).

They test whether the weight constraint alone, without the two classical states, does the work.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.nn.monotone import ACTIVATIONS, MonotoneDense, MonotoneMLP, near
from mono_jax.nn.network import Inputs, Knots, Network
from mono_jax.nn.recurrence import scan
from mono_jax.statistics.library import Ewma

DECAY = 0.9


class GenericRNN(Network):
    """A monotone head over h_T, fed by a monotone input map T_in with one hidden layer."""

    width: int = 32
    activation: str = "tanh"

    def state(self, hidden: Float[Array, "unit time entity"]) -> Float[Array, "unit entity"]:
        """h_T, given the hidden layer of T_in at every step."""
        raise NotImplementedError

    @nn.compact
    def decode(self, encoded: Inputs, knots: Knots = None) -> Float[Array, " entity"]:
        x = encoded.series.T
        hidden = ACTIVATIONS[self.activation](MonotoneDense(self.width)(x.reshape(len(x), -1)))
        state = self.state(hidden.reshape(self.width, *x.shape[1:]))
        head = MonotoneMLP(activation=self.activation)
        return head(jnp.concatenate([state, encoded.static.T]).T)[:, 0]


class AccumulatorBank(GenericRNN):
    """hₜ = 0.9·hₜ₋₁ + T_in(xₜ)."""

    def state(self, hidden: Float[Array, "unit time entity"]) -> Float[Array, "unit entity"]:
        # The last layer of T_in is affine, so it is applied once, to the weighted mean over time.
        mass = sum(DECAY**lag for lag in range(hidden.shape[1]))
        return mass * MonotoneDense(self.width)(scan(Ewma(DECAY), hidden.swapaxes(0, 1)) / mass)


class Elman(GenericRNN):
    """hₜ = tanh(softplus(Θ)·hₜ₋₁ + T_in(xₜ))."""

    def state(self, hidden: Float[Array, "unit time entity"]) -> Float[Array, "unit entity"]:
        drive = MonotoneDense(self.width)(hidden.reshape(self.width, -1)).reshape(hidden.shape)
        theta = self.param("recurrent", near(DECAY / self.width), (self.width, self.width))
        weights = jax.nn.softplus(theta)

        def step(h: Array, drive: Array) -> tuple[Array, None]:
            return jnp.tanh(weights @ h + drive), None

        return jax.lax.scan(step, jnp.zeros_like(drive[:, 0]), drive.swapaxes(0, 1))[0]
