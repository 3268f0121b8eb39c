"""Measures of a score's quality (section 5.3). Each takes log-odds, and optional row weights."""

from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float, Int, Shaped
from scipy import sparse, special

Column: TypeAlias = Float[np.ndarray, " row"]

ECE_BINS = 10
_CELLS_AT_ONCE = 32_768


class Predictions(NamedTuple):
    """A model's log-odds on some rows, with what is needed to judge them."""

    logits: Column
    labels: Column
    weights: Column | None = None
    groups: Shaped[np.ndarray, " row"] | None = None


def auc(predictions: Predictions) -> float:
    """The chance that a positive outranks a negative. A tie counts half."""
    return float(resampled_auc(predictions, np.ones((len(predictions.labels), 1)))[0])


def resampled_auc(
    predictions: Predictions, counts: Float[np.ndarray, "row sample"]
) -> Float[np.ndarray, " sample"]:
    """The AUC of each resample, given how often it holds each row. The rows are sorted once.

    It is NaN for a resample that holds one class only.
    """
    logits, labels, weights, _ = predictions
    weights = np.ones(len(labels)) if weights is None else weights
    level = _levels(logits, labels > 0)

    def mass(chosen: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(chosen)
        entries = weights[rows].astype(counts.dtype), (level[rows], rows)
        return sparse.csr_array(entries, shape=(level.max() + 1, len(labels))) @ counts

    positive, negative = mass(labels > 0), mass(labels <= 0)
    pairs, ordered, below = (np.zeros(counts.shape[1]) for _ in range(3))
    # A few levels at a time, so that they stay in the cache and the long sums are in float64.
    step = max(_CELLS_AT_ONCE // counts.shape[1], 1)
    for first in range(0, len(positive), step):
        ups, downs = positive[first : first + step], negative[first : first + step]
        rising, count = downs.cumsum(axis=0), ups.sum(axis=0)
        ordered += count * below + np.einsum("ls,ls->s", ups, rising - 0.5 * downs)
        pairs += count
        below += rising[-1]
    pairs *= below
    return np.divide(ordered, pairs, out=np.full_like(pairs, np.nan), where=pairs > 0)


def _levels(logits: Column, positive: np.ndarray) -> Int[np.ndarray, " row"]:
    """Ranks, with ties equal and with neighbours of one class merged, which changes no AUC."""
    if np.isnan(logits).any():
        raise ValueError("cannot rank scores that hold NaN")
    _, rank = np.unique(logits, return_inverse=True)
    share = np.bincount(rank, positive) / np.bincount(rank)
    merges = (share[1:] == share[:-1]) & (share[1:] % 1 == 0)
    return np.concatenate([[0], np.cumsum(~merges)])[rank]


def log_loss(predictions: Predictions) -> float:
    """The mean negative log-likelihood."""
    logits, labels, weights, _ = predictions
    return float(np.average(np.logaddexp(0, logits) - labels * logits, weights=weights))


def brier(predictions: Predictions) -> float:
    """The mean squared error of the probability."""
    logits, labels, weights, _ = predictions
    return float(np.average((special.expit(logits) - labels) ** 2, weights=weights))


def ece(predictions: Predictions) -> float:
    """Expected calibration error: the mean |probability − frequency| over ten equal-width bins."""
    logits, labels, weights, _ = predictions
    weights = np.ones(len(labels)) if weights is None else weights
    probability = special.expit(logits)
    bins = np.minimum(probability * ECE_BINS, ECE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, weights * (probability - labels))).sum() / weights.sum())


def tie_rate(predictions: Predictions) -> float:
    """One minus the share of distinct scores, in float32, as a deployed network would give them."""
    return 1 - len(np.unique(predictions.logits.astype(np.float32))) / len(predictions.logits)


def saturation_rate(predictions: Predictions) -> float:
    """The share of scores that equal the highest one, in float32."""
    scores = predictions.logits.astype(np.float32)
    return float(np.mean(scores == scores.max()))


METRICS = {
    metric.__name__: metric for metric in (auc, log_loss, brier, ece, tie_rate, saturation_rate)
}
