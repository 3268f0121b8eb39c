"""The measures that nearly every trial takes."""

from dataclasses import dataclass

import numpy as np

from mono_jax.audit import battery, findings
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.shifts import Shift
from mono_jax.models.base import Fitted
from mono_jax.runs.specs import Record


@dataclass(frozen=True)
class OnTest:
    """A measure of the test split, after `shift` if there is one.

    Every model meets the same shifted rows for a given seed and `draw`.
    """

    shift: Shift | None = None
    draw: int = 0

    def rows(self, splits: Splits, seed: int) -> Histories:
        if self.shift is None:
            return splits.test
        return self.shift(splits.test, np.random.default_rng([seed, len(splits), self.draw]))


@dataclass(frozen=True)
class Predict(OnTest):
    """Log-odds and labels, with weights and groups if there are any. Name it "predictions"."""

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        test = self.rows(splits, seed)
        record = {"logits": model.logits(test), "labels": test.labels}
        if test.weight is not None:
            record["weights"] = test.weight
        if test.group is not None:
            record["groups"] = np.unique(test.group, return_inverse=True)[1]
        return record


@dataclass(frozen=True)
class Audit(OnTest):
    """The findings of `battery.audit`. Name it "audit"."""

    operators: tuple[str, ...] = battery.OPERATORS
    raw: bool = False

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        test = self.rows(splits, seed)
        return findings.to_arrays(
            battery.audit(model, test, self.operators, raw=self.raw, seed=seed)
        )
