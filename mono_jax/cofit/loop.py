"""Two-block coordinate descent on one objective, J = loss(L + C) + penalty.

A curved tier fitted once to the residual of a linear tier finds little, because the linear tier
has already bent itself to absorb the curvature. Each round here refits the linear tier L with C
held fixed (block A), then the curved tier C with L held fixed (block B).

A minimises J over a set that holds the present state, so J cannot rise, and a rise is an error.
B selects its terms on held-out rows and so minimises nothing: its candidate is kept only if J
falls. The fit has converged when a whole round leaves every bit of the state as it was.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from mono_jax.errors import InputError

State = TypeVar("State")


class ObjectiveError(RuntimeError):
    """The objective rose beyond its slack or is not finite. Either is a fault in a tier."""


class ConvergenceError(RuntimeError):
    """The state was still changing after the last round allowed."""


@dataclass(frozen=True)
class Settings:
    """How the loop stops. The slack and the tolerances are fractions of |J| + 1.

    Attributes:
        max_rounds: Rounds allowed after the one-shot fit, the final replay included.
        monotone_slack: The rise in J that rounding may cause.
        linear_tolerance: None for an exact solver, whose result is always kept. An iterative
            solver moves a little on every call, so its result is kept only if J falls by more
            than this.
        curved_tolerance: The curved candidate is kept only if J falls by more than this.
    """

    max_rounds: int = 256
    monotone_slack: float = 1e-6
    linear_tolerance: float | None = None
    curved_tolerance: float = 0.0

    def __post_init__(self) -> None:
        if self.max_rounds < 1:
            raise InputError(f"max_rounds must be at least 1, not {self.max_rounds}")
        for name in ("monotone_slack", "linear_tolerance", "curved_tolerance"):
            value = getattr(self, name)
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"{name} must be finite and not negative, not {value}")


DEFAULTS = Settings()


@dataclass(frozen=True)
class Measures:
    """What a state costs. Only the first two enter the objective.

    Attributes:
        loss: The data term: a sum of squared errors, or a deviance.
        penalty: The explicit penalty, such as the linear tier's ridge.
        charge: The sum of the gate's charges over the accepted curved terms.
        explained: 1 − loss / the loss of a constant.
        accepted: The number of curved terms.
    """

    loss: float
    penalty: float
    charge: float
    explained: float
    accepted: int

    @property
    def objective(self) -> float:
        return self.loss + self.penalty


@dataclass(frozen=True)
class Round(Measures):
    """The measures at the end of a round, and what each block did. Round 0 is the one-shot fit."""

    index: int
    linear_improved: bool
    curved_committed: bool


class Tiers(Protocol[State]):
    """Two tiers and their objective. Each method is deterministic and leaves its argument alone.

    A state is made of arrays, scalars, dataclasses, tuples, lists and mappings.
    """

    def refit_linear(self, state: State, /) -> State:
        """Block A: the best linear tier for this curved tier."""

    def refit_curved(self, state: State, /) -> State:
        """Block B: a candidate curved tier for this linear tier."""

    def measure(self, state: State, /) -> Measures: ...


@dataclass(frozen=True)
class Cofit(Generic[State]):
    """A converged fit, the one-shot fit that it started from, and every round between them."""

    state: State
    one_shot: State
    rounds: tuple[Round, ...]


def cofit(tiers: Tiers[State], start: State, settings: Settings = DEFAULTS) -> Cofit[State]:
    """Alternates `tiers` from `start`, a fitted linear tier with no curved terms.

    Raises:
        ObjectiveError: If J rises beyond the slack, or is not finite.
        ConvergenceError: If no round within `max_rounds` is a bit-identical replay.
    """
    one_shot = tiers.refit_curved(start)
    now = _Point(one_shot, _finite(tiers.measure(one_shot), "the one-shot fit"))
    rounds = [_record(now, 0, linear_improved=False, curved_committed=True)]
    for index in range(1, settings.max_rounds + 1):
        before = now
        linear = _linear_block(tiers, before, settings, index)
        now = _curved_block(tiers, linear, settings)
        rounds.append(_record(now, index, _gain(before, linear) > 0, now is not linear))
        if identical(before.state, now.state):
            return Cofit(now.state, one_shot, tuple(rounds))
    raise ConvergenceError(
        f"the co-fit was still changing after {settings.max_rounds} rounds; the last took the "
        f"objective from {rounds[-2].objective:.9g} to {rounds[-1].objective:.9g}"
    )


def identical(a: Any, b: Any) -> bool:
    """Whether two states have the same bits: a NaN equals itself, and 0.0 differs from −0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if dataclasses.is_dataclass(a):
        names = [field.name for field in dataclasses.fields(a)]
        return all(identical(getattr(a, name), getattr(b, name)) for name in names)
    if isinstance(a, Mapping):
        return identical(list(a.items()), list(b.items()))
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(identical, a, b))
    if isinstance(a, float) or hasattr(a, "__array__"):
        a, b = np.asarray(a), np.asarray(b)
        return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()
    return bool(a == b)


@dataclass(frozen=True)
class _Point(Generic[State]):
    state: State
    measures: Measures


def _linear_block(
    tiers: Tiers[State], now: _Point[State], settings: Settings, index: int
) -> _Point[State]:
    candidate = _visit(tiers, now, tiers.refit_linear(now.state))
    _finite(candidate.measures, f"the linear block of round {index}")
    gain = _gain(now, candidate)
    if gain < -settings.monotone_slack:
        raise ObjectiveError(
            f"the linear block of round {index} raised the objective from "
            f"{now.measures.objective:.9g} to {candidate.measures.objective:.9g}"
        )
    tolerance = settings.linear_tolerance
    return candidate if tolerance is None or gain > tolerance else now


def _curved_block(tiers: Tiers[State], now: _Point[State], settings: Settings) -> _Point[State]:
    candidate = _visit(tiers, now, tiers.refit_curved(now.state))
    return candidate if settings.curved_tolerance < _gain(now, candidate) < math.inf else now


def _visit(tiers: Tiers[State], now: _Point[State], state: State) -> _Point[State]:
    return now if state is now.state else _Point(state, tiers.measure(state))


def _gain(before: _Point[State], after: _Point[State]) -> float:
    objective = before.measures.objective
    return float((objective - after.measures.objective) / (abs(objective) + 1))


def _finite(measures: Measures, source: str) -> Measures:
    if not math.isfinite(measures.objective):
        raise ObjectiveError(f"{source} gave the objective {measures.objective}")
    return measures


def _record(
    point: _Point[State], index: int, linear_improved: bool, curved_committed: bool
) -> Round:
    return Round(
        **dataclasses.asdict(point.measures),
        index=index,
        linear_improved=linear_improved,
        curved_committed=curved_committed,
    )
