"""E10's rows. Those of its figures and prose go under the table "text", as the paper's do."""

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from ml_collections import ConfigDict

from mono_jax.evaluation.verdicts import Verdict, judge
from mono_jax.report.ledger import Ledger, paired
from mono_jax.runs.specs import Cell
from mono_jax.statistics.grids import DECAYS

from .arms import GBMS, GRID_CONSUMERS, GRID_GBMS, LADDER, PRACTICE, RAW_LAGS, STEELMAN
from .bench import CEILING, RNN

Verdicts: TypeAlias = dict[Cell, Verdict]
"""The exposure RNN's verdict against the arm of each cell."""


def tabulate(ledger: Ledger, config: ConfigDict) -> Verdicts:
    """Adds every row, and returns the verdicts of the parity ladder and of the tuned GBMs."""
    for cell in ledger.cells:
        if cell.regime in config.boundary_regimes and not cell.condition:
            ledger.metric("16", cell)
    verdicts = parity(ledger, config.parity_regimes, ("17", "18"))
    for regime in config.parity_regimes:
        ledger.metric("text", Cell(regime, "", CEILING))
        ledger.delta("text", Cell(regime, "", RNN), CEILING)
    _sweeps(ledger)
    _envelopes(ledger, config)
    _adequacy(ledger)
    ledger.audits("text", Cell("all", "", "all"), list(ledger.cells))
    fits = {trial.stored for trials in ledger.cells.values() for trial in trials}
    ledger.add("text", Cell("all", "", "all"), "runs", [len(fits)])
    repairs = [trial.summary.repair for trials in ledger.cells.values() for trial in trials]
    ledger.add("text", Cell("all", "", "all"), "leaf_repair_max", [max(repairs, default=0)])
    return verdicts | _tuned(ledger)


def parity(ledger: Ledger, regimes: Sequence[str], tables: tuple[str, str]) -> Verdicts:
    """Adds the ladder's AUCs, sizes and audits to one table, and its contrasts to another."""
    for arm in LADDER:
        cells, pooled = [Cell(regime, "", arm) for regime in regimes], Cell("all", "", arm)
        for cell in cells:
            ledger.metric(tables[0], cell)
        summaries = [trial.summary for cell in cells for trial in ledger.cells.get(cell, ())]
        if summaries:
            size = round(sum(each.size for each in summaries) / len(summaries))
            ledger.add(tables[0], pooled, "leaves" if arm in GBMS else "params", [size])
            ledger.add(tables[0], pooled, "features", [summaries[0].features])
        ledger.audits(tables[0], pooled, cells)
    verdicts: Verdicts = {}
    for regime in regimes:
        verdicts |= against(ledger, tables[1], Cell(regime, "", RNN), GBMS)
    return verdicts


def against(ledger: Ledger, table: str, cell: Cell, rivals: Sequence[str]) -> Verdicts:
    """Adds the contrasts of `cell` with its rivals, and judges them jointly."""
    found = {cell._replace(arm=arm): ledger.contrast(table, cell, arm) for arm in rivals}
    contrasts = {rival: contrast for rival, contrast in found.items() if contrast}
    return dict(zip(contrasts, judge(list(contrasts.values())), strict=True))


def gap(ledger: Ledger, rival: Cell) -> float | None:
    """The exposure RNN's mean lead in AUC over the arm of this cell."""
    deltas = paired(ledger.scores(rival._replace(arm=RNN)), ledger.scores(rival))
    return float(deltas.mean()) if len(deltas) else None


def _sweeps(ledger: Ledger) -> None:
    for cell in ledger.cells:
        swept = cell.condition.partition("=")[0]
        if swept in ("decay", "threshold", "n", "prevalence", "shift", "scale", "upper_tail"):
            ledger.metric("text", cell)
            if cell.arm != RNN:
                ledger.delta("text", cell._replace(arm=RNN), cell.arm)
        if swept in ("shift", "scale", "upper_tail"):
            ledger.metric("19", cell, "saturation_rate")
            ledger.metric("19", cell, "tie_rate")
    ledger.delta("text", Cell("C", "n=1000", "steelman_mlp"), RNN)


def _envelopes(ledger: Ledger, config: ConfigDict) -> None:
    """The ranges of the gap that the paper quotes, over sets of arms and of swept points."""

    def gaps(regime: str, name: str, points: Sequence[float], arms: Sequence[str]) -> list[float]:
        cells = (Cell(regime, f"{name}={x:g}", arm) for x, arm in itertools.product(points, arms))
        return [each for cell in cells if (each := gap(ledger, cell)) is not None]

    def span(regime: str, condition: str, rivals: str, values: list[float]) -> None:
        if values:
            cell = Cell(regime, condition, f"{RNN}-{rivals}")
            ledger.add("text", cell, "delta_auc_min", [min(values)])
            ledger.add("text", cell, "delta_auc_max", [max(values)])

    decays, thresholds = config.decays, config.thresholds
    best = [gaps("A", "decay", [decay], GRID_CONSUMERS) for decay in decays]
    span("A", "decay=all", "best_grid_consumer", [min(each) for each in best if each])
    span("A", "decay=all", RAW_LAGS, gaps("A", "decay", decays, [RAW_LAGS]))
    span("A", "decay=0.1", "steelman_any", gaps("A", "decay", [0.1], STEELMAN))
    span("A", "decay=on_grid", "steelman_any", gaps("A", "decay", DECAYS, STEELMAN))
    low = [threshold for threshold in thresholds if threshold <= 7.5]
    span("D", "threshold_max=7.5", RAW_LAGS, gaps("D", "threshold", low, [RAW_LAGS]))
    for decay in (0.1, 0.99):
        cell = Cell("A", f"decay={decay}", f"{RNN}-practice_any")
        ledger.add("text", cell, "delta_auc", gaps("A", "decay", [decay], PRACTICE))
    if null := gaps("D", "threshold", thresholds, GRID_CONSUMERS):
        cell = Cell("D", "threshold=all", f"{RNN}-grid_consumers")
        ledger.add("text", cell, "abs_delta_auc_max", [max(map(abs, null))])


def _adequacy(ledger: Ledger) -> None:
    """How many networks of the sample-size sweep were stopped by the budget."""
    capped = [
        trial.summary.at_cap
        for cell, trials in ledger.cells.items()
        if cell.condition.startswith("n=") and not cell.arm.endswith("_gbm")
        for trial in trials
    ]
    if capped:
        ledger.add("text", Cell("A+C", "n=all", "all"), "neural_runs", [len(capped)])
        ledger.add("text", Cell("A+C", "n=all", "all"), "runs_at_epoch_cap", [sum(capped)])


def _tuned(ledger: Ledger) -> Verdicts:
    """Picks each seed's best candidate by validation AUC, and contrasts the RNN with those."""
    verdicts: Verdicts = {}
    for regime in "AC":
        for arm in GRID_GBMS:
            candidates = [
                trial
                for cell, trials in ledger.cells.items()
                if (cell.regime, cell.arm) == (regime, arm) and cell.condition.startswith("leaves=")
                for trial in trials
            ]
            candidates.sort(key=lambda trial: -(trial.summary.validation_loss or 0))
            best = {trial.replicate: trial for trial in candidates}
            ledger.cells[tuned := Cell(regime, "tuned=true", arm)] = list(best.values())
            ledger.metric("text", tuned)
        rnn = Cell(regime, "tuned=true", RNN)
        ledger.cells[rnn] = ledger.cells.get(Cell(regime, "", RNN), [])
        verdicts |= against(ledger, "text", rnn, GRID_GBMS)
    return verdicts
