"""Penalties on a shape's rises, in nats."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.knots import Knots

WEAK = 5.0
"""A standard deviation of log-odds that only keeps separable data finite."""
TAIL_WEIGHT = 4.0


class Prior(Protocol):
    def energy(self, rises: np.ndarray) -> float: ...

    def precision(self, rises: np.ndarray) -> Float[np.ndarray, "ramp ramp"]:
        """P such that ½δᵀPδ, plus a constant, lies above the energy and touches it at `rises`."""


@dataclass(frozen=True)
class Ridge:
    """½‖δ‖²/σ²."""

    deviation: float

    def energy(self, rises: np.ndarray) -> float:
        return 0.5 * float(rises @ rises) / self.deviation**2

    def precision(self, rises: np.ndarray) -> np.ndarray:
        return np.eye(len(rises)) / self.deviation**2


@dataclass(frozen=True, eq=False)
class Smooth:
    """½ν·ln(1 + ‖Rδ‖²/νσ²), where R removes the best blend of a line in the value and in its rank.

    Such blends are free: they cover straight, logarithmic and saturating shapes. Other bends are
    shrunk while the evidence is thin, and the logarithm lets go of them when it is strong.
    """

    rough: Float[np.ndarray, "ramp ramp"]
    deviation: float

    @classmethod
    def over(cls, knots: Knots, deviation: float) -> Self:
        lines = np.diff(knots, axis=1).T
        plain = np.linalg.qr(lines / lines.max(axis=0))[0]
        return cls(np.eye(len(lines)) - plain @ plain.T, deviation)

    def energy(self, rises: np.ndarray) -> float:
        return 0.5 * TAIL_WEIGHT * float(np.log(self._ease(rises))) + Ridge(WEAK).energy(rises)

    def precision(self, rises: np.ndarray) -> np.ndarray:
        return self.rough / (self.deviation**2 * self._ease(rises)) + Ridge(WEAK).precision(rises)

    def _ease(self, rises: np.ndarray) -> float:
        return 1 + float(rises @ self.rough @ rises) / (TAIL_WEIGHT * self.deviation**2)
