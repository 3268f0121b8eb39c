"""E2: temporal state is necessary (sections 5.4 and 6.2)."""

from collections.abc import Iterator

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.audit.perturbations import PROBES
from mono_jax.data.regimes import with_decay
from mono_jax.evaluation.verdicts import LEAN_BELOW
from mono_jax.report.figures import swept
from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Report
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from .arms import AGGREGATE, TANH_AGGREGATE
from .bench import RNN, Bench
from .layout import Axis, publish, sweeps, table
from .study import Study, audited, every, guarantee

STATEMENT = (
    "A monotone head over static aggregates cannot stand in for a decaying state. The gap is the "
    "exposure RNN's AUC less the aggregate's, and its peak is its largest mean over the sweep."
)
HEADS = (AGGREGATE, TANH_AGGREGATE)
CONTROL = Cell("C", "", RNN)


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench, arms, measures = Bench(config), (RNN, *HEADS), audited(("coordinatewise", *PROBES))
    for decay in config.decays:
        data = bench.data("A", regime=with_decay(decay, bench.length))
        yield from bench.trials("A", f"decay={decay:g}", arms, data=data, measures=measures)
    yield from bench.trials("C", "", arms, measures=measures)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E2", trials(config))
    for cell in study.planned:
        study.metric("text" if cell.arm == TANH_AGGREGATE else "5", cell)
    for cell in study.of(RNN):
        study.delta("5", cell, AGGREGATE)
        study.delta("text", cell, TANH_AGGREGATE)
        study.delta("text", cell._replace(arm=TANH_AGGREGATE), AGGREGATE)
    study.audits("text", Cell("all", "", "all"), study.planned)
    return publish("temporal state is necessary", study, config, [_c2(study, config)], _exhibits)


def _c2(study: Study, config: ConfigDict) -> Claim:
    sweep = [Cell("A", f"decay={decay:g}", RNN) for decay in sorted(config.decays)]
    peak = max(sweep, key=lambda cell: study.gap(cell, AGGREGATE), default=Cell("A", "", RNN))
    height = study.gap(peak, AGGREGATE) or float("nan")
    elsewhere = (*sweep[:1], *sweep[-1:], CONTROL)
    clauses = [
        every(
            f"At the peak, the gap's 95% interval lies above {LEAN_BELOW} under either head.",
            {f"{arm} at {peak.condition}": study.bounds("text", peak, arm).low for arm in HEADS},
            lambda low: low > LEAN_BELOW,
        ),
        every(
            "At both ends of the sweep, and on regime C, the gap is below 50% of its peak.",
            {c.condition or c.regime: study.gap(c, AGGREGATE) / height for c in elsewhere},
            lambda share: share < 0.5,
            ".0%",
        ),
        *guarantee(study, study.planned),
    ]
    return Claim("C2", STATEMENT, clauses)


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    # The contrast at the peak repeats a row of table 5.
    sweep = swept(results.drop_duplicates(["condition", "model", "metric"]), "decay")
    panels = {
        Axis("generating decay"): select(sweep, metric="auc"),
        Axis("generating decay", "AUC of the exposure RNN − rival"): select(
            sweep, model=[f"{RNN}-{arm}" for arm in HEADS]
        ),
    }
    figure = sweeps("figure2", "Figure 2. The decay sweep. Dash-dot is regime C's gap.", panels)
    control = select(results, regime="C", model=f"{RNN}-{AGGREGATE}")
    if figure and not control.empty:
        figure.figure.axes[-1].axhline(control["mean"].item(), color="0.5", ls="-.", lw=1)
    yield figure
    caption = "Test AUC and the paired gap, mean ± standard deviation."
    yield table(results, "5", caption, ["regime", "condition"], "model")
