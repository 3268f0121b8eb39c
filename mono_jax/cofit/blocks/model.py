"""A fitted dictionary with its charts, which reconstructs rows that it has never seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mono_jax.cofit.blocks.charts import Chart, claim, place
from mono_jax.cofit.blocks.checks import as_matrix
from mono_jax.cofit.blocks.codes import Owned, Routed
from mono_jax.cofit.blocks.frames import Codes, Frames, Matrix, Routes, lift


@dataclass(frozen=True)
class Encoding:
    """Rows as x̂ = L + C. Slots that a chart has `owned` make up C, and the others L."""

    frames: Frames
    routes: Routes
    codes: Codes
    owned: Owned

    @property
    def linear(self) -> Matrix:
        return lift(self.codes * ~self.owned[:, :, None], self.routes, self.frames)

    @property
    def curved(self) -> Matrix:
        return lift(self.codes * self.owned[:, :, None], self.routes, self.frames)

    @property
    def reconstruction(self) -> Matrix:
        return lift(self.codes, self.routes, self.frames)


@dataclass(frozen=True)
class BlockModel:
    """Frames and charts, both frozen.

    Attributes:
        active: The number of blocks that each row is routed to.
        code_ridge: λ in J = ‖x − L − C‖² + λ‖free codes‖².
        charts: In the order in which they claim rows.
        max_rounds: The rounds that a row may take after its one-shot encoding.
        min_gain: A row stops once its charts lower its J by no more than this.
    """

    frames: Frames
    active: int
    code_ridge: float
    charts: tuple[Chart, ...]
    max_rounds: int
    min_gain: float

    def reconstruct(self, x: ArrayLike) -> Matrix:
        return self.encode(x).reconstruction

    def encode(self, x: ArrayLike) -> Encoding:
        """The co-fit of each row on its own, so that no row's result depends on its batch."""
        x = as_matrix(x, self.frames.shape[2])
        routed = Routed.of(x, self.frames, self.active, self.code_ridge)
        codes, owned = self._place(routed, routed.ridge_codes())
        moving = np.flatnonzero(owned.any(axis=1))
        for _ in range(self.max_rounds):
            if not len(moving):
                break
            codes[moving], gained = self._round(routed.take(moving), codes[moving], owned[moving])
            moving = moving[gained]
        return Encoding(self.frames, routed.routes, codes, owned)

    def _round(self, routed: Routed, codes: Codes, owned: Owned) -> tuple[Codes, np.ndarray]:
        """Block A, then block B guarded row by row. Also says which rows B improved."""
        linear = routed.solve(codes, owned)
        curved, _ = self._place(routed, linear)
        gained = routed.objectives(linear, owned) - routed.objectives(curved, owned) > self.min_gain
        return np.where(gained[:, None, None], curved, linear), gained

    def _place(self, routed: Routed, codes: Codes) -> tuple[Codes, Owned]:
        sites, owned = claim(routed, (chart.blocks for chart in self.charts))
        return place(routed, codes, sites, [chart.shell for chart in self.charts])[0], owned
