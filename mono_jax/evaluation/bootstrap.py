"""The two-level paired bootstrap (section 5.3): resample replicates, then rows within each.

A replicate is a seed, or a fold. Every model is given the same resamples of a replicate's rows,
so a model's resampled AUCs are computed once, and any contrast is a difference of them.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mono_jax.evaluation.metrics import Predictions, resampled_auc

RESAMPLES = 1000
_CELLS_AT_ONCE = 10_000_000


class Interval(NamedTuple):
    """A 95% percentile interval."""

    low: float
    high: float


def resample(predictions: Predictions, replicate: int) -> Float[np.ndarray, " resample"]:
    """The inner level: the AUC on each resample of the rows, or of whole groups if any."""
    unit = None
    if predictions.groups is not None:
        _, unit = np.unique(predictions.groups, return_inverse=True)
    rows = len(predictions.labels)
    units, block = rows if unit is None else int(unit.max()) + 1, max(_CELLS_AT_ONCE // rows, 1)
    aucs = []
    for first in range(0, RESAMPLES, block):
        counts = _counts(replicate, units, first, min(block, RESAMPLES - first))
        aucs.append(resampled_auc(predictions, counts if unit is None else counts[unit]))
    return np.concatenate(aucs)


def resample_mean(values: Float[np.ndarray, " row"]) -> Float[np.ndarray, " resample"]:
    """The inner level for a mean over rows that every replicate shares."""
    return values @ _counts(0, len(values), 0, RESAMPLES) / len(values)


def interval(
    resampled: Float[np.ndarray, "replicate resample"], same_rows: bool = False
) -> Interval:
    """The outer level: the interval of the mean over replicates that are drawn with replacement.

    Args:
        same_rows: The replicates were tested on the same rows, so the luck of those rows is
            shared, and does not average out.
    """
    rng = np.random.default_rng(0)
    which, sample = (rng.integers(n, size=(len(resampled), RESAMPLES)) for n in resampled.shape)
    means = resampled[which, np.arange(RESAMPLES) if same_rows else sample].mean(axis=0)
    means = means[~np.isnan(means)]
    return Interval(*np.quantile(means, [0.025, 0.975]).tolist() if len(means) else [np.nan] * 2)


@functools.lru_cache(maxsize=5)
def _counts(replicate: int, units: int, first: int, size: int) -> Float[np.ndarray, "unit sample"]:
    rng = np.random.default_rng([replicate, units, first])
    counts = np.empty((size, units), np.uint8)
    for sample in counts:
        sample[:] = np.bincount(rng.integers(units, size=units), minlength=units)
    return counts.T.astype(np.float32, order="C")
