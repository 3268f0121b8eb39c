"""Histories and labels for the scorer, none of them the paper's."""

import numpy as np
from scipy import special


def walks(seed, size, length, series=1):
    """Autocorrelated, and as often negative as positive."""
    x = np.random.default_rng(seed).normal(size=(size, length, series))
    for t in range(1, length):
        x[:, t] = 0.6 * x[:, t - 1] + 0.8 * x[:, t]
    return x


def labelled(logits, seed=0):
    return (np.random.default_rng([seed, 1]).random(len(logits)) < special.expit(logits)) * 1


def standard(signal, strength=1.6):
    return strength * (signal - signal.mean()) / signal.std() - 1


def regret(model, x, logits):
    """The expected log loss beyond the truth's."""
    chance, scores = special.expit(logits), model.decision_function(x)
    return np.mean(np.logaddexp(0, scores) - np.logaddexp(0, logits) - chance * (scores - logits))


def peak_and_level():
    """Histories, labels and true log-odds. An offset of 10⁹ rounds none of the values."""
    x = np.round(walks(3, 3000, 6)[..., 0] * 2**20) / 2**20
    logits = standard(x.max(axis=1) + x[:, -3:].mean(axis=1))
    return x, labelled(logits), logits
