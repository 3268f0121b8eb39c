"""Drives a statistic's step with `lax.scan`."""

import jax
import jax.numpy as jnp
import numpy as np

from mono_jax.statistics.library import State, Statistic, Value, fold


def scan(statistic: Statistic, series: Value) -> Value:
    """Runs `statistic` over the first axis of `series`, which is time.

    A NumPy array stays in NumPy, so that features of fixed data cost no compilation.
    """
    if isinstance(series, np.ndarray):
        return fold(statistic, series)

    steps = series[statistic.span(len(series))]
    if len(steps) == 1:
        return statistic.read(statistic.start(jnp, steps[0]), 1)

    # The first step is chosen inside the loop: slicing it off would copy the whole series.
    def step(state: State, item: tuple[Value, Value]) -> tuple[State, None]:
        first, x = item
        either = zip(statistic.start(jnp, x), statistic.step(jnp, state, x), strict=True)
        return tuple(jnp.where(first, *pair) for pair in either), None

    blank = jax.tree.map(jnp.zeros_like, statistic.start(jnp, steps[0]))
    state, _ = jax.lax.scan(step, blank, (np.arange(len(steps)) == 0, steps))
    return statistic.read(state, len(steps))
