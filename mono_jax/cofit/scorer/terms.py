"""A term of the logit: a shape h(s) = Σ δₖ·rampₖ(s) of one feature s."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.knots import FINE, Knots, place, ramps, shape
from mono_jax.cofit.scorer.priors import Prior, Ridge, Smooth
from mono_jax.exact.nodes import Node, Table, tabulate

if TYPE_CHECKING:
    from mono_jax.cofit.scorer.features import Feature

BEND = 0.1
"""The log-odds by which a ramp is expected to depart from a plain shape."""
LEVEL = 0.5
"""The log-odds by which a category is expected to depart from the rest."""
MAX_LEVELS = 128


@dataclass(frozen=True, eq=False)
class Term:
    """δ ≥ 0, unless the feature is exempt. A nominal feature has an indicator at each knot.

    Attributes:
        values: The feature on the training rows.
        charge: What the gate charged for it. None in the linear tier, which has no gate.
        frozen: Whether Newton's method must leave it alone.
    """

    feature: "Feature"
    values: Float[np.ndarray, " row"]
    knots: Knots
    basis: Float[np.ndarray, "ramp row"]
    prior: Prior
    rises: Float[np.ndarray, " ramp"]
    charge: float | None = None
    frozen: bool = False

    @classmethod
    def of(cls, feature: "Feature", values: np.ndarray, knots: Knots | None = None) -> Self:
        """A flat term. It has no ramp if the feature is constant."""
        if feature.nominal:
            codes, counts = np.unique(values, return_counts=True)
            codes = np.sort(codes[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])
            knots = Knots(codes, np.linspace(0, 1, len(codes)))
        knots = knots or place(values, FINE)
        basis = _basis(feature, values, knots)
        plain = feature.nominal or len(basis) == 0
        prior = Ridge(LEVEL) if plain else Smooth.over(knots, BEND)
        return cls(feature, values, knots, basis, prior, np.zeros(len(basis)))

    def replace(self, **changes: object) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    @property
    def curved(self) -> bool:
        return self.charge is not None

    def on(self, values: np.ndarray) -> Self:
        """The same shape of other values."""
        return self.replace(values=values, basis=_basis(self.feature, values, self.knots))

    def like(self, other: Self) -> Self:
        """With the shape that `other` has over its ranks, as a start for Newton's method."""
        heights = np.interp(self.knots.ranks, other.knots.ranks, np.append(0, other.rises.cumsum()))
        return self.replace(rises=np.diff(heights), charge=other.charge)

    def heights(self) -> Float[np.ndarray, " row"]:
        """h(s)."""
        return self.rises.astype(np.float32) @ self.basis

    def slopes(self) -> Float[np.ndarray, " row"]:
        """h′(s)."""
        positions = self.knots.positions
        slopes = np.concatenate([[0], self.rises / np.diff(positions), [0]])
        return slopes[positions.searchsorted(self.values, "right")]

    def table(self, node: Node) -> Table:
        """h in exact form."""
        positions = self.knots.positions
        if not self.feature.nominal:
            return shape(node, positions, self.rises, tails=self.feature.unbounded)
        codes = np.arange(-1.0, positions[-1] + 2)  # a rare or unseen level adds nothing
        return tabulate(node, codes, (codes[:, None] == positions[None, :]) @ self.rises)


def _basis(feature: "Feature", values: np.ndarray, knots: Knots) -> np.ndarray:
    if feature.nominal:
        return (values[None, :] == knots.positions[:, None]).astype(np.float32)
    return ramps(values, knots.positions)
