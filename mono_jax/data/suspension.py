"""Mask-aware decay, which the paper proposes as future work (section 7).

At a gap the exposure RNN's states stand still, where zero filling would let the EWMA decay:

    eₜ = α·eₜ₋₁ + g₁(xₜ) − g₁(0) if xₜ is observed, and eₜ₋₁ if not.

The head absorbs any constant in g₁, so that constant must be fixed before steps can be skipped, and
here no exposure adds nothing. The recurrence then equals the usual one on the observed values, in
order, with zeros in front. So a model fitted on whole histories needs no change, and for a fixed
pattern of gaps it stays monotone.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Histories
from mono_jax.data.shifts import Shift


def close_gaps(
    values: Float[np.ndarray, "entity time series"],
) -> Float[np.ndarray, "entity time series"]:
    """Slides non-negative observed values up to the latest step, and fills the front with zeros."""
    order = np.argsort(~np.isnan(values), axis=1, kind="stable")
    return np.nan_to_num(np.take_along_axis(values, order, axis=1))


@dataclass(frozen=True)
class Suspended:
    """Makes gaps, then closes them."""

    gaps: Shift

    def __call__(self, histories: Histories, rng: np.random.Generator) -> Histories:
        return histories.replace(values=close_gaps(self.gaps(histories, rng).values))
