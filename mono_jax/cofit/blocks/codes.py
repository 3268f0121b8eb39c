"""The linear tier: ridge codes at a frozen routing.

Stack the frames that a row x is routed to as D, and its codes as z. Then

    ‖x − zD‖² = ‖x‖² − 2 z·p + z H zᵀ,    with p = x Dᵀ and H = D Dᵀ.

The routing is frozen, so p and H are computed once, and no round's cost depends on the number of
columns. One array holds every slot's code: a chart sets those that it owns, and ridge the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from mono_jax.cofit.blocks.frames import (
    EMPTY,
    Codes,
    Frames,
    Matrix,
    Routes,
    batches,
    members,
    route,
)

Blocks = tuple[int, ...]
Owned = Bool[np.ndarray, "row slot"]


@dataclass(frozen=True)
class Site:
    """Where one block, or a pair, fires: the rows, and each block's slot in each row."""

    blocks: Blocks
    rows: Int[np.ndarray, " member"]
    slots: Int[np.ndarray, "member block"]

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """An index into any array whose first axes are [row, slot]."""
        return self.rows[:, None], self.slots

    def without(self, owned: Owned) -> "Site":
        """The rows on which all of the blocks are still free."""
        free = ~owned[self.cells].any(axis=1)
        return Site(self.blocks, self.rows[free], self.slots[free])


@dataclass(frozen=True)
class Routed:
    """Rows, as the frames that they are routed to see them."""

    frames: Frames
    ridge: float
    routes: Routes
    energy: Float[np.ndarray, " row"]
    projections: Codes
    gram: Float[np.ndarray, "row code code"]

    @classmethod
    def of(cls, x: Matrix, frames: Frames, active: int, ridge: float) -> "Routed":
        routes, projections = route(x, frames, active)
        size = active * frames.shape[1]
        gram = np.empty((len(x), size, size))
        for part in batches(len(x), size * x.shape[1]):
            filled = routes[part, :, None, None] != EMPTY
            stacked = (frames[routes[part]] * filled).reshape(-1, size, x.shape[1])
            gram[part] = stacked @ stacked.mT
        return cls(frames, ridge, routes, np.einsum("np,np->n", x, x), projections, gram)

    def take(self, rows: np.ndarray) -> "Routed":
        per_row = (self.routes, self.energy, self.projections, self.gram)
        return Routed(self.frames, self.ridge, *(array[rows] for array in per_row))

    def site(self, blocks: Blocks) -> Site:
        """The rows that are routed to every one of `blocks`."""
        rows, _ = self._members[blocks[0]]
        hits = self.routes[rows, :, None] == np.array(blocks)
        shared = hits.any(axis=1).all(axis=1)
        return Site(blocks, rows[shared], hits[shared].argmax(axis=1))

    def ridge_codes(self) -> Codes:
        """The linear tier alone."""
        return self.solve(np.zeros_like(self.projections), np.zeros(self.routes.shape, bool))

    def solve(self, codes: Codes, owned: Owned) -> Codes:
        """Block A: the free codes F that minimise J given the owned ones O.

        (H_FF + λI) z_F = p_F − H_FO z_O, the ridge regression of x − C on the free frames. The
        old free codes are not read, so solving twice gives the same bits.
        """
        curved = codes * owned[:, :, None]
        free = np.repeat(~owned, codes.shape[2], axis=1)
        target = self._pull(curved).reshape(free.shape) * free
        linear = np.empty(free.shape)
        for part in batches(len(free), free.shape[1] ** 2):
            system = self.gram[part] * (free[part, :, None] & free[part, None, :])
            system += self.ridge * np.eye(free.shape[1])
            linear[part] = np.linalg.solve(system, target[part, :, None])[:, :, 0]
        return np.where(owned[:, :, None], codes, linear.reshape(codes.shape))

    def coordinates(self, codes: Codes, site: Site) -> Float[np.ndarray, "member coordinate"]:
        """y = (x − every other block's reconstruction) Dᵀ (D Dᵀ)⁻¹, for the site's frames D.

        The other blocks are subtracted whichever tier holds them. D Dᵀ is the identity for one
        block; for a pair, its inverse keeps a direction that both span from being counted twice.
        """
        stacked = self.frames[list(site.blocks)].reshape(-1, self.frames.shape[2])
        inverse = np.linalg.inv(stacked @ stacked.T + self.ridge * np.eye(len(stacked)))
        pull = self._pull(codes[site.rows], site.rows)[
            np.arange(len(site.rows))[:, None], site.slots
        ]
        shape = (len(site.rows), len(stacked))
        return codes[site.cells].reshape(shape) + pull.reshape(shape) @ inverse

    def errors(self, codes: Codes) -> Float[np.ndarray, " row"]:
        """‖x − L − C‖² of each row."""
        explained = np.einsum("nkb,nkb->n", codes, self.projections + self._pull(codes))
        return np.maximum(self.energy - explained, 0)

    def penalties(self, codes: Codes, owned: Owned) -> Float[np.ndarray, " row"]:
        """λ‖z‖² over each row's free slots."""
        return self.ridge * np.einsum("nkb,nkb,nk->n", codes, codes, ~owned)

    def objectives(self, codes: Codes, owned: Owned) -> Float[np.ndarray, " row"]:
        return self.errors(codes) + self.penalties(codes, owned)

    def _pull(self, codes: Codes, rows: np.ndarray | slice = slice(None)) -> Codes:
        """The residual's projections, (x − zD) Dᵀ = p − zH, given the codes of `rows`."""
        gram = self.gram[rows]
        fitted = np.einsum("nij,nj->ni", gram, codes.reshape(gram.shape[:2]))
        return self.projections[rows] - fitted.reshape(codes.shape)

    @cached_property
    def _members(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return members(self.routes, len(self.frames))
