"""E3: what the constraint costs (sections 5.4 and 6.3)."""

from collections.abc import Iterator

import pandas as pd
from ml_collections import ConfigDict

from mono_jax.report.ledger import select
from mono_jax.report.page import Block, Claim, Report
from mono_jax.report.tables import pivot
from mono_jax.runs.measures import Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Trial

from .arms import AGGREGATE, FREE_RECURRENT, TANH_AGGREGATE
from .bench import CEILING, RNN, Bench
from .layout import publish, table
from .study import MARGIN, Study, every

STATEMENT = "The constraint costs little or nothing against unconstrained sequence models."
ASIDE = (TANH_AGGREGATE, CEILING)


def trials(config: ConfigDict) -> Iterator[Trial]:
    bench, arms = Bench(config), (*config.models, *ASIDE)
    for regime in config.core_regimes:
        yield from bench.trials(regime, "", arms, measures={"predictions": Predict()})


def report(run: Run, config: ConfigDict) -> Report:
    study = Study(run, "E3", trials(config))
    for cell in study.cells:
        study.metric("text" if cell.arm in ASIDE else "6", cell)
    for metric in ("log_loss", "brier", "ece"):
        for cell in study.of(*config.models):
            study.metric("24", cell, metric)
    for cell in study.of(TANH_AGGREGATE):
        study.delta("text", cell, AGGREGATE)
    _budget(study)
    lows = {
        f"{arm} on {cell.regime}": study.bounds("7", cell, arm).low
        for cell in study.of(RNN)
        for arm in FREE_RECURRENT
    }
    rule = f"On each core regime, its lead over the RNN and the LSTM has a 95% bound ≥ −{MARGIN}."
    claim = Claim("C3", STATEMENT, [every(rule, lows, lambda low: low >= -MARGIN)])
    return publish("what the constraint costs", study, config, [claim], _exhibits)


def _budget(study: Study) -> None:
    """Whether the epoch cap, and not early stopping, ended either side's training."""
    own, free = (
        [trial.summary for cell in study.of(*arms) for trial in study.cells.get(cell, ())]
        for arms in ((RNN,), FREE_RECURRENT)
    )
    if own:
        study.note("text", Cell("all", "", RNN), "runs_at_epoch_cap", sum(s.at_cap for s in own))
    study.extremes("text", Cell("all", "", "unconstrained"), "epochs", [s.epochs for s in free])


def _exhibits(results: pd.DataFrame) -> Iterator[Block]:
    yield table(results, "6", "Test AUC, mean ± standard deviation.", "model", "regime")
    aside = select(results, model=ASIDE, metric="auc")
    yield pivot(aside, "The aggregate under a tanh head, and the ceiling.", "model", "regime")
    yield table(results, "7", "Paired differences in AUC, with 95% intervals.", "regime", "model")
    caption = "Log loss, Brier score and expected calibration error."
    yield table(results, "24", caption, ["metric", "model"], "regime")
