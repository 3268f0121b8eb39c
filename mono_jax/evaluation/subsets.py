"""Greedy forward selection of columns for a logistic regression (appendix D)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mono_jax.evaluation.metrics import Column, Predictions, auc


class Design(NamedTuple):
    """One split's candidate columns, and its labels."""

    columns: Float[np.ndarray, "row column"]
    labels: Column


class Subset(NamedTuple):
    """Choices are made on `validation_auc` alone, so `test_auc` is free of the winner's curse."""

    columns: tuple[int, ...]
    validation_auc: float
    test_auc: float
    monotone: bool


def score(splits: Sequence[Design], columns: Sequence[int]) -> Subset:
    """Fits an ℓ₂-regularised logistic regression on z-scores, given (train, validation, test)."""
    train, validation, test = (Design(x[:, list(columns)], y) for x, y in splits)
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky"))
    model.fit(*train)
    aucs = (auc(Predictions(model.decision_function(x), y)) for x, y in (validation, test))
    return Subset(tuple(columns), next(aucs), next(aucs), bool((model[-1].coef_ >= 0).all()))


def forward(splits: Sequence[Design], candidates: Sequence[int], size: int) -> Iterator[Subset]:
    """Subsets of one column up to `size`. Each adds the candidate that validates best."""
    chosen: tuple[int, ...] = ()
    for _ in range(min(size, len(candidates))):
        grown = (score(splits, (*chosen, each)) for each in candidates if each not in chosen)
        yield (best := max(grown, key=lambda subset: subset.validation_auc))
        chosen = best.columns
