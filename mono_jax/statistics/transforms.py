"""Fixed non-decreasing maps of one value (section 3.2), for NumPy and JAX arrays alike."""

from dataclasses import dataclass
from typing import Protocol

from mono_jax.statistics.library import Value


class Transform(Protocol):
    """An elementwise non-decreasing function."""

    def __call__(self, x: Value, /) -> Value: ...


@dataclass(frozen=True)
class Identity:
    """g(x) = x."""

    def __call__(self, x: Value) -> Value:
        return x


@dataclass(frozen=True)
class Log:
    """g(x) = log(1 + x), continued below zero by its tangent, x."""

    def __call__(self, x: Value) -> Value:
        xp = x.__array_namespace__()
        return xp.where(x < 0, x, xp.log1p(xp.maximum(x, 0.0)))


@dataclass(frozen=True)
class Hinge:
    """g(x) = (x − τ)⁺."""

    threshold: float = 1.0

    def __call__(self, x: Value) -> Value:
        return x.__array_namespace__().maximum(x - self.threshold, 0.0)


@dataclass(frozen=True)
class Power:
    """g(x) = xᵖ, continued below zero as an odd function so that it never falls."""

    exponent: float = 2.0

    def __post_init__(self) -> None:
        if self.exponent < 1:
            raise ValueError(f"the exponent must be at least 1, not {self.exponent}")

    def __call__(self, x: Value) -> Value:
        return x.__array_namespace__().sign(x) * abs(x) ** self.exponent


@dataclass(frozen=True)
class Cap:
    """g(x) = min(x, c)."""

    cap: float

    def __call__(self, x: Value) -> Value:
        return x.__array_namespace__().minimum(x, self.cap)
