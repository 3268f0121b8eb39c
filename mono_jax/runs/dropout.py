"""Measures of a network under pinned dropout masks. Each mask gives one whole sub-network."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mono_jax.audit import battery, findings, perturbations
from mono_jax.audit.cells import Cells
from mono_jax.data.histories import Histories, Splits
from mono_jax.models.base import Fitted
from mono_jax.models.neural import FittedNeural
from mono_jax.runs.specs import Record

BASES = 20


@dataclass(frozen=True)
class UnderMasks:
    """The masks depend on the seed alone, so those that are sampled are those that are audited."""

    masks: int = 20

    def networks(self, model: Fitted, seed: int) -> list[Callable[[Histories], np.ndarray]]:
        if not isinstance(model, FittedNeural):
            raise TypeError(f"only a network has dropout masks, not {type(model).__name__}")
        numbers = np.random.default_rng(seed).integers(2**31, size=self.masks)
        return [functools.partial(model.logits, mask=number) for number in numbers.tolist()]


@dataclass(frozen=True)
class Sample(UnderMasks):
    """The test split's log-odds, `[mask, row]`."""

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        return {"logits": np.stack([logits(splits.test) for logits in self.networks(model, seed)])}


@dataclass(frozen=True)
class AuditMasks(UnderMasks):
    """A finding for each mask, on a thousand random pairs of its own (section 5.2)."""

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        cells, rng = Cells.of(splits.test[:BASES], raw=True), np.random.default_rng(seed)
        return findings.to_arrays(
            battery.check(f"mask_{index}", logits, cells, perturbations.random(cells, rng))
            for index, logits in enumerate(self.networks(model, seed))
        )
