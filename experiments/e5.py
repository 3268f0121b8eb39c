"""E5: missing values (sections 5.4 and 6.5), and the mask-aware decay that section 7 proposes."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.data.missingness import IMPUTATIONS, Imputed, Outage, Scattered
from mono_jax.data.suspension import Suspended
from mono_jax.errors import InputError
from mono_jax.evaluation import bootstrap
from mono_jax.report.ledger import Scores, paired, select
from mono_jax.report.page import Block, Claim, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.gaps import AuditFilled
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Measure, Trial

from .arms import AGGREGATE, FREE_RECURRENT
from .bench import RNN, Bench
from .layout import Axis, publish, sweeps, table
from .study import POINTWISE, Study, audited, every, guarantee, mean, minus

MARGIN, LONG = 0.005, 6
STATEMENT = (
    "The guarantee survives imputation, and gaps cost the exposure RNN no more than they cost its "
    "rivals. ΔΔAUC is its loss of AUC less a rival's, and passes when the upper end of its 95% "
    f"interval is at most {MARGIN}. The paper exempts long zero-filled blocks."
)
CLEAN = "mechanism=none"
MASK_AWARE = "mask_aware_rnn"
RIVALS = {"unconstrained": FREE_RECURRENT, AGGREGATE: (AGGREGATE,)}


class Mechanism(NamedTuple):
    level: str
    gaps: type[Scattered | Outage]
    axis: str


MECHANISMS = {
    "mcar": Mechanism("rate", Scattered, "share missing"),
    "block": Mechanism("length", Outage, "steps missing"),
}


class Setting(NamedTuple):
    mechanism: str
    level: float
    imputation: str

    def cell(self, arm: str) -> Cell:
        level = f"{MECHANISMS[self.mechanism].level}={self.level:g}"
        return Cell("C", f"mechanism={self.mechanism};{level};imputation={self.imputation}", arm)


class Excess(NamedTuple):
    """ΔΔAUC: its mean, and the upper end of its interval."""

    mean: float
    high: float


def trials(config: ConfigDict) -> Iterator[Trial]:
    """The mask-aware arm is the same fit, and needs no imputation: it repeats beside each one."""
    if config.draws < 1:
        raise InputError(f"config.draws must be at least 1, not {config.draws}")
    bench = Bench(config)
    arms = [(arm, arm) for arm in config.models] + [(MASK_AWARE, RNN)]

    def run(cell: Cell, model: str, measures: dict[str, Measure]) -> Iterator[Trial]:
        return (t._replace(cell=cell) for t in bench.trials("C", "", [model], measures=measures))

    for arm, model in arms:
        yield from run(Cell("C", CLEAN, arm), model, audited(POINTWISE))
    for setting, (arm, model) in itertools.product(_settings(config), arms):
        gaps, aware = MECHANISMS[setting.mechanism].gaps(setting.level), arm == MASK_AWARE
        shift = Suspended(gaps) if aware else Imputed(gaps, setting.imputation)
        audit = AuditFilled(gaps, "suspended" if aware else setting.imputation, POINTWISE)
        for draw in range(config.draws):
            once: dict[str, Measure] = {} if draw else {"audit": audit}
            yield from run(setting.cell(arm), model, {"predictions": Predict(shift, draw)} | once)


def report(run: Run, config: ConfigDict) -> Report:
    study, settings = Study(run, "E5", trials(config)), _settings(config)
    for cell in study.planned:
        study.change(cell, CLEAN)
    for setting in settings:
        for arm, other in ((RNN, AGGREGATE), ("lstm", RNN), (MASK_AWARE, RNN)):
            study.delta("text", setting.cell(arm), other)
    for arm in (*config.models, MASK_AWARE):
        cells = [setting.cell(arm) for setting in settings]
        study.audits("25", Cell("C", "mechanism=all", arm), cells)
    filled = [s for s in settings if (s.mechanism, s.imputation) == ("mcar", "forward_fill")]
    pooled = Cell("C", "mechanism=mcar;rate=all;imputation=forward_fill", f"{RNN}-{AGGREGATE}")
    study.note("text", pooled, "delta_auc", mean(study.gap(s.cell(RNN), AGGREGATE) for s in filled))

    rivals = (*FREE_RECURRENT, AGGREGATE)
    excess = {pair: _excess(study, *pair) for pair in itertools.product(settings, rivals)}
    _table_9(study, excess)
    tested = {
        f"{arm}, {setting.mechanism} {setting.level:g}, {setting.imputation}": each.high
        for (setting, arm), each in excess.items()
        if (arm, setting.mechanism, setting.imputation) != (AGGREGATE, "block", "zero")
        or setting.level < LONG
    }
    rule = f"Every ΔΔAUC passes, but zero-filled blocks of {LONG} or more against the aggregate."
    clauses = [*guarantee(study, study.planned), every(rule, tested, lambda high: high <= MARGIN)]
    claim = Claim("C4b", STATEMENT, clauses)
    return publish("robustness to missing values", study, config, [claim], _exhibits)


def _settings(config: ConfigDict) -> list[Setting]:
    return [
        Setting(mechanism, level, imputation)
        for mechanism, levels in (("mcar", config.rates), ("block", config.lengths))
        for imputation in config.imputations
        for level in levels
    ]


def _excess(study: Study, setting: Setting, rival: str) -> Excess:
    def losses(measure: str) -> list[Scores]:
        scores = getattr(study, measure)
        return [minus(scores(Cell("C", CLEAN, a)), scores(setting.cell(a))) for a in (RNN, rival)]

    if not len(deltas := paired(*losses("scores"))):
        return Excess(np.nan, np.nan)
    interval = bootstrap.interval(paired(*losses("resampled")))
    study.add("text", setting.cell(f"{RNN}-{rival}"), "delta_degradation", deltas, interval)
    return Excess(deltas.mean(), interval.high)


def _table_9(study: Study, excess: dict[tuple[Setting, str], Excess]) -> None:
    for mechanism, imputation, group in itertools.product(MECHANISMS, IMPUTATIONS, RIVALS):
        found = [
            each
            for (setting, arm), each in excess.items()
            if (setting.mechanism, setting.imputation) == (mechanism, imputation)
            and arm in RIVALS[group]
            and not np.isnan(each.mean)
        ]
        if found:
            cell = Cell("C", f"mechanism={mechanism};imputation={imputation}", f"{RNN}-{group}")
            study.note("9", cell, "worst_delta_degradation", max(each.mean for each in found))
            study.note("9", cell, "worst_delta_degradation_ci_high", max(e.high for e in found))
            study.note("9", cell, "contrasts_passed", sum(each.high <= MARGIN for each in found))
            study.note("9", cell, "contrasts", len(found))


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    parts = r"mechanism=(?P<mechanism>\w+);\w+=(?P<x>[-.e\d]+);imputation=(?P<imputation>\w+)"
    grid = results.join(results["condition"].str.extract(parts).astype({"x": float}))
    clean = select(results, condition=CLEAN, metric="auc").assign(x=0.0)
    panels = {
        Axis(f"{mechanism.axis}, {imputation}"): pd.concat([clean, rows])
        for name, mechanism in MECHANISMS.items()
        for imputation in IMPUTATIONS
        if len(rows := select(grid, metric="auc", mechanism=name, imputation=imputation))
    }
    caption = "Figure 4. AUC on regime C with scattered gaps, and with one block missing."
    yield sweeps("figure4", caption, panels, rows=2)
    caption = "ΔΔAUC at its worst over the levels and rivals of each group."
    yield table(results, "9", caption, ["model", "condition"], "metric")
    caption = "Mask-aware decay: its AUC less that of the same fit under each imputation."
    aware = select(grid, model=f"{MASK_AWARE}-{RNN}")
    yield pivot(aware, caption, ["mechanism", "x"], "imputation")
    caption = "Table 25, E5's part. Violations over the grid. The paper does not give its budget."
    yield pivot(select(results, table="25"), caption, "model", "metric", name="table25_e5")
