"""E14: the co-fitted scorer against the ceiling, and against the paper's pick for each regime."""

import itertools
from collections.abc import Iterator
from typing import Any

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.data import regimes
from mono_jax.data.shifts import Scale, Shift
from mono_jax.data.synthetic import Synthetic
from mono_jax.models.bayes import Bayes
from mono_jax.models.scorer import FittedScorer, Scorer
from mono_jax.report import figures
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Claim, Clause, Entry, Figure, Heading, Report, Table
from mono_jax.report.shapes import plot_shapes
from mono_jax.report.tables import pivot
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Trial

from .arms import REPAIRS
from .bench import CEILING, RNN, Bench, describe
from .study import NOT_RUN

SCORER, PICK = "scorer", "paper_pick"
SHORTFALL = f"{SCORER}-{CEILING}"
PICKS = REPAIRS | {"J": "m4f", "P": "recent_sum_rung"}
"""The basis that the paper adds by hand for a regime. Elsewhere its pick is the exposure RNN."""

STYLES: dict[str, dict[str, Any]] = {
    SCORER: {"color": "#d55e00", "lw": 2.2},
    PICK: {"color": "#111111", "label": RNN},
    CEILING: {"color": "#999999", "ls": "-."},
}


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench, patient = Bench(config), Bench(config, max_epochs=config.sizes_max_epochs)
    for regime in config.ceiling_regimes:
        yield from _arms(bench, regime, "", bench.data(regime))
    for decay in config.decays:
        data = bench.data("A", regime=regimes.with_decay(decay, bench.length))
        yield from _arms(bench, "A", f"decay={decay:g}", data)
    for regime, size in itertools.product("AC", (*config.sizes, None)):
        data = bench.data(regime, subsample=size)
        yield from _arms(patient, regime, f"n={size or config.data.train}", data)
    for factor in (1.0, *config.scales):
        yield from _arms(bench, "C", f"scale={factor:g}", bench.data("C"), Scale(factor))


def _arms(
    bench: Bench, regime: str, condition: str, data: Synthetic, shift: Shift | None = None
) -> Iterator[Trial]:
    """Labels stay as they were under a shift, so the ceiling scores the unshifted rows."""
    arms = {SCORER: Scorer(), PICK: bench.models[PICKS.get(regime, RNN)]}
    for models, measure in ((arms, Predict(shift)), ({CEILING: Bayes(data.regime)}, Predict())):
        yield from bench.trials(
            regime, condition, models, data=data, measures={"predictions": measure}
        )


def report(run: Run, config: ConfigDict) -> Report:
    ledger = Ledger(run, "E14")
    for cell in ledger.cells:
        table = cell.condition.partition("=")[0] or "regimes"
        ledger.metric(table, cell)
        if table == "scale":
            ledger.metric(table, cell, "tie_rate")
        if cell.arm == SCORER:
            ledger.delta(table, cell, CEILING)
            ledger.contrast(table, cell, PICK)
    results = ledger.frame()
    picks = ", ".join(f"{arm} on {regime}" for regime, arm in sorted(PICKS.items()))
    aucs = select(results, metric=["auc", "delta_auc"])
    aucs = aucs.sort_values("metric", kind="stable")
    blocks = [
        f"{describe(config)} The scorer has the same defaults throughout, and sees the training "
        f"rows alone. {PICK} is {picks} and the exposure RNN elsewhere; it also stops on the "
        "validation rows.",
        _claim(results),
        Heading("Every regime"),
        pivot(
            select(aucs, table="regimes"), "Test AUC. Differences are paired.", "regime", "model"
        ),
        _findings(run),
        _shapes(run),
        Heading("Decay, sample size and stress"),
        _axes(results),
        *(
            pivot(
                select(aucs, table=table), f"Test AUC by {name}.", ["regime", "condition"], "model"
            )
            for table, name in (("decay", "decay"), ("n", "training rows"), ("scale", "stress"))
        ),
    ]
    return Report("E14: one scorer for every regime", results, blocks)


def _claim(results: pd.DataFrame) -> Claim:
    def at_least(rule: str, bound: float, rows: pd.DataFrame, sign: int = 1) -> Clause:
        if rows.empty:
            return Clause(rule, NOT_RUN, None)
        worst = rows.loc[(sign * rows["mean"]).idxmin()]
        evidence = f"{worst['mean']:.5f} ({worst['regime']})"
        return Clause(rule, evidence, bool(sign * worst["mean"] >= sign * bound))

    gaps = select(results, model=SHORTFALL, table="regimes")
    mean = gaps.assign(mean=gaps["mean"].mean(), regime=f"{len(gaps)} regimes")
    few = select(results, model=SHORTFALL, condition="n=1000")
    stressed = select(results, model=SCORER, condition="scale=8")
    clauses = [
        at_least("Within 0.002 AUC of the ceiling on each regime.", -0.002, gaps),
        at_least("Within 0.0007 on average.", -0.0007, mean),
        at_least("With 1,000 rows, within 0.006 on A.", -0.006, select(few, regime="A")),
        at_least("With 1,000 rows, within 0.009 on C.", -0.009, select(few, regime="C")),
        at_least("An AUC of 0.84 or more on C at ×8.", 0.84, select(stressed, metric="auc")),
        at_least("Under 0.1% ties there.", 0.001, select(stressed, metric="tie_rate"), -1),
    ]
    statement = (
        "A scorer that picks its own statistics reaches the ceiling wherever the paper does."
    )
    return Claim("One scorer", statement, clauses)


def _first_fits(run: Run) -> Iterator[tuple[str, FittedScorer]]:
    for trial in run.fits(SCORER, condition="", seed=run.config["seeds"][0]):
        assert isinstance(trial.model, FittedScorer)
        yield trial.cell.regime, trial.model


def _findings(run: Run) -> Table | None:
    rows = []
    for regime, fitted in _first_fits(run):
        found = [term.description for term in fitted.model.terms]
        more = f"and {len(found) - 3} more" if len(found) > 3 else ""
        rows.append([Entry(regime), Entry("; ".join(found[:3]), more)])
    return Table("What the scorer found, on the first seed.", ["", "terms"], rows) if rows else None


def _shapes(run: Run) -> Figure | None:
    if (fitted := dict(_first_fits(run)).get("C")) is None:
        return None
    caption = "Regime C as the scorer sees it. The truth is an EWMA of log(1 + x), plus the peak."
    return Figure("shapes", caption, plot_shapes(fitted.model, terms=3))


def _axes(results: pd.DataFrame) -> Figure | None:
    aucs = select(results, metric="auc")
    sweeps = [
        (figures.swept(select(aucs, regime=regime), name), name, f"regime {regime}", label)
        for regime, name, label in (
            ("A", "decay", "generating decay"),
            ("C", "scale", "test inputs scaled by"),
            ("A", "n", "training rows"),
            ("C", "n", "training rows"),
        )
    ]
    if all(rows.empty for rows, *_ in sweeps):
        return None
    figure, axes = figures.panels(2, 2)
    for panel, (rows, name, title, label) in zip(axes, sweeps, strict=True):
        figures.curves(panel, rows, STYLES)
        panel.set(title=title, xlabel=label, ylabel="test AUC")
        if name == "n" and not rows.empty:
            figures.log_axis(panel, sorted(set(rows["x"])))
    figures.legend(figure)
    return Figure("axes", "Bands are one standard deviation over seeds.", figure)
