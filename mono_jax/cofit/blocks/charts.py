"""The curved tier: which blocks and pairs get a chart, and which rows each chart owns.

Ownership is by slot. Charts claim in order, each taking the rows on which all of its blocks fire
and are still free. So no block is counted twice, and outside a pair's rows its blocks stay linear.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mono_jax.cofit.blocks.codes import Blocks, Owned, Routed, Site
from mono_jax.cofit.blocks.frames import EMPTY, Codes, Matrix
from mono_jax.cofit.blocks.shell import HeldOut, Points, Shell, Verdict, judge, roundness
from mono_jax.cofit.gate import CRITICAL_VALUE

MIN_ROWS = 64
PAIRED_BLOCKS = 64
MIN_PAIR_ROUNDNESS = 0.2


@dataclass(frozen=True)
class Chart:
    """A shell in the coordinates of one block or a pair, and the verdict that admitted it."""

    blocks: Blocks
    shell: Shell
    verdict: Verdict


@dataclass(frozen=True)
class Candidate:
    """A place for a chart, and how thin a shell the routing alone would put there."""

    site: Site
    thickness: float


def candidates(x: Matrix, routed: Routed, seed: int) -> list[Candidate]:
    """Every block, and every pair of the most energetic blocks, that fires on enough rows.

    A block fires when its projection is long, which hollows out even a Gaussian cloud. So a
    Gaussian twin of `x` goes through the same routing, to show how much of a shell is due to that.
    """
    groups = [(block,) for block in range(len(routed.frames)) if routed.frames.shape[1] > 1]
    sites = [routed.site(blocks) for blocks in groups + _pairs(routed)]
    twin = Routed.of(_gaussian_twin(x, seed), routed.frames, routed.routes.shape[1], routed.ridge)
    codes = twin.ridge_codes()
    return [
        Candidate(site, _thickness(twin.coordinates(codes, twin.site(site.blocks))))
        for site in sites
        if len(site.rows) >= MIN_ROWS
    ]


def select(routed: Routed, codes: Codes, offered: Sequence[Candidate]) -> dict[Blocks, Verdict]:
    """The blocks and pairs that pass the gate on the rows left to them, thinnest shell first.

    Two rings also lie on one shell of twice the width, which says less than they do. So a pair
    goes before a single block only if its relative error is under half as large.
    """

    def hear(site: Site, thickness: float) -> Verdict | None:
        if len(site.rows) < MIN_ROWS:
            return None
        y = routed.coordinates(codes, site)
        if len(site.blocks) > 1 and roundness(y) < MIN_PAIR_ROUNDNESS:
            return None
        return judge(y, thickness)

    def rank(hearing: tuple[Candidate, Verdict | None]) -> float:
        candidate, verdict = hearing
        return verdict.relative_error * len(candidate.site.blocks) if verdict else math.inf

    owned = np.zeros(routed.routes.shape, bool)
    chosen = {}
    for candidate, verdict in sorted(((c, hear(c.site, c.thickness)) for c in offered), key=rank):
        site = candidate.site.without(owned)
        if len(site.rows) < len(candidate.site.rows):
            verdict = hear(site, candidate.thickness)
        if verdict and verdict.accepted:
            owned[site.cells] = True
            chosen[site.blocks] = verdict
    return chosen


def claim(routed: Routed, groups: Iterable[Blocks]) -> tuple[tuple[Site, ...], Owned]:
    """The site that each of `groups` owns when they claim in order, and every slot so owned."""
    owned = np.zeros(routed.routes.shape, bool)
    sites = []
    for blocks in groups:
        sites.append(routed.site(blocks).without(owned))
        owned[sites[-1].cells] = True
    return tuple(sites), owned


def place(
    routed: Routed, codes: Codes, sites: Sequence[Site], shells: Sequence[Shell] | None = None
) -> tuple[Codes, list[Shell]]:
    """Moves each site's coordinates onto its shell, which is fitted to them unless it is given.

    Sites move one after another, so that two charts on overlapping frames do not both take up
    the same residual.
    """
    codes, used = codes.copy(), []
    for index, site in enumerate(sites):
        y = routed.coordinates(codes, site)
        used.append(Shell.fit(y) if shells is None else shells[index])
        codes[site.cells] = used[-1].project(y).reshape(*site.slots.shape, codes.shape[2])
    return codes, used


def _pairs(routed: Routed) -> list[Blocks]:
    """The pairs among the most energetic blocks that fire together on enough rows."""
    filled = routed.routes != EMPTY
    energies = np.square(routed.projections[filled]).sum(axis=1)
    energy = np.bincount(routed.routes[filled], energies, len(routed.frames))
    top = np.sort(np.argsort(-energy, kind="stable")[:PAIRED_BLOCKS])
    fires = np.zeros((len(filled), len(top)), np.float32)
    for column, block in enumerate(top):
        fires[routed.site((block,)).rows, column] = 1
    together = fires.T @ fires
    pairs = itertools.combinations(range(len(top)), 2)
    return [(int(top[i]), int(top[j])) for i, j in pairs if together[i, j] >= MIN_ROWS]


def _gaussian_twin(x: Matrix, seed: int) -> Matrix:
    """As many Gaussian rows as `x` has, with its mean and covariance."""
    mean = x.mean(axis=0)
    root = np.asarray(np.linalg.qr(x - mean, mode="r")) / math.sqrt(len(x))
    # A stream of its own: data drawn from `default_rng(seed)` must not be its own twin.
    rng = np.random.default_rng(seed).spawn(1)[0]
    return mean + rng.standard_normal((len(x), len(root))) @ root


def _thickness(y: Points) -> float:
    """A lower confidence bound on the share of the variance of `y` that a shell misses."""
    if len(y) < MIN_ROWS // 2:
        return math.inf
    errors = HeldOut.of(y)
    shares = errors.shell / errors.mean.mean()
    relative_error = (shares / shares.mean()).std() / math.sqrt(len(y))
    return float(shares.mean() * math.exp(-CRITICAL_VALUE * relative_error))
