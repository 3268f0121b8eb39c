"""What an audit found."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-6


class Finding(NamedTuple):
    """One operator's result.

    Attributes:
        pairs: The ordered pairs that were tried.
        violations: Those on which the score fell.
        worst_drop: The largest such fall, in log-odds.
        witness: The pair with that fall, lower risk first, or None. Each is a row of cells (see
            `Cells`), or for the tree check a row of the ensemble's input columns.
    """

    operator: str
    pairs: int
    violations: int
    worst_drop: float = 0.0
    witness: np.ndarray | None = None


def violated(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """f(x′) < f(x) − ε·max(|f(x)|, 1), as in appendix F. A NaN proves nothing, so it fails too."""
    return ~(after >= before - TOLERANCE * np.maximum(np.abs(before), 1))


def to_arrays(findings: Iterable[Finding]) -> dict[str, np.ndarray]:
    """Findings in the form that the store keeps."""
    findings = list(findings)
    arrays = {
        field: np.array([getattr(each, field) for each in findings])
        for field in Finding._fields[:-1]
    }
    witnesses = {each.operator: each.witness for each in findings if each.witness is not None}
    return arrays | {f"witness_{operator}": pair for operator, pair in witnesses.items()}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Finding]:
    """The inverse of `to_arrays`."""
    rows = zip(*(arrays[field].tolist() for field in Finding._fields[:-1]), strict=True)
    return [Finding(*row)._replace(witness=arrays.get(f"witness_{row[0]}")) for row in rows]
