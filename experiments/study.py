"""What the reports of the paper's experiments share: figures that may be missing, and clauses.

A narrowed run lacks some cells. A figure that needs one is NaN: it makes no row, and a clause that
rests on it can be refuted by its other figures, but not upheld.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from mono_jax.audit.findings import Finding
from mono_jax.audit.perturbations import PERTURBATIONS
from mono_jax.data.shifts import Shift
from mono_jax.evaluation.bootstrap import Interval
from mono_jax.report.ledger import Ledger, Scores, paired
from mono_jax.report.page import Clause
from mono_jax.runs.measures import Audit, Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Measure, Trial

from .arms import FREE, PENALISED

NOT_RUN = "This run lacks the trials."
MARGIN = 0.01
"""The paper's margin of non-inferiority, in AUC."""

POINTWISE = ("random", "coordinatewise")
GRADIENT_FREE = tuple(PERTURBATIONS)
_LISTED = 8


class Study(Ledger):
    """A ledger that also knows the cells that the experiment planned, before any narrowing."""

    def __init__(self, run: Run, experiment: str, planned: Iterable[Trial]) -> None:
        super().__init__(run, experiment)
        self.planned = list(dict.fromkeys(trial.cell for trial in planned))

    def of(self, *arms: str) -> list[Cell]:
        """The planned cells of these arms."""
        return [cell for cell in self.planned if cell.arm in arms]

    def note(self, table: str, cell: Cell, metric: str, value: float) -> float:
        """Adds one figure, unless it is missing, and returns it."""
        self.add(table, cell, metric, [] if np.isnan(value) else [value])
        return value

    def extremes(self, table: str, cell: Cell, metric: str, values: Collection[float]) -> None:
        """Adds `<metric>_min` and `<metric>_max`."""
        for name, pick in (("min", np.min), ("max", np.max)):
            self.note(table, cell, f"{metric}_{name}", pick(list(values) or [np.nan]))

    def auc(self, cell: Cell) -> float:
        """The mean over replicates."""
        return mean(self.scores(cell).values())

    def gap(self, cell: Cell, arm: str) -> float:
        """The mean lead in AUC of `cell` over another arm."""
        return mean(paired(self.scores(cell), self.scores(cell._replace(arm=arm))))

    def bounds(self, table: str, cell: Cell, arm: str) -> Interval:
        """Adds the contrast with another arm, and returns its interval."""
        contrast = self.contrast(table, cell, arm)
        return contrast.interval if contrast else Interval(np.nan, np.nan)

    def change(self, cell: Cell, clean: str) -> float:
        """Adds the AUC, and how it differs from the same arm's under the condition `clean`."""
        changes = paired(self.scores(cell), self.scores(cell._replace(condition=clean)))
        self.metric("text", cell)
        self.add("text", cell, "auc_change", changes)
        return mean(changes)

    def findings(self, cells: Iterable[Cell]) -> list[Finding]:
        """Every audit's findings in these cells."""
        return [
            finding
            for cell in cells
            for trial in self.cells.get(cell, ())
            for finding in trial.findings
        ]

    def violations(self, cells: Sequence[Cell]) -> float:
        """How many were found. Finding none counts only if every cell was run."""
        found = sum(each.violations for each in self.findings(cells))
        return found if found or (cells and all(c in self.cells for c in cells)) else np.nan


def audited(operators: tuple[str, ...], shift: Shift | None = None) -> dict[str, Measure]:
    """The usual measures, with only some of the operators."""
    return {"predictions": Predict(shift), "audit": Audit(shift, operators=operators, raw=True)}


def mean(values: Iterable[float]) -> float:
    """NaN if there are none, or if one is."""
    return float(np.mean(list(values) or [np.nan]))


def minus(first: Scores, second: Scores) -> Scores:
    """The difference for each replicate that both have."""
    return {each: first[each] - second[each] for each in first if each in second}


def judged(rule: str, evidence: str, holds: bool, complete: bool) -> Clause:
    """Part of the evidence can refute a clause, but only all of it can uphold one."""
    return Clause(rule, evidence or NOT_RUN, None if holds and not complete else holds)


def every(
    rule: str, figures: Mapping[str, float], holds: Callable[[float], bool], form: str = "+.4f"
) -> Clause:
    """A clause that `holds` of every figure. Its evidence lists them, or else their extremes."""
    known = {name: value for name, value in figures.items() if not np.isnan(value)}
    if not known:
        return Clause(rule, NOT_RUN, None)
    passed = sum(bool(holds(value)) for value in known.values())
    ranked = sorted(known, key=known.__getitem__)
    shown = known if len(known) <= _LISTED else (ranked[0], ranked[-1])
    evidence = [f"{name}: {known[name]:{form}}" for name in shown]
    text = ", ".join(evidence)
    if len(known) > _LISTED:
        text = f"{passed} of {len(known)} hold, from {' to '.join(evidence)}"
    return judged(rule, f"{text}.", passed == len(known), complete=len(known) == len(figures))


def guarantee(study: Study, cells: Sequence[Cell]) -> list[Clause]:
    """The monotone models of these cells never violate, and the others, if there are any, do."""
    arms = dict.fromkeys(cell.arm for cell in cells)
    found = {arm: study.violations([cell for cell in cells if cell.arm == arm]) for arm in arms}
    free = {arm: found.pop(arm) for arm in arms if arm in (*FREE, *PENALISED)}
    clauses = [every("No monotone model has a violation.", found, lambda n: n == 0, ",.0f")]
    if free:
        clauses.append(every("Every other model has some.", free, lambda n: n > 0, ",.0f"))
    return clauses
