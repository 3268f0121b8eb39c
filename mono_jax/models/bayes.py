"""The attainable ceiling: the generating mechanism itself, scored like any model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mono_jax.data.histories import Histories, Splits
from mono_jax.data.regimes import Mechanism
from mono_jax.models.base import Fitted, Model, Summary


@dataclass(frozen=True)
class Bayes(Model, Fitted):
    """Has nothing to learn, so it is its own fitted form."""

    regime: Mechanism
    summary = Summary()

    def fit(self, splits: Splits, seed: int) -> Fitted:
        return self

    def load(self, folder: Path, summary: Summary) -> Fitted:
        return self

    def logits(self, histories: Histories) -> np.ndarray:
        return self.regime(histories.values[:, :, 0])

    def save(self, folder: Path) -> None:
        """The spec says everything."""
