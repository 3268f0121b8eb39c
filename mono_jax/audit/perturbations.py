"""Operators that need only a model's scores: random, coordinatewise, and P1–P5 (appendix C).

Raising one cell, or a few, matters: in a pair that raises every cell, the cells that push a score
up hide the one that pushes it down.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from mono_jax.audit.cells import Cells, Raises

RANDOM_BASES, RANDOM_DRAWS = 50, 50
COORDINATES, INCREMENTS = 2400, (0.1, 0.5, 1.0)
BLOCK, MICRO_INCREMENT, JUMPS = 6, 0.05, 3
PROBE_STEPS = 24
"""At most this many single steps of a history are probed, so long histories cost no more pairs."""


def random(cells: Cells, rng: np.random.Generator) -> Raises:
    """Raises every cell by U(0, 1)."""
    base = np.repeat(np.arange(len(cells.rows))[:RANDOM_BASES], RANDOM_DRAWS)
    return Raises(base, rng.random((len(base), cells.rows.shape[1])))


def coordinatewise(cells: Cells, rng: np.random.Generator) -> Raises:
    """Raises one cell at a time, by each increment. Wide histories have their cells sampled."""
    chosen = rng.permutation(np.argwhere(cells.unit))[:COORDINATES]
    base, cell = np.repeat(chosen, len(INCREMENTS), axis=0).T
    amount = np.zeros((len(base), cells.rows.shape[1]))
    amount[np.arange(len(base)), cell] = np.tile(INCREMENTS, len(chosen))
    return Raises(base, amount)


def single_steps(x: np.ndarray) -> Iterator[np.ndarray]:
    """P1: every other step, one at a time."""
    return (_at(x, step) for step in _some(np.arange(0, len(x), 2)))


def blocks(x: np.ndarray) -> Iterator[np.ndarray]:
    """P2: the first block of steps, and the last."""
    return (_at(x, steps) for steps in (slice(BLOCK), slice(-BLOCK, None)))


def peak(x: np.ndarray) -> Iterator[np.ndarray]:
    """P3: the highest step."""
    yield _at(x, x.argmax())


def micro_increments(x: np.ndarray) -> Iterator[np.ndarray]:
    """P4: each step at or below the median, by very little (equation 12)."""
    return (MICRO_INCREMENT * _at(x, step) for step in _some(np.flatnonzero(x <= np.median(x))))


def transitions(x: np.ndarray) -> Iterator[np.ndarray]:
    """P5: the steps around each of the largest jumps."""
    return (_at(x, slice(before, before + 3)) for before in np.argsort(-np.diff(x))[:JUMPS])


def _probe(
    pattern: Callable[[np.ndarray], Iterator[np.ndarray]], cells: Cells, rng: np.random.Generator
) -> Raises:
    """Applies a pattern to the observed steps of one constrained series of each entity."""
    _, length, width = cells.histories.values.shape
    bases, amounts = [], []
    for base, (row, unit) in enumerate(zip(cells.rows, cells.unit, strict=True)):
        steps, series = np.nonzero(unit[: length * width].reshape(length, width))
        if not len(steps):
            continue
        where = (steps * width + series)[series == rng.choice(series)]
        for amount in pattern(row[where] * np.sign(unit[where])):
            bases.append(base)
            amounts.append(np.zeros(len(row)))
            amounts[-1][where] = amount
    return Raises(np.array(bases, dtype=int), np.reshape(amounts, (-1, cells.rows.shape[1])))


def _at(x: np.ndarray, steps: slice | np.integer) -> np.ndarray:
    amount = np.zeros(len(x))
    amount[steps] = 1.0
    return amount


def _some(steps: np.ndarray) -> np.ndarray:
    return steps[:: -(-len(steps) // PROBE_STEPS)]


_PATTERNS = (single_steps, blocks, peak, micro_increments, transitions)
PROBES = {f"p{n}": functools.partial(_probe, each) for n, each in enumerate(_PATTERNS, start=1)}
PERTURBATIONS: dict[str, Callable[[Cells, np.random.Generator], Raises]] = {
    "random": random,
    "coordinatewise": coordinatewise,
    **PROBES,
}
