"""The measures that scorecards are judged by, beside those of the paper."""

import numpy as np

from mono_jax.evaluation.metrics import Predictions, auc


def gini(predictions: Predictions) -> float:
    """2·AUC − 1."""
    return 2 * auc(predictions) - 1


def ks(predictions: Predictions) -> float:
    """Kolmogorov–Smirnov: the widest gap between the two outcomes' distributions of the score."""
    logits, labels, weights, _ = predictions
    weights = np.ones(len(labels)) if weights is None else weights
    _, rank = np.unique(logits, return_inverse=True)
    events, others = (np.bincount(rank, weights * y).cumsum() for y in (labels, 1 - labels))
    return float(np.abs(events / events[-1] - others / others[-1]).max())
