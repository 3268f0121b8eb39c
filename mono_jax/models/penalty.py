"""Monotonicity as a hint: a penalty on the training pairs whose score falls (equation 11)."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mono_jax.models.objectives import Objective
from mono_jax.nn.network import Inputs

SHARE, SMALLEST, LARGEST = 0.2, 0.1, 1.0
CHUNK = 64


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
        hinge = jax.lax.stop_gradient(jax.nn.relu(logits[None] - raised + self.margin))
        # Only the pairs that fall have a gradient, 2·hinge·∂fall, so only they are differentiated.
        fall = logits[None] - _score_chosen(score, rows, raises, hinge > 0)
        squares = hinge**2 + 2 * hinge * (fall - jax.lax.stop_gradient(fall))
        return self.weight * squares.mean(axis=0)


def _score_chosen(
    score: Callable[[Inputs], Array],
    rows: Inputs,
    raises: Float[Array, "pair row time series"],
    chosen: Bool[Array, "pair row"],
) -> Float[Array, "pair row"]:
    """The scores of the chosen raises. They go first, and a chunk that holds none is skipped."""
    order = jnp.argsort(~chosen.ravel())
    chunks = jnp.pad(order, (0, -len(order) % CHUNK)).reshape(-1, CHUNK)

    def score_chunk(chunk: Array) -> Array:
        pair, row = jnp.divmod(chunk, chosen.shape[1])
        return score(Inputs(rows.series[row] + raises[pair, row], rows.static[row]))

    @jax.checkpoint  # or a skipped chunk would still write the arrays that a gradient needs
    def if_chosen(chunk: Array) -> Array:
        wanted = chosen.ravel()[chunk[0]]
        return jax.lax.cond(wanted, score_chunk, lambda _: jnp.zeros(CHUNK, raises.dtype), chunk)

    scores = jax.lax.map(if_chosen, chunks).ravel()[: len(order)]
    return jnp.zeros_like(scores).at[order].set(scores).reshape(chosen.shape)
