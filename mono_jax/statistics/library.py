"""Each admissible statistic, written once as a recurrence (section 3.4 of the paper).

A step uses only addition, scaling by a non-negative constant, min, max and comparison. Each of
those keeps order, in floating point too, so every statistic is monotone by induction on time.
Whoever supplies the operations runs the step: NumPy through `fold`, JAX through `lax.scan`.
"""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

Value: TypeAlias = Any
"""A number, an array, or anything else with `+`, `-`, `*` and `>`."""

State: TypeAlias = tuple[Value, ...]


class Ops(Protocol):
    """What a step needs beyond arithmetic. `numpy` and `jax.numpy` both qualify."""

    def maximum(self, a: Value, b: Value, /) -> Value: ...
    def minimum(self, a: Value, b: Value, /) -> Value: ...
    def where(self, condition: Value, a: Value, b: Value, /) -> Value: ...


class Statistic(abc.ABC):
    """A recurrence over time. Subclass it as a frozen dataclass and define `step`."""

    def span(self, length: int) -> slice:
        """The steps that are read, out of `length`."""
        return slice(0, length)

    def start(self, ops: Ops, x: Value) -> State:
        """The state after the first step."""
        return (x,)

    @abc.abstractmethod
    def step(self, ops: Ops, state: State, x: Value) -> State:
        """The state after one more step. It must not fall when `state` or `x` rises."""

    def read(self, state: State, steps: int) -> Value:
        """The statistic, given the state after `steps` steps."""
        return state[0]


def fold(statistic: Statistic, series: Sequence[Value] | np.ndarray, ops: Ops = np) -> Value:
    """Runs `statistic` over `series`, whose first axis is time, oldest first."""
    steps = series[statistic.span(len(series))]
    state = statistic.start(ops, steps[0])
    for x in steps[1:]:
        state = statistic.step(ops, state, x)
    return statistic.read(state, len(steps))


@dataclass(frozen=True)
class Ewma(Statistic):
    """eₜ = α·eₜ₋₁ + xₜ, not normalised. Every xₜ has the weight α^(T−t) ≥ 0."""

    decay: Value

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return (self.decay * state[0] + x,)


@dataclass(frozen=True)
class HighWater(Statistic):
    """mₜ = max(mₜ₋₁, xₜ), from the first value. max rises with either argument."""

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return (ops.maximum(state[0], x),)


@dataclass(frozen=True)
class LowWater(Statistic):
    """ℓₜ = min(ℓₜ₋₁, xₜ), from the first value. min rises with either argument."""

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return (ops.minimum(state[0], x),)


@dataclass(frozen=True)
class Last(Statistic):
    """The latest value. It rises with that value and ignores the rest."""

    def span(self, length: int) -> slice:
        return slice(length - 1, length)

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return (x,)


@dataclass(frozen=True)
class Sum(Statistic):
    """Σ φ(xₜ), here with φ(x) = x. A sum of non-decreasing terms is non-decreasing."""

    def term(self, ops: Ops, x: Value) -> Value:
        """φ."""
        return x

    def start(self, ops: Ops, x: Value) -> State:
        return (self.term(ops, x),)

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return (state[0] + self.term(ops, x),)


@dataclass(frozen=True)
class Mean(Sum):
    """The sum, scaled by the positive constant 1/T."""

    def read(self, state: State, steps: int) -> Value:
        return (1.0 / steps) * state[0]


@dataclass(frozen=True)
class BreachCount(Sum):
    """Σ 1[xₜ > τ]. A rise can only turn an indicator on."""

    threshold: Value

    def term(self, ops: Ops, x: Value) -> Value:
        return ops.where(x > self.threshold, 1.0, 0.0)


@dataclass(frozen=True)
class Excess(Sum):
    """Σ (xₜ − τ)⁺. The hinge is non-decreasing."""

    threshold: Value

    def term(self, ops: Ops, x: Value) -> Value:
        return ops.maximum(x - self.threshold, 0.0)


@dataclass(frozen=True)
class SaturatingSum(Sum):
    """Σ min(xₜ, c). A capped value is non-decreasing."""

    cap: Value

    def term(self, ops: Ops, x: Value) -> Value:
        return ops.minimum(x, self.cap)


@dataclass(frozen=True)
class LongestRun(Statistic):
    """The most consecutive steps above τ. A rise adds breaches, which shortens no run."""

    threshold: Value

    def start(self, ops: Ops, x: Value) -> State:
        current = ops.where(x > self.threshold, 1.0, 0.0)
        return current, current

    def step(self, ops: Ops, state: State, x: Value) -> State:
        longest, current = state
        current = ops.where(x > self.threshold, current + 1.0, 0.0)
        return ops.maximum(longest, current), current


@dataclass(frozen=True)
class _Window(Statistic):
    """A statistic of some of the steps: monotone in those, and constant in the others."""

    statistic: Statistic
    steps: int

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise ValueError(f"a window needs at least one step, not {self.steps}")

    @abc.abstractmethod
    def window(self, length: int) -> range:
        """The steps that the inner statistic is shown."""

    def span(self, length: int) -> slice:
        window = self.window(length)
        read = window[self.statistic.span(len(window))]
        return slice(read.start, read.stop)

    def start(self, ops: Ops, x: Value) -> State:
        return self.statistic.start(ops, x)

    def step(self, ops: Ops, state: State, x: Value) -> State:
        return self.statistic.step(ops, state, x)

    def read(self, state: State, steps: int) -> Value:
        return self.statistic.read(state, steps)


@dataclass(frozen=True)
class Trailing(_Window):
    """`statistic` of the latest `steps` steps."""

    def window(self, length: int) -> range:
        return range(length)[-self.steps :]


@dataclass(frozen=True)
class Early(_Window):
    """`statistic` of the first `steps` steps."""

    def window(self, length: int) -> range:
        return range(length)[: self.steps]
