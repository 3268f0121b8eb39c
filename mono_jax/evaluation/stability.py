"""The population stability index, on bins that the training data fixes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

BINS = 10
FLOOR = 1e-4
"""The share that stands in for an empty bin's, whose logarithm would be infinite."""


@dataclass(frozen=True)
class Histogram:
    """Counts of values: below `low`, in each bin that one of `edges` closes, above them, and gaps.

    The last edge is the highest value in training, and `low` the lowest.
    """

    low: float
    edges: tuple[float, ...]
    counts: tuple[int, ...]

    @classmethod
    def of(cls, x: np.ndarray, discrete: bool = False) -> Self:
        """Deciles of x, or a bin for each value if it is `discrete` or has few."""
        seen = x[~np.isnan(x)]
        edges = np.unique(seen) if len(seen) else np.zeros(1)
        low = float(edges[0])
        if len(edges) > 2 * BINS and not discrete:
            edges = np.unique(np.quantile(seen, np.arange(1, BINS + 1) / BINS, method="lower"))
        return cls(low, tuple(edges.tolist()), ()).emptied().add(x)

    def emptied(self) -> Self:
        """The same bins, with nothing in them."""
        return type(self)(self.low, self.edges, (0,) * (len(self.edges) + 3))

    def add(self, x: np.ndarray) -> Self:
        """With the values x counted too."""
        ordered = np.sort(x, axis=None)  # NaN comes last
        closed = ordered.searchsorted([*self.edges, np.inf], "right")
        ends = np.concatenate([[0, ordered.searchsorted(self.low)], closed, [len(ordered)]])
        return type(self)(self.low, self.edges, tuple((self.counts + np.diff(ends)).tolist()))

    @property
    def gaps(self) -> float:
        """The share of cells with no value."""
        return self.counts[-1] / sum(self.counts)

    @property
    def outside(self) -> float:
        """The share of values outside the training range."""
        return (self.counts[0] + self.counts[-2]) / max(sum(self.counts[:-1]), 1)

    @property
    def shares(self) -> Float[np.ndarray, " bin"]:
        """Each bin's share of the values. Those out of range join the nearest bin."""
        bins: Int[np.ndarray, " bin"] = np.array(self.counts[1:-2])
        bins[0] += self.counts[0]
        bins[-1] += self.counts[-2]
        return bins / max(bins.sum(), 1)


def psi(expected: Histogram, actual: Histogram) -> float:
    """Σ (q − p) · ln(q / p) over the bins of the values. Gaps are left out."""
    p, q = np.maximum(expected.shares, FLOOR), np.maximum(actual.shares, FLOOR)
    return float(np.sum((q - p) * np.log(q / p)))
