"""Penalties on a shape's rises, in nats."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import special

from mono_jax.cofit.scorer.knots import Knots

WEAK = 5.0
"""A standard deviation of log-odds that only keeps separable data finite."""
TAIL_WEIGHT = 4.0
"""ν."""
KINSHIP = 0.5
"""The correlation between the bends of neighbouring ramps."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """½‖δ‖²/σ²."""

    deviation: float

    def energy(self, rises: np.ndarray) -> float:
        return 0.5 * float(rises @ rises) / self.deviation**2

    def precision(self, rises: np.ndarray) -> Float[np.ndarray, "ramp ramp"]:
        """P such that ½δᵀPδ, plus a constant, lies above the energy and touches it at `rises`."""
        return np.eye(len(rises)) / self.deviation**2


@dataclass(frozen=True, eq=False)
class Smooth(Ridge):
    """A weak ridge plus ½ν·ln(1 + δᵀΣ⁻¹δ/ν), where Σ lets any blend of the `plain` shapes go free.

    Other bends are shrunk while the evidence is thin, and the logarithm lets go of them when it is
    strong. Neighbouring ramps are expected to bend together.
    """

    rough: Float[np.ndarray, "ramp ramp"]

    @classmethod
    def over(cls, knots: Knots, deviation: float | np.ndarray) -> Self:
        """`deviation` is how far each rise is expected to lie from a plain shape's."""
        lines = plain(knots)
        index = np.arange(lines.shape[1])
        deviations = np.broadcast_to(deviation, len(index))
        bends = np.outer(deviations, deviations) * KINSHIP ** abs(np.subtract.outer(index, index))
        return cls(WEAK, np.linalg.inv(bends + 1e4 * lines.T @ lines))

    def roughness(self, rises: np.ndarray) -> float:
        return 0.5 * TAIL_WEIGHT * float(np.log(self._ease(rises)))

    def energy(self, rises: np.ndarray) -> float:
        return self.roughness(rises) + super().energy(rises)

    def precision(self, rises: np.ndarray) -> np.ndarray:
        return self.rough / self._ease(rises) + super().precision(rises)

    def _ease(self, rises: np.ndarray) -> float:
        return 1 + float(rises @ self.rough @ rises) / TAIL_WEIGHT


def plain(knots: Knots) -> Float[np.ndarray, "2 ramp"]:
    """The rises, adding up to 1, of a line in the value and of a line in its normal score.

    The second is the logarithm of a log-normal input, and tames any heavy tail in the same way.
    """
    scores = special.ndtri(0.0005 + 0.999 * knots.ranks)
    rises = np.diff([knots.positions, scores], axis=1)
    return rises / rises.sum(axis=1)[:, None]
