"""E1: monotone by construction (sections 5.4 and 6.1)."""

import itertools
from collections.abc import Iterator

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.audit.findings import from_arrays
from mono_jax.audit.perturbations import PROBES
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Clause, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.dropout import AuditMasks
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from .arms import DROPOUT, FREE, PENALISED
from .bench import Bench
from .layout import publish, table
from .study import Study, every, guarantee

STATEMENT = (
    "The architecture is monotone by construction, under every dropout mask too, and neither an "
    "unconstrained nor a penalised network is."
)
FAMILIES = {name: (name,) for name in ("random", "adversarial", "coordinatewise")} | {
    "probes": tuple(PROBES)
}


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench = Bench(config)
    for regime in "BD":
        for trial in bench.trials(regime, "", config.models):
            masks = {"masks": AuditMasks(config.masks)} if trial.cell.arm == DROPOUT else {}
            yield trial._replace(measures={**trial.measures, **masks})


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E1", trials(config))
    for cell in study.cells:
        _rates(study, "4", cell, FAMILIES)
        _rates(study, "text", cell, {name: (name,) for name in PROBES})
    for arm in config.models:
        study.audits("text", Cell("B+D", "", arm), study.of(arm))
    for group, arms in (("unconstrained", FREE), ("pgl", PENALISED)):
        totals = [study.violations(study.of(arm)) for arm in arms]
        study.extremes("text", Cell("B+D", "", group), "violations", totals)
    claim = Claim("C1", STATEMENT, [*guarantee(study, study.planned), _masks(study)])
    return publish("monotone by construction", study, config, [claim], _exhibits)


def _rates(study: Study, number: str, cell: Cell, families: dict[str, tuple[str, ...]]) -> None:
    findings = study.findings([cell])
    for family, operators in families.items():
        found = [each for each in findings if each.operator in operators]
        rate = sum(each.violations for each in found) / sum(each.pairs for each in found)
        study.note(number, cell._replace(condition=f"operator={family}"), "violation_rate", rate)


def _masks(study: Study) -> Clause:
    counts = {}
    masks = {
        regime: [
            finding
            for trial in study.cells.get(Cell(regime, "", DROPOUT), ())
            for finding in from_arrays(trial.record("masks"))
        ]
        for regime in "BD"
    }
    for regime, found in masks.items():
        label = f"{len(found)} masks on {regime}"
        counts[label] = sum(each.violations for each in found) if found else float("nan")
    if found := list(itertools.chain(*masks.values())):
        cell = Cell("B+D", "", DROPOUT)
        study.note("text", cell, "dropout_masks", len(found))
        study.note("text", cell, "mask_violations", sum(each.violations for each in found))
        study.note("text", cell, "mask_worst_drop", max(each.worst_drop for each in found))
    return every("No pinned dropout mask has a violation.", counts, lambda n: n == 0, ",.0f")


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    rates = select(results, metric="violation_rate")
    rates = rates.assign(condition=rates["condition"].str.removeprefix("operator="))
    caption = "The share of ordered pairs on which the score falls, pooled over seeds."
    yield table(rates, "4", caption, "model", ["regime", "condition"], digits=3)
    probes = select(rates, table="text", model=[*FREE, *PENALISED])
    caption = "The same by probe: one step, a block, the peak, a low step, and a jump."
    yield pivot(probes, caption, "model", ["regime", "condition"], digits=3)
