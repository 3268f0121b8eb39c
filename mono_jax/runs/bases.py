"""Measures of which statistics carry a label, and of transfer between labels (section 5.4, E8).

`Informations` and `SubsetSearch` read the data alone, so they are attached to the Bayes ceiling.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from mono_jax.data.histories import Histories, Splits
from mono_jax.data.regimes import REFERENCE_DECAY, Signal
from mono_jax.evaluation import subsets
from mono_jax.evaluation.information import information
from mono_jax.models.base import Fitted
from mono_jax.runs.measures import Predict
from mono_jax.runs.specs import Record, Source
from mono_jax.statistics import library
from mono_jax.statistics.transforms import Log

THRESHOLD = 3.0

BASES = {
    "ewma": Signal(library.Ewma(REFERENCE_DECAY)),
    "hwm": Signal(library.HighWater()),
    "last_value": Signal(library.Last()),
    "cumulative_sum": Signal(library.Sum()),
    "breach_count": Signal(library.BreachCount(THRESHOLD)),
    "cumulative_excess": Signal(library.Excess(THRESHOLD)),
    "longest_run": Signal(library.LongestRun(THRESHOLD)),
    "saturating_sum": Signal(library.Sum(), inner=Log()),
    "lwm": Signal(library.LowWater()),
}
"""Proposition 1's library, less the early window, which the paper keeps out of this pool."""


def pool(histories: Histories) -> Float[np.ndarray, "entity statistic"]:
    """`BASES`, then three that are not monotone: variance, trend and steps since a breach."""
    x, steps = histories.values[:, :, 0], np.arange(histories.length)
    since_breach = steps[-1] - np.where(x > THRESHOLD, steps, -1).max(axis=1)
    inadmissible = x.var(axis=1), x @ (steps - steps.mean()), since_breach
    return np.column_stack([*(basis(x) for basis in BASES.values()), *inadmissible])


@dataclass(frozen=True)
class Informations:
    """Each of `BASES` on the training split: alone, and beyond the EWMA and the high-water mark."""

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        bases, labels = pool(splits.train).T[: len(BASES)], splits.train.labels
        rng = np.random.default_rng(seed)
        alone = [information(x, labels, (), rng) for x in bases]
        beyond = [information(x, labels, list(bases[:2]), rng) for x in bases]
        return {
            "mi_nats": np.array([each.debiased for each in alone]),
            "incremental_mi_nats": np.array([each.debiased for each in beyond]),
            "raw_incremental_mi_nats": np.array([each.raw for each in beyond]),
        }


@dataclass(frozen=True)
class SubsetSearch:
    """The greedy path through `BASES`, beside the EWMA alone and an oracle on the whole `pool`.

    `chosen` indexes the first subset to reach `share` of the oracle's validation AUC, or the last.
    """

    size: int = 8
    share: float = 0.95

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        designs = [subsets.Design(pool(split), split.labels) for split in splits]
        oracle = subsets.score(designs, range(designs[0].columns.shape[1]))
        path = list(subsets.forward(designs, range(len(BASES)), self.size))
        enough = [each.validation_auc >= self.share * oracle.validation_auc for each in path]
        return {
            "added": np.array(list(BASES))[list(path[-1].columns)],
            "auc": np.array([each.test_auc for each in path]),
            "monotone": np.array([each.monotone for each in path]),
            "chosen": np.flatnonzero([*enough[:-1], True])[:1],
            "oracle": np.array(oracle.test_auc),
            "ewma_logistic": np.array(subsets.score(designs, [0]).test_auc),
        }


@dataclass(frozen=True)
class Transfer:
    """`Predict`, on another source's test split."""

    data: Source

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        return Predict()(model, self.data.load(seed), seed)
