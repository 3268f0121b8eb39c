"""A monotone stack as a model of a plain table."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.nn.layers import MonoInput
from mono_jax.nn.network import Encoded, Inputs, Knots, Network
from mono_jax.nn.residual import MonoStack


class TableNet(Network):
    """A stack over the static columns. The free ones reach it through a network of their own."""

    stack: MonoStack = MonoStack()

    @nn.nowrap
    def admit(self, inputs: Inputs, free: Inputs) -> Inputs:
        columns = inputs.static
        return inputs._replace(static=(columns[:, ~free.static], columns[:, free.static]))

    @nn.nowrap
    def encode(self, inputs: Inputs, knots: Knots = None) -> Encoded:
        return inputs.static

    @nn.compact
    def decode(self, encoded: Encoded, knots: Knots = None) -> Float[Array, " entity"]:
        signed, free = encoded
        turn = MonoInput((1,) * signed.shape[1] + (0,) * free.shape[1], self.stack.width)
        return self.stack(turn(jnp.concatenate(encoded, axis=1)))[:, 0]
