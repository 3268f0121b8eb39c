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

    def step(state: State, x: Value) -> tuple[State, None]:
        return statistic.step(jnp, state, x), None

    steps = series[statistic.span(len(series))]
    state = statistic.start(jnp, steps[0])
    if len(steps) > 1:
        state, _ = jax.lax.scan(step, state, steps[1:])
    return statistic.read(state, len(steps))
