"""Evaluates a function of one input on a few knots, and interpolates, instead of on every value.

A batch of 256 histories of 24 steps holds 6,144 values, so 256 knots do a twenty-fourth of the
work. The knots span the data that is being fitted, and serve in training only: a fitted model is
scored, audited and stored as the network itself, so no input ever lies past the last knot.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

KNOTS = 256


def place(*samples: Float[np.ndarray, "entity time series"]) -> Float[np.ndarray, "series knot"]:
    """Knots evenly spaced in asinh(x): fine near zero, logarithmic in either tail."""
    low = np.arcsinh(np.min([x.min(axis=(0, 1)) for x in samples], axis=0))
    high = np.arcsinh(np.max([x.max(axis=(0, 1)) for x in samples], axis=0))
    return np.sinh(np.linspace(low, np.maximum(high, low + 1), KNOTS, axis=-1))


def locate(x: Float[np.ndarray, "*rows"], knots: Float[np.ndarray, " knot"]) -> np.ndarray:
    """Each value's position k + f, a fraction f of the way from knot k to the next."""
    low, high = np.arcsinh(knots[[0, -1]])
    cell = ((np.arcsinh(x) - low) * ((len(knots) - 1) / (high - low))).astype(np.intp)
    cell = cell.clip(0, len(knots) - 2)
    return cell + (x - knots[cell]) / np.diff(knots)[cell]


def interpolate(
    table: Float[Array, " knot"], position: Float[Array, "*rows"]
) -> Float[Array, "*rows"]:
    """The piecewise-linear function through `table`, at positions from `locate`."""
    cell = jnp.minimum(position.astype(jnp.int32), len(table) - 2)
    # One look-up of both numbers, so that the gradient is one scatter and not two.
    lines = jnp.stack([table[:-1], jnp.diff(table)], axis=1)
    line = lines.at[cell].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return line[..., 0] + (position - cell) * line[..., 1]
