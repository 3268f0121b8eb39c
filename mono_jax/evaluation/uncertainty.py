"""What an ensemble, or a set of dropout samples, knows about its own errors (appendix E)."""

import numpy as np
from jaxtyping import Float
from scipy import special, stats

from mono_jax.evaluation.metrics import Column


def pool(logits: Float[np.ndarray, "member row"]) -> Column:
    """The log-odds of the members' mean probability, without overflow."""
    positive, negative = (special.log_expit(sign * logits) for sign in (1, -1))
    return special.logsumexp(positive, axis=0) - special.logsumexp(negative, axis=0)


def aurc(uncertainty: Column, risk: Column) -> float:
    """The area under the risk–coverage curve: the mean over k of the k surest rows' mean risk.

    Rows that are equally sure share their risk, so the order of the rows does not matter.
    """
    _, level, counts = np.unique(uncertainty, return_inverse=True, return_counts=True)
    ordered = np.repeat(np.bincount(level, risk) / counts, counts)
    return float(np.mean(ordered.cumsum() / np.arange(1, len(risk) + 1)))


def spearman(a: Column, b: Column) -> float:
    """The correlation of the ranks. A constant orders nothing, and scores zero."""
    return float(stats.spearmanr(a, b).statistic) if np.ptp(a) and np.ptp(b) else 0.0
