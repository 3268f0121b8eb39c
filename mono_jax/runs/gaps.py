"""The audit of a model together with the way in which its gaps are filled (section 6.5)."""

from dataclasses import dataclass

import numpy as np

from mono_jax.audit import battery, findings
from mono_jax.audit.cells import Cells
from mono_jax.audit.perturbations import PERTURBATIONS
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.missingness import IMPUTATIONS
from mono_jax.data.shifts import Shift
from mono_jax.data.suspension import close_gaps
from mono_jax.models.base import Fitted
from mono_jax.runs.specs import Record

FILLS = IMPUTATIONS | {"suspended": close_gaps}


@dataclass(frozen=True)
class AuditFilled:
    """Makes gaps, raises observed values, and only then fills, so that the fill is audited too."""

    gaps: Shift
    fill: str
    operators: tuple[str, ...]

    def __call__(self, model: Fitted, splits: Splits, seed: int) -> Record:
        def logits(rows: Histories) -> np.ndarray:
            return model.logits(rows.replace(values=FILLS[self.fill](rows.values)))  # type: ignore[operator]

        rng = np.random.default_rng(seed)
        cells = Cells.of(self.gaps(splits.test[: battery.BASES], rng), raw=True)
        return findings.to_arrays(
            battery.check(name, logits, cells, PERTURBATIONS[name](cells, rng))
            for name in self.operators
        )
