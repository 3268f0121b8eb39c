"""Claim C8, judged clause by clause from the results."""

import itertools
from collections import Counter
from collections.abc import Sequence

from ml_collections import ConfigDict

from mono_jax.evaluation.verdicts import Verdict
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Claim, Clause
from mono_jax.runs.specs import Cell
from mono_jax.statistics.grids import DECAYS

from .arms import GBMS, GRID_GBMS, RAW_LAGS, STEELMAN
from .bench import RNN
from .e10_results import Verdicts, against, gap
from .study import NOT_RUN, judged

STATEMENT = (
    "Learned aggregation is level with hand-crafted grids when data is plentiful, and better where "
    "a fixed grid cannot adapt. To win is to be ahead by 0.002 AUC or more, with a 95% interval "
    "that excludes zero, in every seed, and in the same direction against every comparator. A "
    "smaller margin is a lean, and a loss is the mirror of a win."
)


def judge_c8(ledger: Ledger, config: ConfigDict, verdicts: Verdicts) -> Claim:
    decay = max(config.decays, key=distance_from_grid, default=0.1)
    size, factor = min(config.sizes, default=1000), max(config.scales, default=8)
    clauses = [
        _parity(ledger, verdicts, config.parity_regimes),
        _wins(
            ledger,
            f"Off the grid, at a decay of {decay:g}, it wins against every steelman consumer.",
            [Cell("A", f"decay={decay:g}", RNN)],
            STEELMAN,
        ),
        _wins(
            ledger,
            f"With {size:,} training rows it wins against the raw-lags GBM, on A and on C.",
            [Cell(regime, f"n={size}", RNN) for regime in "AC"],
            [RAW_LAGS],
        ),
        _wins(
            ledger,
            f"With inputs scaled by {factor:g} it wins against both grid GBMs.",
            [Cell("C", f"scale={factor:g}", RNN)],
            GRID_GBMS,
        ),
        no_violations(ledger),
    ]
    return Claim("C8", STATEMENT, clauses)


def distance_from_grid(value: float, grid: Sequence[float] = DECAYS) -> float:
    return min(abs(value - point) for point in grid)


def no_violations(ledger: Ledger) -> Clause:
    rule = "No audit of any model finds a score that falls as risk rises."
    totals = select(ledger.frame(), regime="all", model="all").set_index("metric")["mean"]
    if "violations" not in totals:
        return Clause(rule, NOT_RUN, None)
    evidence = f"{totals['violations']:,.0f} violations in {totals['test_pairs']:,.0f} pairs."
    return Clause(rule, evidence, bool(totals["violations"] == 0))


def _parity(ledger: Ledger, verdicts: Verdicts, regimes: Sequence[str]) -> Clause:
    """Losses are judged one by one, since the joint rule would call mixed results a tie."""
    rule = "On the core regimes the exposure RNN loses to no constrained GBM, even taken alone."
    counts = Counter(verdict for cell, verdict in verdicts.items() if not cell.condition)
    tally = ", ".join(f"{verdict}: {counts[verdict]}" for verdict in Verdict if counts[verdict])
    alone = [
        verdict
        for regime, arm in itertools.product(regimes, GBMS)
        for verdict in against(ledger, "18", Cell(regime, "", RNN), [arm]).values()
    ]
    complete = bool(alone) and len(alone) == len(regimes) * len(GBMS)
    return judged(rule, tally, Verdict.LOSS not in alone, complete)


def _wins(ledger: Ledger, rule: str, cells: Sequence[Cell], rivals: Sequence[str]) -> Clause:
    verdicts: Verdicts = {}
    for cell in cells:
        verdicts |= against(ledger, "text", cell, rivals)
    evidence = "; ".join(
        f"{rival.arm} on {rival.regime}: {gap(ledger, rival):+.4f}, {verdict}"
        for rival, verdict in verdicts.items()
    )
    won = all(verdict is Verdict.WIN for verdict in verdicts.values())
    return judged(rule, evidence, won, len(verdicts) == len(cells) * len(rivals))
