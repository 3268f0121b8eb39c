"""Monotonicity as a hint: a penalty on the training pairs whose score falls (equation 11)."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mono_jax.models.objectives import Objective
from mono_jax.nn.network import Inputs

SHARE, SMALLEST, LARGEST = 0.2, 0.1, 1.0


@dataclass(frozen=True)
class Penalised(Objective):
    """Cross-entropy + λ·E[(f(x) − f(x′) + ε)₊²], with the hinge squared as in appendix D.

    x′ raises a random fifth of x's values by U(0.1, 1). The network must leave its `Inputs`
    unencoded, and every series is taken to have a direction. Nothing is guaranteed.

    Attributes:
        weight: λ.
        margin: ε.
        pairs: How many x′ are drawn for each x.
    """

    weight: float = 1.0
    margin: float = 1e-6
    pairs: int = 5

    def penalty(
        self, score: Callable[[Inputs], Array], rows: Inputs, logits: Array, key: Array
    ) -> Float[Array, " row"]:
        # One draw says both whether a value is raised and, given that it is, by how much.
        luck = jax.random.uniform(key, (self.pairs, *rows.series.shape)) / SHARE
        raises = jnp.where(luck < 1, SMALLEST + (LARGEST - SMALLEST) * luck, 0.0)
        raised = jax.lax.map(lambda by: score(rows._replace(series=rows.series + by)), raises)
        return self.weight * (jax.nn.relu(logits[None] - raised + self.margin) ** 2).mean(axis=0)
