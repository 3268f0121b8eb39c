"""The errors that the command line shows without a traceback."""

from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Bad data or a bad setting. The message is one line that names the cause."""


class RunError(RuntimeError):
    """A run could not finish. The message says what was kept, and what to do."""


def require_known(kind: str, names: Iterable[object], known: Collection[object]) -> None:
    """Raises an `InputError` that lists the choices if any of `names` is not `known`."""
    for name in names:
        if name not in known:
            raise InputError(f"unknown {kind} {name!r}; choose from {', '.join(map(str, known))}")


def require_positive(spec: object, *fields: str) -> None:
    """Raises an `InputError` if any of these fields is zero, negative or NaN."""
    for field in fields:
        if not (value := getattr(spec, field)) > 0:
            raise InputError(f"{field} must be positive, not {value}")
