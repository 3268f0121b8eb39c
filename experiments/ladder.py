"""E10's parity ladder on a table of real histories, over the folds that the table names."""

import itertools
from collections.abc import Iterator

from ml_collections import ConfigDict

from mono_jax.data.folds import Fold, FoldedTable
from mono_jax.errors import InputError
from mono_jax.models.catalog import catalog
from mono_jax.models.trainer import Training
from mono_jax.report.ledger import Ledger, select
from mono_jax.report.page import Report
from mono_jax.report.tables import pivot
from mono_jax.runs.measures import Audit, Predict
from mono_jax.runs.run import Run
from mono_jax.runs.specs import Cell, Fit, Measure, Trial

from .arms import GBMS, LADDER
from .bench import RNN
from .e10_page import with_verdicts
from .e10_results import against, parity


def trials(config: ConfigDict) -> Iterator[Trial]:
    data = config.data
    if not data.path:
        raise InputError(f"say where the {data.name} file is, with --config.data.path=FILE")
    table = FoldedTable.open(data.path, data.schema, data.fold)
    models = catalog(Training(**config.training), max_rounds=config.max_rounds)
    measures: dict[str, Measure] = {"predictions": Predict(), "audit": Audit()}
    for arm, fold, seed in itertools.product(LADDER, table.folds, config.seeds):
        fit = Fit(Fold(table, fold), models[arm], seed)
        yield Trial(Cell(data.name, "", arm), fold, fit, measures)


def report(run: Run, config: ConfigDict) -> Report:
    name = config.data.name
    ledger = Ledger(run, name)
    verdicts = parity(ledger, [name], ("ladder", "contrasts"))
    for cell, metric in itertools.product(ledger.cells, ("log_loss", "brier", "ece")):
        ledger.metric("ladder", cell, metric)
    for head in LADDER[1:]:
        if head not in GBMS:
            verdicts |= against(ledger, "contrasts", Cell(name, "", RNN), [head])
    results = ledger.frame()
    ladder = select(results, table="ladder")
    quality, pooled = ladder[ladder["regime"] != "all"], select(ladder, regime="all")
    contrasts = with_verdicts(select(results, table="contrasts"), verdicts)
    blocks = [
        "Every model is monotone. Each fold is tested once, on models that were trained on the "
        "other folds and stopped on a random fifth of those.",
        pivot(quality, "Mean ± standard deviation over the folds.", "model", "metric"),
        pivot(contrasts, "Paired differences, with 95% intervals and verdicts.", "model", "metric"),
        pivot(pooled, "Sizes, and the audits of all folds.", "model", "metric"),
    ]
    return Report(f"Learned against hand-crafted aggregation on {name}", results, blocks)
