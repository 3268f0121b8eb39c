"""E7: the guarantee under every admissible design (sections 5.4 and 6.7)."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from mono_jax.errors import require_known
from mono_jax.nn.exposure_rnn import exposure_rnn
from mono_jax.report.page import Block, Claim, Report
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial
from mono_jax.statistics.transforms import Hinge, Identity, Log, Power, Transform

from .bench import Bench
from .layout import publish, table
from .study import POINTWISE, Study, audited, every, guarantee, mean

STATEMENT = "Every admissible choice of g₁, g₂ and decay is monotone, and none ranks badly."
GRID, BAND, NARROW = "ablation_grid", 0.05, 0.003

# None leaves the default, which is learned.
TRANSFORMS: dict[str, Transform | None] = {
    "identity": Identity(),
    "log": Log(),
    "hinge": Hinge(),
    "power": Power(),
    "mlp": None,
}
DECAYS = {"0.7": 0.7, "0.85": 0.85, "0.95": 0.95, "learned": None}


def trials(config: ConfigDict) -> Iterator[Trial]:
    require_known("transform", (*config.g1, *config.g2), TRANSFORMS)
    require_known("decay", config.model_decay, DECAYS)
    bench, measures = Bench(config), audited((*POINTWISE, "adversarial"))
    for g1, g2, decay in itertools.product(config.g1, config.g2, config.model_decay):
        network = exposure_rnn(g1=TRANSFORMS[g1], g2=TRANSFORMS[g2], decay=DECAYS[decay])
        condition, arm = f"g1={g1};g2={g2};model_decay={decay}", {GRID: bench.neural(network)}
        for regime in config.core_regimes:
            yield from bench.trials(regime, condition, arm, measures=measures)


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E7", trials(config))
    spreads = {}
    for regime in config.core_regimes:
        cells = [cell for cell in study.planned if cell.regime == regime]
        spreads[regime] = _distribution(study, Cell(regime, "", GRID), cells)
        for knob in ("g1", "g2", "model_decay"):
            for setting in (f"{knob}={value}" for value in config[knob]):
                marginal = mean(study.auc(c) for c in cells if setting in c.condition.split(";"))
                study.note("12", Cell(regime, setting, GRID), "marginal_auc", marginal)
    study.audits("text", pooled := Cell("all", "", GRID), study.planned)
    pairs = mean(sum(each.pairs for each in study.findings([cell])) for cell in study.cells)
    study.note("text", pooled, "test_pairs_per_configuration_regime", pairs)

    rule = f"On each regime, the best and the worst mean AUC are within {BAND} of each other."
    peaks = {regime: spread for regime, spread in spreads.items() if regime in "BD"}
    clauses = [
        *guarantee(study, study.planned),
        every(rule, spreads, lambda s: s <= BAND, ".4f"),
        every(f"On the peak regimes, within {NARROW}.", peaks, lambda s: s <= NARROW, ".4f"),
    ]
    claim = Claim("C6", STATEMENT, clauses)
    return publish("the guarantee under any design", study, config, [claim], _exhibits)


def _distribution(study: Study, pooled: Cell, cells: list[Cell]) -> float:
    """Adds table 11's row, and returns the spread."""
    for cell in cells:
        study.metric("text", cell)
    study.audits("11", pooled, cells)
    aucs = [study.auc(cell) for cell in cells]
    study.extremes("11", pooled, "auc", aucs)
    study.note("11", pooled, "auc_median", float(np.median(aucs)))
    seeds = [list(study.scores(cell).values()) for cell in cells]
    noise = mean(np.std(each, ddof=1) for each in seeds if len(each) > 1)
    study.note("11", pooled, "auc_seed_std", noise)
    return study.note("11", pooled, "auc_spread", np.ptp(aucs))


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    caption = "Violations, and mean AUC across the configurations."
    yield table(results, "11", caption, "regime", "metric")
    yield table(results, "12", "AUC by setting, averaged over the rest.", "condition", "regime")
