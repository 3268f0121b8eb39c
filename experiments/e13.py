"""E13: what co-fitting gains over fitting the curved tier once, to a linear tier's residual.

This module has the scorer's trials, the claim and the page. `e13_blocks` has the matrices.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.cofit.scorer.fit import fit_scorer
from mono_jax.data.histories import Splits
from mono_jax.evaluation.verdicts import Verdict, judge
from mono_jax.models.base import Summary
from mono_jax.models.scorer import FittedScorer, Scorer
from mono_jax.report import figures
from mono_jax.report.ledger import Ledger, paired, select
from mono_jax.report.page import Block, Claim, Clause, Figure, Heading, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run, StoredTrial
from mono_jax.runs.specs import Cell, Trial

from . import e13_blocks
from .bench import CEILING, Bench, describe
from .e13_blocks import COFIT, ERRORS, GAP, GATE, GAUSSIAN, LINEAR, ONE_SHOT, SHELL
from .study import NOT_RUN

STYLES = {
    LINEAR: {"color": "#999999", "ls": "--"},
    ONE_SHOT: {"color": "#d55e00"},
    COFIT: {"color": "#111111"},
}


@dataclass(frozen=True)
class Traced(Scorer):
    """The scorer, with its last objective per training row kept as the summary's loss."""

    def fit(self, splits: Splits, seed: int) -> FittedScorer:
        model, rounds = fit_scorer(splits.train, seed=seed, one_shot=self.one_shot)
        objective = rounds[-1].objective / len(splits.train)
        return FittedScorer(model, Summary(epochs=len(rounds), validation_loss=objective))


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench, arms = Bench(config), {ONE_SHOT: Traced(one_shot=True), COFIT: Traced()}
    for regime in config.scorer_regimes:
        yield from bench.trials(regime, "", arms, measures={"predictions": Predict()})
        yield from bench.trials(regime, "", [CEILING])


def report(run: Run, config: ConfigDict) -> Report:
    ledger = Ledger(run, "E13")
    e13_blocks.tabulate_gate(ledger, config)
    e13_blocks.tabulate_rings(ledger, config)
    verdicts = _tabulate_scorer(ledger)
    results = ledger.frame()
    claim = Claim(
        "Co-fitting",
        "A linear tier fitted first absorbs part of a curved signal, and a curved tier fitted once "
        "to what is left cannot get it back. Fitting the two together can.",
        [_gate_clause(results), _rings_clause(results), _scorer_clause(verdicts)],
    )
    blocks = [claim, *_matrix_blocks(results, config), *_scorer_blocks(results, config)]
    return Report("E13: one-shot against co-fit", results, blocks)


def _tabulate_scorer(ledger: Ledger) -> dict[str, Verdict]:
    """Adds the scorer's rows, and returns the co-fit's verdict against one-shot on each regime."""

    def objective(trial: StoredTrial) -> float | None:
        return trial.summary.validation_loss

    verdicts = {}
    for cell in ledger.cells:
        if cell.arm != CEILING:
            ledger.add("scorer", cell, "objective", ledger.scores(cell, objective).values())
        ledger.metric("scorer", cell, "log_loss")
        ledger.metric("scorer", cell, "auc")
        if cell.arm == COFIT and (contrast := ledger.contrast("scorer", cell, ONE_SHOT)):
            [verdicts[cell.regime]] = judge([contrast])
            ledger.delta("scorer", cell, ONE_SHOT, "log_loss")
            rival = cell._replace(arm=ONE_SHOT)
            gaps = paired(ledger.scores(cell, objective), ledger.scores(rival, objective))
            ledger.add("scorer", Cell(cell.regime, "", GAP), "delta_objective", gaps)
    return verdicts


def _gate_clause(results: pd.DataFrame) -> Clause:
    rule = "At every width the gate accepts at least 95% of noisy shells, and at most 5% of noise."
    shells, noise = (select(results, model=GATE, regime=each)["mean"] for each in (SHELL, GAUSSIAN))
    if shells.empty:
        return Clause(rule, NOT_RUN, None)
    evidence = f"At worst {shells.min():.1%} of shells, and {noise.max():.1%} of Gaussian clouds."
    return Clause(rule, evidence, bool(shells.min() >= 0.95 and noise.max() <= 0.05))


def _rings_clause(results: pd.DataFrame) -> Clause:
    rule = "At the largest overlap the co-fit lowers the objective and both held-out errors."
    rows = figures.swept(select(results, model=GAP), "overlap")
    if rows.empty:
        return Clause(rule, NOT_RUN, None)
    means = rows[rows["x"] == rows["x"].max()].set_index("metric")["mean"]
    gaps = ", ".join(f"{metric} {means[f'delta_{metric}']:+.2f}" for metric in ERRORS)
    evidence = f"{gaps}; all three fall in {means['improved_rate']:.0%} of seeds."
    return Clause(rule, evidence, bool(means["improved_rate"] == 1))


def _scorer_clause(verdicts: dict[str, Verdict]) -> Clause:
    rule = "In test AUC the co-fitted scorer wins on some regime, and loses on none."
    if not verdicts:
        return Clause(rule, NOT_RUN, None)
    evidence = "; ".join(f"{regime}: {verdict}" for regime, verdict in verdicts.items())
    found = set(verdicts.values())
    return Clause(rule, evidence, Verdict.WIN in found and Verdict.LOSS not in found)


def _matrix_blocks(results: pd.DataFrame, config: ConfigDict) -> Iterator[Block]:
    gate, rings = config.gate, config.rings
    yield Heading("The gate")
    caption = (
        f"The share accepted, of {gate.draws:,} clouds of {gate.rows} points in q dimensions. A "
        f"shell has radius 1 and noise {gate.noise:g}. line_only leaves out the Gaussian rival."
    )
    yield pivot(select(results, table="gate"), caption, ["regime", "model"], "condition", digits=3)
    yield Heading("Blocks and charts")
    rows = select(results, table="blocks")
    yield (
        f"{rings.rows:,} training rows, and as many held out. Each is a point on one of "
        f"{rings.count} unit rings, plus a Gaussian signal, plus noise of {rings.noise:g}. The "
        "frames are the true planes, and the overlap is the cosine between a ring's plane and its "
        "Gaussian's. Both protocols start from exact ridge codes, which alone are the linear arm. "
        "That arm keeps one more number per row than a chart does, so it follows the noisy row "
        "more closely; signal_error measures against the row without its noise."
    )
    yield _rings_figure(rows)
    caption = "Mean ± standard deviation. Errors are squared, per row, in noise variances."
    shown = pd.concat([select(rows, metric=metric) for metric in (*ERRORS, "charts", "rounds")])
    yield pivot(shown, caption, ["metric", "model"], "condition", digits=2)


def _rings_figure(results: pd.DataFrame) -> Figure | None:
    if results.empty:
        return None
    figure, axes = figures.panels(1, len(ERRORS))
    titles = ("training objective", "held out, against the row", "held out, against the signal")
    for panel, metric, title in zip(axes, ERRORS, titles, strict=True):
        figures.curves(panel, figures.swept(select(results, metric=metric), "overlap"), STYLES)
        panel.set(title=title, xlabel="overlap", ylim=(0, None))
    axes[0].set(ylabel="per row, in noise variances")
    figures.legend(figure)
    caption = "The trap bites as the frames overlap. Bands are one standard deviation over seeds."
    return Figure("rings", caption, figure)


def _scorer_blocks(results: pd.DataFrame, config: ConfigDict) -> Iterator[Block]:
    yield Heading("The scorer")
    yield (
        f"{describe(config)} The one-shot scorer fits its linear tier, freezes it, and searches "
        "for curved terms in what is left. The co-fitted scorer is the default one: it searches "
        "first, and opens the linear tier only if that pays on held-out rows. So the gap measures "
        "the whole protocol, the order of the tiers included, and not the later rounds alone."
    )
    captions = {
        "objective": "The training objective per row, with its penalties and charges.",
        "log_loss": "Test log loss.",
        "auc": "Test AUC. The differences are paired, with 95% intervals.",
    }
    for metric, caption in captions.items():
        rows = select(results, table="scorer", metric=[metric, f"delta_{metric}"])
        last = rows["model"] == GAP
        yield pivot(pd.concat([rows[~last], rows[last]]), caption, "regime", "model")
