"""E4: shifts that push the test inputs up (sections 5.4 and 6.4)."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.data.shifts import Contamination, Scale, Shift, Spikes, UpperTail
from mono_jax.report.figures import swept
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Report
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from .arms import AGGREGATE, FREE_RECURRENT
from .bench import RNN, Bench
from .layout import Axis, publish, sweeps, table
from .study import POINTWISE, Study, audited, every, guarantee

STATEMENT = (
    "The guarantee survives any shift. Where all inputs are displaced together, the static "
    "aggregate keeps its ranking, and the exposure RNN loses the least of the sequence models."
)
CLEAN = "shift=none"
FLAT = 0.005


class Family(NamedTuple):
    """A shift, its name in table 8, its axis in figure 3, and the severity that changes nothing."""

    shift: Callable[[float], Shift]
    name: str
    axis: Axis
    neutral: float = 1.0


FAMILIES = {
    "scale": Family(Scale, "scale", Axis("scale factor", log=True)),
    "upper_tail": Family(UpperTail, "upper_tail", Axis("upper-tail gain", log=True)),
    "spike": Family(Spikes, "spike", Axis("spike multiplier", log=True)),
    "contamination": Family(Contamination, "mixture", Axis("share of rows tripled"), 0.0),
}


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench = Bench(config)
    yield from bench.trials("C", CLEAN, config.models, measures=audited(POINTWISE))
    for name, family in FAMILIES.items():
        for severity in config.severities[name]:
            measures = audited(POINTWISE, family.shift(severity))
            yield from bench.trials("C", f"{name}={severity:g}", config.models, measures=measures)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E4", trials(config))
    changes = {cell: study.change(cell, CLEAN) for cell in study.planned}
    groups = {"none": CLEAN} | {each.name: f"{name}=" for name, each in FAMILIES.items()}
    for arm in config.models:
        for group, start in (groups | {"all": ""}).items():
            study.audits("8", Cell("C", f"shift={group}", arm), _under(study.of(arm), start))

    def most(name: str, group: str, cells: Sequence[Cell]) -> float:
        moved = np.abs([changes[cell] for cell in _under(cells, f"{name}=")] or [np.nan]).max()
        return study.note("text", Cell("C", f"shift={name}", group), "abs_auc_change_max", moved)

    most("spike", "all", study.planned)
    flatness = {name: most(name, AGGREGATE, study.of(AGGREGATE)) for name in list(FAMILIES)[:2]}
    halved = [study.auc(Cell("C", "contamination=0.5", a)) for a in (AGGREGATE, *FREE_RECURRENT)]
    study.extremes("text", Cell("C", "contamination=0.5", "baselines"), "auc", halved)

    worst = [f"{name}={max(config.severities[name], default=1):g}" for name in flatness]
    spared = {
        f"{arm} at {condition}": changes.get(Cell("C", condition, RNN), np.nan)
        - changes.get(Cell("C", condition, arm), np.nan)
        for condition in worst
        for arm in FREE_RECURRENT
    }
    clauses = [
        *guarantee(study, study.planned),
        every(
            "At the largest scale and upper-tail gain, each free sequence model loses more AUC.",
            spared,
            lambda more: more > 0,
        ),
        every(
            f"Those two families move the aggregate's AUC by at most {FLAT}.",
            flatness,
            lambda moved: moved <= FLAT,
            ".4f",
        ),
    ]
    claim = Claim("C4a", STATEMENT, clauses)
    return publish("robustness to shift", study, config, [claim], _exhibits)


def _under(cells: Sequence[Cell], start: str) -> list[Cell]:
    return [cell for cell in cells if cell.condition.startswith(start)]


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    aucs = select(results, metric="auc")
    clean = select(aucs, condition=CLEAN)
    panels = {
        family.axis: pd.concat([clean.assign(x=family.neutral), swept(aucs, name)])
        for name, family in FAMILIES.items()
    }
    yield sweeps("figure3", "Figure 3. AUC on regime C under four shifts.", panels, rows=2)
    caption = "Violations, summed over severities and seeds. The paper does not give its budget."
    yield table(results, "8", caption, ["model", "metric"], "condition")
