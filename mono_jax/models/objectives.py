"""What a network is trained to minimise."""

from collections.abc import Callable
from dataclasses import dataclass

import optax
from jaxtyping import Array, Float

from mono_jax.nn.network import Encoded


@dataclass(frozen=True)
class Objective:
    """Binary cross-entropy. Subclass it for another loss, or to add a penalty."""

    def loss(self, logits: Float[Array, " row"], labels: Array) -> Float[Array, " row"]:
        """The loss of each row, in training and in validation."""
        return optax.sigmoid_binary_cross_entropy(logits, labels)

    def penalty(
        self, score: Callable[[Encoded], Array], rows: Encoded, logits: Array, key: Array
    ) -> Array | float:
        """Added to each row's loss in training only. `logits` is `score(rows)`."""
        return 0.0


@dataclass(frozen=True)
class SquaredError(Objective):
    """Regression."""

    def loss(self, logits: Float[Array, " row"], labels: Array) -> Float[Array, " row"]:
        return optax.squared_error(logits, labels)
