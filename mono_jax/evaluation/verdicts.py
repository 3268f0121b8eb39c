"""The paper's joint rule for calling a difference in AUC a win, a lean or a tie (section 5.3)."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from mono_jax.evaluation.bootstrap import Interval

LEAN_BELOW = 0.002


class Contrast(NamedTuple):
    """One model's AUC minus another's, on the same rows."""

    deltas: Float[np.ndarray, " replicate"]
    interval: Interval

    @property
    def mean(self) -> float:
        return float(self.deltas.mean())


class Verdict(enum.StrEnum):
    WIN = "win"
    LEAN = "lean"
    TIE = "tie"
    LEAN_BEHIND = "lean behind"
    LOSS = "loss"


def judge(contrasts: Sequence[Contrast]) -> list[Verdict]:
    """One model's verdict against each of its comparators.

    It is ahead of one when the interval excludes zero, every replicate agrees, and the mean has
    the same sign against all the comparators. Ahead by less than 0.002 is a lean. Behind is the
    mirror image, and anything else is a tie.
    """
    agreed = len({np.sign(contrast.mean) for contrast in contrasts}) == 1
    return [_alone(contrast) if agreed else Verdict.TIE for contrast in contrasts]


def _alone(contrast: Contrast) -> Verdict:
    slight = abs(contrast.mean) < LEAN_BELOW
    if contrast.interval.low > 0 and np.all(contrast.deltas > 0):
        return Verdict.LEAN if slight else Verdict.WIN
    if contrast.interval.high < 0 and np.all(contrast.deltas < 0):
        return Verdict.LEAN_BEHIND if slight else Verdict.LOSS
    return Verdict.TIE
