"""One chart, an ellipsoid shell, and the two tests that it must pass on held-out rows.

The first rival is the mean plus one principal component. That alone is too easy: a shell in q
dimensions keeps q − 1 numbers per row, and beats a line on any round cloud. So the second rival
is what a shell scores on a Gaussian cloud of the same covariance.
"""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mono_jax.cofit.gate import Evidence, weigh

Points = Float[np.ndarray, "row coordinate"]
PerRow = Float[np.ndarray, " row"]

_WHITENING_RIDGE = 1e-8  # of the top eigenvalue
# With enough rows any tail slightly lighter than a Gaussian's is significant, so ask for a tenth.
_GAUSSIAN_MARGIN = 0.9
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Shell:
    """The points y with ‖(y − centre) W‖ = radius, where W whitens. The last axis is longest."""

    centre: Float[np.ndarray, " coordinate"]
    axes: Float[np.ndarray, "coordinate axis"]
    spreads: Float[np.ndarray, " axis"]
    radius: float

    @classmethod
    def fit(cls, y: Points) -> "Shell":
        """The closed form: the mean, the covariance and the mean whitened radius of `y`."""
        centre = y.mean(axis=0)
        centred = y - centre
        variances, axes = np.linalg.eigh(centred.T @ centred / len(y))
        spreads = np.sqrt(np.maximum(variances, 0) + _WHITENING_RIDGE * variances[-1] + _TINY)
        radius = float(cls(centre, axes, spreads, 1.0).radii(y).mean())
        return cls(centre, axes, spreads, radius)

    def radii(self, y: Points) -> PerRow:
        return np.sqrt(_squares((y - self.centre) @ (self.axes / self.spreads)))

    def project(self, y: Points) -> Points:
        """Moves each point along its ray from the centre. The centre has no ray, and stays."""
        radii = self.radii(y)
        stretch = np.divide(self.radius, radii, out=np.zeros_like(radii), where=radii > 0)
        return self.centre + (y - self.centre) * stretch[:, None]


@dataclass(frozen=True)
class Verdict:
    """The evidence against each rival, and the shell's held-out error over the Gaussian's."""

    line: Evidence
    gaussian: Evidence
    relative_error: float

    @property
    def accepted(self) -> bool:
        return self.line.accepted and self.gaussian.accepted


@dataclass(frozen=True)
class HeldOut:
    """Each row's squared error under three models fitted to the other of two interleaved folds."""

    mean: PerRow
    line: PerRow
    shell: PerRow

    @classmethod
    def of(cls, y: Points) -> "HeldOut":
        errors = np.empty((3, len(y)))
        for fold in (0, 1):
            shell, held = Shell.fit(y[1 - fold :: 2]), y[fold::2]
            centred = held - shell.centre
            errors[0, fold::2] = _squares(centred)
            errors[1, fold::2] = _squares(centred @ shell.axes[:, :-1])
            errors[2, fold::2] = _squares(held - shell.project(held))
        # Below this floor an error is rounding, and one exact fit is as good as another.
        return cls(*(errors + 1e-16 * errors[0].mean() + _TINY))


def judge(y: Points, thickness: float = math.inf) -> Verdict:
    """Whether `y` lies on a shell.

    Args:
        y: The points, in their natural order.
        thickness: A share of the variance that the shell's error must also stay under, where
            something other than chance is known to hollow the cloud out.
    """
    width = y.shape[1]
    errors = HeldOut.of(y)
    gaussian = _GAUSSIAN_MARGIN * min(gaussian_thickness(width), thickness) * errors.mean
    return Verdict(
        line=weigh(_gains(errors.line, errors.shell, width), d_eff=2 * width),
        gaussian=weigh(_gains(gaussian, errors.shell, width), d_eff=2 * width),
        relative_error=float(errors.shell.mean() / gaussian.mean()),
    )


def gaussian_thickness(width: int) -> float:
    """The share of a Gaussian cloud's variance that its shell misses: 1 − E[r]² / q.

    Whitened, the radius r follows χ_q whatever the direction. So the error is Var(r) · tr Σ / q
    for every covariance Σ, and no cloud needs to be drawn.
    """
    mean_radius = math.sqrt(2) * math.exp(math.lgamma((width + 1) / 2) - math.lgamma(width / 2))
    return 1 - mean_radius**2 / width


def roundness(y: Points) -> float:
    """1 − sd(r) / mean(r) over the whitened radii: 1 on a shell, less the thicker it is."""
    shell = Shell.fit(y)
    return 1 - float(shell.radii(y).std()) / shell.radius if shell.radius else 0.0


def _gains(rival: PerRow, chart: PerRow, width: int) -> PerRow:
    """dᵢ = q·[½ ln(A/C) + aᵢ/2A − cᵢ/2C]: the log-likelihood ratio of two isotropic Gaussians."""
    a, c = rival.mean(), chart.mean()
    return width / 2 * (np.log(a) - np.log(c) + rival / a - chart / c)


def _squares(y: Points) -> PerRow:
    return np.einsum("nq,nq->n", y, y)
