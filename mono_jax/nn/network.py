"""What the trainer asks of a network."""

from typing import Any, ClassVar, NamedTuple, TypeAlias

import flax.linen as nn
from jaxtyping import Array, Float

from mono_jax.statistics.library import Value

Knots: TypeAlias = Float[Array, "series knot"] | None
Encoded: TypeAlias = Any
"""A pytree of arrays whose first axis is the entity."""


class Inputs(NamedTuple):
    """Histories without gaps, turned so that the score must rise with every value."""

    series: Value  # [entity, time, series]
    static: Value  # [entity, column]


class Network(nn.Module):
    """Log-odds in two stages, so that whatever needs no parameters is computed once per fit.

    Given `knots`, a network may tabulate its transforms on them. `encode` and `decode` must be
    given the same knots.
    """

    monotone: ClassVar[bool] = True

    @nn.nowrap
    def admit(self, inputs: Inputs, free: Inputs) -> Inputs:
        """Makes room for the inputs marked `free`. A monotone network gets each as x and −x."""
        xp = inputs.series.__array_namespace__()
        return Inputs(
            *(
                xp.concat([x, -x[..., either]], axis=-1) if self.monotone and either.any() else x
                for x, either in zip(inputs, free, strict=True)
            )
        )

    @nn.nowrap
    def encode(self, inputs: Inputs, knots: Knots = None) -> Encoded:
        """The work that uses no parameters. It takes NumPy and JAX arrays alike."""
        return inputs

    def decode(self, encoded: Encoded, knots: Knots = None) -> Float[Array, " entity"]:
        """The rest of the work."""
        raise NotImplementedError

    def __call__(self, inputs: Inputs) -> Float[Array, " entity"]:
        return self.decode(self.encode(inputs))


class Head(Network):
    """A network of the static columns alone, such as a grid of hand-crafted features."""

    head: nn.Module

    @nn.nowrap
    def encode(self, inputs: Inputs, knots: Knots = None) -> Encoded:
        return inputs.static

    def decode(self, encoded: Encoded, knots: Knots = None) -> Float[Array, " entity"]:
        return self.head(encoded)[:, 0]
