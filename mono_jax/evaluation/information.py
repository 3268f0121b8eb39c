"""What a statistic tells of the label, alone and beyond others, in nats (appendix D)."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Int
from scipy import special

from mono_jax.evaluation.metrics import Column

Codes: TypeAlias = Int[np.ndarray, " row"]

BINS, PERMUTATIONS = 10, 20


class Information(NamedTuple):
    """The histogram's estimate, and the same less what it finds where there is nothing to find."""

    raw: float
    debiased: float


def information(
    x: Column, labels: Column, given: Sequence[Column], rng: np.random.Generator
) -> Information:
    """I(x; label | given), over ten quantile bins of each variable.

    A histogram finds information in noise, the more the smaller its strata. Shuffling x within
    each stratum leaves only that, so the mean over shuffles is subtracted. What the bins of
    `given` are too coarse to hold still leaks through.
    """
    strata = np.zeros(len(x), int)
    for column in given:
        strata = BINS * strata + quantile_bins(column)
    order = np.argsort(strata, kind="stable")
    bins, outcome, strata = quantile_bins(x)[order], labels[order].astype(int), strata[order]
    shuffles = (np.argsort(strata + rng.random(len(x))) for _ in range(PERMUTATIONS))
    null = np.mean([_plug_in(bins[shuffle], outcome, strata) for shuffle in shuffles])
    raw = _plug_in(bins, outcome, strata)
    return Information(raw, raw - float(null))


def quantile_bins(x: Column) -> Codes:
    """Bins of about equal counts. Equal values share one."""
    return np.searchsorted(np.quantile(x, np.arange(1, BINS) / BINS), x)


def _plug_in(bins: Codes, outcome: Codes, strata: Codes) -> float:
    """H(label | stratum) − H(label | stratum, bin)."""

    def entropy(cells: Codes) -> float:
        return special.entr(np.bincount(cells) / len(cells)).sum()

    def left(cells: Codes) -> float:
        return entropy(2 * cells + outcome) - entropy(cells)

    return float(left(strata) - left(BINS * strata + bins))
