"""The cross-fit BIC gate: whether a curved term has earned its parameters on held-out rows.

Let dᵢ be the log-likelihood that the term gains on row i, in nats (half the fall in deviance),
from a fit that never saw that row. The term is accepted when both of these hold:

    n_eff · mean(d) > ½ · d_eff · ln n_eff      it pays its information charge
    mean(d) > 1.96 · se                         the gain is not chance

Neighbouring rows may repeat each other, so n_eff = n / (1 + 2Σρₗ) over the leading positive
autocorrelations of d, and se is Newey and West's. The order of the rows therefore matters: keep
related rows together, and do not sort by the outcome. The gate describes one term; it does not
control a false discovery rate over many.
"""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mono_jax.errors import InputError

CRITICAL_VALUE = 1.96


@dataclass(frozen=True)
class Evidence:
    """The held-out case for one term.

    Attributes:
        mean: The mean gain per row, in nats.
        standard_error: The Newey–West standard error of `mean`.
        n_eff: The number of independent, equally weighted rows that these are worth.
        charge: ½ · d_eff · ln n_eff.
    """

    mean: float
    standard_error: float
    n_eff: float
    charge: float

    @property
    def margin(self) -> float:
        """The gain left after the charge, in nats. It ranks terms of different sizes."""
        return self.n_eff * self.mean - self.charge

    @property
    def accepted(self) -> bool:
        return self.margin > 0 and self.mean > CRITICAL_VALUE * self.standard_error


def weigh(
    gains: Float[np.ndarray, " row"],
    d_eff: float,
    weights: Float[np.ndarray, " row"] | None = None,
) -> Evidence:
    """The evidence that held-out `gains` give for a term with `d_eff` parameters.

    Only the ratios of `weights` matter: n is Kish's (Σw)² / Σw², and a row of weight zero is
    absent. Fewer than two rows are no evidence.
    """
    gains, weights = _checked(gains, d_eff, weights)
    if len(gains) < 2:
        return Evidence(0.0, math.inf, float(len(gains)), 0.0)
    shares = weights / weights.sum()
    mean = float(shares @ gains)
    inflation, variance = _serial_dependence(shares * (gains - mean))
    n_eff = 1 / float(shares @ shares) / inflation
    charge = 0.5 * d_eff * math.log(max(n_eff, 2.0))  # one dominant row must not ride free
    return Evidence(mean, math.sqrt(variance), n_eff, charge)


def _serial_dependence(errors: Float[np.ndarray, " row"]) -> tuple[float, float]:
    """1 + 2Σρₗ over at most √n leading positive lags, and the variance of Σ errors.

    The variance is γ₀ + 2Σ(1 − l/(m+1))γₗ. Its bandwidth m is the usual 4(n/100)^(2/9), or the
    run of positive lags where that is longer. Lags are computed one at a time, because on
    independent rows the run ends at once.
    """
    n = len(errors)
    total = float(errors @ errors)
    if total == 0:
        return 1.0, 0.0
    lagged: list[float] = []
    for lag in range(1, math.isqrt(n) + 1):
        if (product := float(errors[lag:] @ errors[:-lag])) <= 0:
            break
        lagged.append(product)
    inflation = 1 + 2 * sum(lagged) / total
    bandwidth = min(int(4 * (n / 100) ** (2 / 9)), n - 1)
    lagged += [float(errors[lag:] @ errors[:-lag]) for lag in range(len(lagged) + 1, bandwidth + 1)]
    bartlett = np.linspace(1, 0, len(lagged) + 2)[1:-1]
    return inflation, max(total + 2 * float(bartlett @ lagged), 0.0)


def _checked(
    gains: np.ndarray, d_eff: float, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The gains and weights of the rows that count, in float64."""
    gains = np.asarray(gains, np.float64)
    if gains.ndim != 1 or not np.isfinite(gains).all():
        raise InputError("the gate needs one finite gain per row")
    if not 0 <= d_eff < math.inf:
        raise InputError(f"d_eff must be finite and not negative, not {d_eff}")
    if weights is None:
        return gains, np.ones_like(gains)
    weights = np.asarray(weights, np.float64)
    if weights.shape != gains.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("the gate needs one finite, non-negative weight per row")
    counted = weights > 0
    return gains[counted], weights[counted]
