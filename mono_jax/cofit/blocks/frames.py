"""The dictionary: G frames D_g of b orthonormal rows, and the routing of each row to k of them."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy import sparse

from mono_jax.cofit.blocks.checks import as_training_matrix, require_count

Frames = Float[np.ndarray, "block width column"]
Matrix = Float[np.ndarray, "row column"]
Routes = Int[np.ndarray, "row slot"]
Codes = Float[np.ndarray, "row slot width"]

EMPTY = -1
"""The route of a slot that no block fills. It is padding, and belongs to no block's rows."""

_STARTS = 4
_SAMPLE_ROWS_PER_BLOCK = 256
_POWER_STEPS = 16
_MAX_SWEEPS = 64
_SWEEP_TOLERANCE = 1e-4


def route(x: Matrix, frames: Frames, active: int) -> tuple[Routes, Codes]:
    """Each row's `active` blocks of largest ‖x D_gᵀ‖, and its projections x D_gᵀ on them.

    A block that is orthogonal to the row does not fire, and leaves its slot `EMPTY`.
    """
    blocks, width, columns = frames.shape
    routes = np.empty((len(x), active), np.intp)
    projections = np.empty((len(x), active, width))
    for part in batches(len(x), blocks * width):
        every = (x[part] @ frames.reshape(-1, columns).T).reshape(-1, blocks, width)
        energy = np.einsum("ngb,ngb->ng", every, every)
        best = np.argpartition(-energy, active - 1, axis=1)[:, :active]
        row = np.arange(len(best))[:, None]
        rounding = 1e-24 * np.einsum("np,np->n", x[part], x[part])
        fires = energy[row, best] > rounding[:, None]
        routes[part] = np.where(fires, best, EMPTY)
        projections[part] = every[row, best] * fires[:, :, None]
    return routes, projections


def lift(codes: Codes, routes: Routes, frames: Frames) -> Matrix:
    """Σ z_g D_g over each row's slots."""
    return _spread(codes, routes, len(frames)) @ frames.reshape(-1, frames.shape[2])


def batches(rows: int, numbers_per_row: int) -> Iterator[slice]:
    """Runs of rows whose temporaries hold about a million numbers."""
    step = max(1, 2**20 // numbers_per_row)
    return (slice(start, start + step) for start in range(0, rows, step))


def learn_frames(x: ArrayLike, blocks: int, width: int, active: int, seed: int = 0) -> Frames:
    """Learns `blocks` frames of `width` rows, for rows of `x` that each use `active` of them.

    The search is local, so a few starts compete on a sample and the best is refined on all rows.
    """
    x = as_training_matrix(x)
    require_count("blocks", blocks, len(x), "the rows of x")
    require_count("width", width, x.shape[1], "the columns of x")
    require_count("active", active, blocks, "the number of blocks")
    x = x / np.abs(x).max()
    rng = np.random.default_rng(seed)
    firing = np.flatnonzero(x.any(axis=1))
    sample = x[rng.permutation(firing)[: _SAMPLE_ROWS_PER_BLOCK * blocks]]
    starts = (_seed(sample, blocks, width, active, rng) for _ in range(_STARTS))
    frames, _ = min((_descend(sample, start, active) for start in starts), key=lambda fit: fit[1])
    return _descend(x, frames, active)[0]


def _seed(x: Matrix, blocks: int, width: int, active: int, rng: np.random.Generator) -> Frames:
    """As k-means++: each frame grows from a row that the earlier ones explain badly."""
    residual = x.copy()
    fair_share = np.einsum("np,np->n", x, x) / active
    frames = np.empty((blocks, width, x.shape[1]))
    for frame in frames:
        odds = np.einsum("np,np->n", residual, residual) ** 2 + np.finfo(float).tiny
        anchor = residual[rng.choice(len(x), p=odds / odds.sum())]
        frame[:] = _grow(residual, anchor, rng.standard_normal(frame.shape))
        z = residual @ frame.T
        fires = np.einsum("nb,nb->n", z, z) > fair_share / 4
        residual[fires] -= z[fires] @ frame
    return frames


def _grow(x: Matrix, anchor: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """A frame for one of the blocks that `anchor` mixes, by two power iterations.

    Climbing the fourth cumulant turns the anchor into a direction v that few rows use, which lies
    in a single block. The rest of that block is whatever fires together with v.
    """
    direction = _polar(anchor[None])
    for _ in range(_POWER_STEPS):
        direction = _polar(_cumulant(x, direction[0], direction))
    for _ in range(_POWER_STEPS):
        frame = _polar(_cumulant(x, direction[0], frame))
    return frame


def _cumulant(x: Matrix, v: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """`frame` times Σ(x·v)² xᵀx, less the part that any Gaussian with the same moments has.

    A multiple of the identity is added, or a power iteration could settle on a negative value.
    """
    along, z = x @ v, frame @ x.T
    weights = np.square(along)
    excess = z * (weights - weights.mean()) - np.outer(2 * (z @ along) / len(x), along)
    return excess @ x + weights.sum() * weights.mean() * frame


def _polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal rows."""
    u, _, vh = np.linalg.svd(matrix, full_matrices=False)
    return u @ vh


def _descend(x: Matrix, frames: Frames, active: int) -> tuple[Frames, float]:
    """Alternates routing, the tied codes z = γ·x D_gᵀ, and D_g = polar(Σ zᵀr).

    γ is one least-squares scalar and r is the residual without block g. The polar factor is the
    orthonormal frame that best maps z to r. Returns the best frames seen and their squared error.
    """
    best, least = frames, np.inf
    enough = _SWEEP_TOLERANCE * np.vdot(x, x)
    for _ in range(_MAX_SWEEPS):
        routes, projections = route(x, frames, active)
        tied = lift(projections, routes, frames)
        gamma = np.vdot(x, tied) / np.vdot(tied, tied)
        residual = x - gamma * tied
        error = float(np.vdot(residual, residual))
        if error > least - enough:
            break
        best, least = frames, error
        frames = _polar_sweep(frames, routes, gamma * projections, residual)
    return best, least


def _polar_sweep(frames: Frames, routes: Routes, codes: Codes, residual: Matrix) -> Frames:
    """Updates the frames one after another, and `residual` in place along with them."""
    frames = frames.copy()
    for frame, (rows, slots) in zip(frames, members(routes, len(frames)), strict=True):
        if len(rows):
            z = codes[rows, slots]
            without = residual[rows] + z @ frame
            frame[:] = _polar(z.T @ without)
            residual[rows] = without - z @ frame
    return frames


def members(routes: Routes, blocks: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block, the rows routed to it, in order, and the slot that it fills in each."""
    order = np.argsort(routes, axis=None, kind="stable")
    starts = np.searchsorted(routes.ravel()[order], np.arange(blocks))
    return [np.divmod(cells, routes.shape[1]) for cells in np.split(order, starts)[1:]]


def _spread(codes: Codes, routes: Routes, blocks: int) -> sparse.csr_array:
    """The codes as a sparse matrix with one column for each row of each frame."""
    rows, _, width = codes.shape
    filled = routes != EMPTY
    columns = routes[filled][:, None] * width + np.arange(width)
    ends = np.cumulative_sum(filled.sum(axis=1) * width, include_initial=True)
    return sparse.csr_array((codes[filled].ravel(), columns.ravel(), ends), (rows, blocks * width))
