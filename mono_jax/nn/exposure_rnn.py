"""The monotone exposure RNN (section 3.2):

    eₜ = α·eₜ₋₁ + g₁(xₜ),    mₜ = max(mₜ₋₁, g₂(xₜ)),    s = F(e_T, m_T).

g₁, g₂ and F are non-decreasing and α > 0, so s never falls when any xₜ rises (theorem 1).
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.nn.channels import INITIAL_DECAY, Channel
from mono_jax.nn.monotone import MonotoneMLP
from mono_jax.nn.network import Encoded, Inputs, Knots, Network
from mono_jax.statistics.library import Ewma, HighWater
from mono_jax.statistics.transforms import Identity, Transform

TIERS = {"tiny": (), "small": (8,), "medium": (16, 8), "large": (64, 32)}


class ExposureRNN(Network):
    """A monotone head over every channel of every series, and over the static columns.

    Each series has its own parameters. They lie under `channel_<i>`, stacked along a first axis.
    """

    channels: tuple[Channel, ...]
    head: nn.Module

    @nn.nowrap
    def encode(self, inputs: Inputs, knots: Knots = None) -> Encoded:
        xp = inputs.series.__array_namespace__()
        series = xp.moveaxis(inputs.series, -1, 0)
        rulers = [None] * len(series) if knots is None else list(knots)
        states = [
            xp.stack([channel.encode(*each) for each in zip(series, rulers, strict=True)], axis=1)
            for channel in self.channels
        ]
        return states, inputs.static

    @nn.compact
    def decode(self, encoded: Encoded, knots: Knots = None) -> Float[Array, " entity"]:
        rows, static = encoded
        # A loop, because it compiles once and, unlike a vmap, keeps the look-ups one-dimensional.
        for_each_series = nn.scan(
            lambda channel, _, *series: (None, channel(*series)),
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=(1, 0),
            check_constancy_invariants=False,
        )
        # Copies, because Flax would share the parameters of a module that was passed in twice.
        states = [
            for_each_series(channel.copy(name=f"channel_{index}"), None, rows[index], knots)[1]
            for index, channel in enumerate(self.channels)
        ]
        return self.head.copy(name="readout")(jnp.concatenate([*states, static.T]).T)[:, 0]


def exposure_rnn(
    tier: str = "medium",
    *,
    g1: Transform | nn.Module | None = None,
    g2: Transform | nn.Module | None = None,
    head: nn.Module | None = None,
    decay: float | None = None,
    dropout: float = 0.0,
) -> ExposureRNN:
    """The paper's two-state model, with 4, 84, 548 or 6,788 parameters by tier.

    Args:
        tier: A key of `TIERS`. The tiny tier has identity transforms and a linear head.
        g1, g2, head: Replacements for the tier's monotone MLPs.
        decay: A fixed α. By default it is learned.
        dropout: The dropout rate inside the tier's MLPs.
    """
    mlp = MonotoneMLP(TIERS[tier], dropout=dropout)
    transform = mlp if mlp.hidden else Identity()
    recency = Channel(Ewma(decay or INITIAL_DECAY), g1 or transform, learn_decay=decay is None)
    return ExposureRNN((recency, Channel(HighWater(), g2 or transform)), head or mlp)
