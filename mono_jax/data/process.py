"""The exposure process: regime-switching AR(1) paths with rare spikes (equation 8, table 21)."""

import numpy as np
from jaxtyping import Float


def sample_exposures(
    rng: np.random.Generator, size: int, length: int = 24
) -> Float[np.ndarray, "entity time"]:
    """Draws non-negative paths, each with its own parameters.

    A two-state Markov chain zₜ picks the level and the volatility of yₜ = log(1 + xₜ):

        yₜ = μ[zₜ] + ρ·(yₜ₋₁ − μ[zₜ₋₁]) + σ[zₜ]·εₜ

    The result is a transposed view, so that one step of all paths is contiguous.
    """

    def uniform(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, size)

    enter_stress, leave_stress = uniform(0.05, 0.15), uniform(0.10, 0.30)
    persistence = uniform(0.50, 0.90)
    level, level_gap = uniform(0.20, 0.80), uniform(0.80, 1.60)
    volatility, volatility_gap = uniform(0.15, 0.35), uniform(0.15, 0.40)
    spike_rate, spike_level, spike_spread = uniform(0.01, 0.05), uniform(1, 2), uniform(0.3, 0.7)

    paths = np.empty((length, size))
    chance_of_stress, deviation = uniform(0.10, 0.30), np.zeros(size)
    for x in paths:
        stressed = rng.random(size) < chance_of_stress
        noise = (volatility + volatility_gap * stressed) * rng.standard_normal(size)
        deviation = persistence * deviation + noise
        x[:] = np.maximum(np.expm1(level + level_gap * stressed + deviation), 0.0)
        spiked = np.flatnonzero(rng.random(size) < spike_rate)
        x[spiked] += rng.lognormal(spike_level[spiked], spike_spread[spiked])
        chance_of_stress = np.where(stressed, 1 - leave_stress, enter_stress)
    return paths.T
