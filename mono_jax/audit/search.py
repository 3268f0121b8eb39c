"""The adversarial operator: projected gradient descent on the score (appendix D)."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mono_jax.audit.cells import Cells, Raises, split
from mono_jax.nn.compiling import jit_brief

BASES, RESTARTS, STEPS, STEP_SIZE = 50, 3, 50, 0.1


def search(
    score: Callable[[Array, Array], Array], cells: Cells, rng: np.random.Generator
) -> Raises:
    """Looks for the raises that lower the score most. It only proposes pairs, so float32 will do.

    Args:
        score: Log-odds of (values, static), as a callable pytree.
    """
    rows, unit = cells.rows[:BASES], cells.unit[:BASES]
    starts = rng.random((len(rows), RESTARTS, rows.shape[1]))
    found = _descend(cells.histories.values.shape[1:], score, rows, unit, starts)
    base = np.repeat(np.arange(len(rows)), RESTARTS)
    return Raises(base, np.asarray(found, np.float64).reshape(len(base), -1))


@functools.partial(jit_brief, static_argnums=0)
def _descend(
    shape: tuple[int, int],
    score: Callable[[Array, Array], Array],
    rows: Float[Array, "base cell"],
    unit: Float[Array, "base cell"],
    starts: Float[Array, "base restart cell"],
) -> Float[Array, "base restart cell"]:
    def descend(row: Array, unit: Array, start: Array) -> Array:
        slope = jax.grad(lambda amount: score(*split((row + amount * unit)[None], shape))[0])

        def step(_: int, amount: Array) -> Array:
            return jnp.maximum(amount - STEP_SIZE * jnp.nan_to_num(slope(amount)), 0.0)

        return jax.lax.fori_loop(0, STEPS, step, start)

    return jax.vmap(jax.vmap(descend, in_axes=(None, None, 0)))(rows, unit, starts)
