"""A term of the logit: a shape h(s) = Σ δₖ·rampₖ(s) of one feature s."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.scorer.knots import FINE, Knots, place, ramps, shape
from mono_jax.cofit.scorer.priors import Ridge, Smooth
from mono_jax.exact.nodes import Node, Table, tabulate

if TYPE_CHECKING:
    from mono_jax.cofit.scorer.features import Feature

BEND = 0.05
"""The log-odds by which a ramp is expected to depart from a plain shape."""
LEVEL = 0.5
"""The log-odds by which a category is expected to depart from the rest."""
MAX_LEVELS = 128
STEEP = 1.5
"""A ramp that rises by more log-odds than this may be split."""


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
    prior: Ridge
    rises: Float[np.ndarray, " ramp"]
    charge: float | None = None
    frozen: bool = False

    @classmethod
    def of(cls, feature: "Feature", values: np.ndarray, ranks: Sequence[float] = FINE) -> Self:
        """A flat term with knots near `ranks`. It has no ramp if the feature is constant."""
        if not feature.nominal:
            return cls._over(feature, values, place(values, ranks, feature.grain))
        codes, counts = np.unique(values, return_counts=True)
        codes = np.sort(codes[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])
        return cls._over(feature, values, Knots(codes, np.linspace(0, 1, len(codes))))

    @classmethod
    def _over(cls, feature: "Feature", values: np.ndarray, knots: Knots) -> Self:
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

    def of_another(self, feature: "Feature", values: np.ndarray) -> Self:
        """Of another feature, with the same shape over the ranks, as a start for a fit."""
        ranks = self.knots.ranks
        term = self.of(feature, values, ranks.tolist() if len(ranks) > len(FINE) else FINE)
        return term._through(np.interp(term.knots.ranks, ranks, self._levels), self.charge)

    def splits(self) -> list[float]:
        """Places for one more knot: eighths of the rows in each steep ramp."""
        positions, found = self.knots.positions, []
        for k in np.flatnonzero(self.rises > STEEP) if not self.feature.nominal else ():
            low, high = positions[k : k + 2]
            clear = 1e-6 * (high - low) + self.feature.grain
            inside = np.sort(
                self.values[(self.values > low + clear) & (self.values < high - clear)]
            )
            if len(inside) >= 64:
                found += inside[np.arange(1, 8) * len(inside) // 8].tolist()
        return sorted(set(found))

    def tent(self, at: float) -> Float[np.ndarray, " row"]:
        """What a knot at `at` would add: 1 there, and 0 at the knots beside it."""
        k = self.knots.positions.searchsorted(at)
        up, down = ramps(self.values, np.insert(self.knots.positions[k - 1 : k + 1], 1, at))
        return up - down

    def split(self, at: float) -> Self:
        """The same shape, with a knot at `at`."""
        old = self.knots.positions
        positions = np.union1d(old, at)
        knots = Knots(positions, np.interp(positions, old, self.knots.ranks))
        term = self._over(self.feature, self.values, knots)
        return term._through(np.interp(positions, old, self._levels), self.charge)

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

    @property
    def _levels(self) -> Float[np.ndarray, " knot"]:
        return np.append(0.0, self.rises.cumsum())

    def _through(self, levels: np.ndarray, charge: float | None) -> Self:
        rises = np.diff(levels)
        return self.replace(rises=rises if self.feature.exempt else rises.clip(0), charge=charge)


def _basis(feature: "Feature", values: np.ndarray, knots: Knots) -> np.ndarray:
    if feature.nominal:
        return (values[None, :] == knots.positions[:, None]).astype(np.float32)
    return ramps(values, knots.positions)
