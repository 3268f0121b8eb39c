"""The co-fitted scorer behind the runner's interface."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Histories, Splits
from mono_jax.exact import file
from mono_jax.exact.model import ExactModel
from mono_jax.exact.nodes import Table
from mono_jax.models.base import Fitted, Model, Summary


@dataclass(frozen=True)
class Scorer(Model):
    """It validates on folds of the training rows, and so never reads the validation split.

    Attributes:
        one_shot: Fit the curved tier once to what a frozen linear tier leaves, without co-fitting.
    """

    one_shot: bool = False

    def fit(self, splits: Splits, seed: int) -> "FittedScorer":
        model, rounds = fit_scorer(splits.train, seed=seed, one_shot=self.one_shot)
        size = 1 + sum(len(node.knots) - 1 for node in model.facts if isinstance(node, Table))
        return FittedScorer(model, Summary(size=size, epochs=len(rounds)))

    def load(self, folder: Path, summary: Summary) -> "FittedScorer":
        return FittedScorer(file.load(folder / "model.json"), summary)


@dataclass(frozen=True, eq=False)
class FittedScorer(Fitted):
    """The exact form."""

    model: ExactModel
    summary: Summary

    def logits(self, histories: Histories) -> np.ndarray:
        return self.model.decision_function(histories)

    def save(self, folder: Path) -> None:
        self.model.save(folder / "model.json")
