"""The unconstrained baselines (section 5.1), with PyTorch's parameters and initial weights.

The recurrent nets are most of the cost of reproducing the paper, so they are written for XLA on a
CPU. Rows lie on the last axis, and one loop steps every layer. A layer's step is one matrix
product, [Wᵢ Wₕ b]·[x; h; 1]: projecting all the inputs beforehand saves no arithmetic, and sends
four times as much through memory.
"""

from typing import ClassVar, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mono_jax.nn.monotone import Affine
from mono_jax.nn.network import Inputs, Knots, Network

Units: TypeAlias = Float[Array, "unit entity"]
Drive: TypeAlias = Float[Array, "gate*unit entity"]


class Dense(nn.Module):
    """An affine map of any signs, starting within ±1/√fan-in."""

    features: int

    @nn.compact
    def __call__(self, h: Float[Array, "input row"]) -> Float[Array, "feature row"]:
        weights = self.param("weights", _within, (self.features, len(h)), len(h))
        return Affine(weights, self.param("bias", _within, (self.features, 1), len(h)))(h)


class FreeMLP(Network):
    """A ReLU network of the static columns."""

    monotone: ClassVar[bool] = False
    hidden: tuple[int, ...] = (16, 8)

    @nn.compact
    def decode(self, encoded: Inputs, knots: Knots = None) -> Float[Array, " entity"]:
        h = encoded.static.T
        for width in self.hidden:
            h = jax.nn.relu(Dense(width)(h))
        return Dense(1)(h)[0]


class Recurrent(Network):
    """Stacked recurrent layers from a zero state, read out linearly after the last step."""

    monotone: ClassVar[bool] = False
    gates: ClassVar[int]
    states: ClassVar[int]
    width: int = 32
    layers: int = 2

    @nn.nowrap
    def cell(self, drive: Drive, state: tuple[Units, ...]) -> tuple[Units, ...]:
        """The next state, h first, given Wᵢ·x + Wₕ·h + b."""
        raise NotImplementedError

    @nn.compact
    def decode(self, encoded: Inputs, knots: Knots = None) -> Float[Array, " entity"]:
        steps = jnp.moveaxis(encoded.series, 0, -1)
        _, series, rows = steps.shape
        matrices = [self.matrix(at, self.width if at else series) for at in range(self.layers)]
        ones, zeros = jnp.ones((1, rows), steps.dtype), jnp.zeros((self.width, rows), steps.dtype)

        def step(before: list[tuple[Units, ...]], x: Array) -> tuple[list[tuple[Units, ...]], None]:
            after = []
            for matrix, state in zip(matrices, before, strict=True):
                after.append(self.cell(matrix @ jnp.concatenate([x, state[0], ones]), state))
                x = after[-1][0]
            return after, None

        last, _ = jax.lax.scan(step, [(zeros,) * self.states] * self.layers, steps)
        return Dense(1, name="readout")(jnp.concatenate([last[-1][0], encoded.static.T]))[0]

    def matrix(self, layer: int, inputs: int) -> Float[Array, "gate*unit input+unit+1"]:
        """[Wᵢ Wₕ b]. The paper counts two bias vectors, of which only the sum matters."""
        columns = {"input": inputs, "hidden": self.width, "input_bias": 1, "hidden_bias": 1}
        *weights, first, second = (
            self.param(f"{name}_{layer}", _within, (self.gates * self.width, size), self.width)
            for name, size in columns.items()
        )
        return jnp.concatenate([*weights, first + second], axis=1)


class RNN(Recurrent):
    """hₜ = tanh(Wᵢ·xₜ + Wₕ·hₜ₋₁ + b)."""

    gates: ClassVar[int] = 1
    states: ClassVar[int] = 1

    @nn.nowrap
    def cell(self, drive: Drive, state: tuple[Units, ...]) -> tuple[Units, ...]:
        return (jnp.tanh(drive),)


class LSTM(Recurrent):
    """cₜ = f·cₜ₋₁ + i·g and hₜ = o·tanh(cₜ), where g is a tanh, and i, f and o are sigmoids."""

    gates: ClassVar[int] = 4
    states: ClassVar[int] = 2

    @nn.nowrap
    def cell(self, drive: Drive, state: tuple[Units, ...]) -> tuple[Units, ...]:
        return _lstm(drive, state[1])


# σ(z) = ½ + ½·tanh(z/2), so one tanh over the whole drive gives i, f, g and o.
_GATE = np.arange(4)[:, None, None]
_SCALE = np.where(_GATE == 2, 1, 0.5).astype(np.float32)
_CENTRE = 1 - _SCALE


@jax.custom_vjp
def _lstm(drive: Drive, memory: Units) -> tuple[Units, Units]:
    """Differentiated by hand, to keep five arrays a step and to join no pieces, which is slow."""
    return _forward(drive, memory)[0]


def _forward(drive: Drive, memory: Units) -> tuple[tuple[Units, Units], tuple[Array, Units]]:
    gates = jnp.tanh(_SCALE * drive.reshape(4, *memory.shape)) * _SCALE + _CENTRE
    i, f, g, o = gates
    updated = f * memory + i * g
    return (o * jnp.tanh(updated), updated), (gates, memory)


def _backward(kept: tuple[Array, Units], slopes: tuple[Units, Units]) -> tuple[Drive, Units]:
    (gates, memory), (d_h, d_updated) = kept, slopes
    i, f, g, o = gates
    squashed = jnp.tanh(f * memory + i * g)
    d_updated += d_h * o * (1 - squashed**2)
    d_gates = (d_h * squashed)[None]
    for gate, partner in enumerate((g, memory, i)):
        d_gates = jnp.where(gate == _GATE, (d_updated * partner)[None], d_gates)
    d_drive = d_gates * (_SCALE**2 - (gates - _CENTRE) ** 2)
    return d_drive.reshape(-1, memory.shape[1]), d_updated * f


_lstm.defvjp(_forward, _backward)


def _within(key: Array, shape: tuple[int, int], fan: int) -> Array:
    return jax.random.uniform(key, shape, jnp.float32, -(fan**-0.5), fan**-0.5)
