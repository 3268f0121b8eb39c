"""The validator's report."""

import importlib.metadata
from collections.abc import Iterator, Sequence

import numpy as np

from mono_jax.data.folds import FoldedTable
from mono_jax.data.splits import LEFT_OUT, Named, OutOfTime
from mono_jax.models.scorer import FittedScorer
from mono_jax.report.ledger import Ledger
from mono_jax.report.page import Block, Entry, Heading, Report, Table
from mono_jax.runs.run import Run
from mono_jax.validation import guarantee, performance
from mono_jax.validation.arms import ARMS, FINAL
from mono_jax.validation.segments import Division
from mono_jax.workflow.checks import Finding


def report(
    run: Run, table: FoldedTable, divisions: Sequence[Division], findings: Sequence[Finding]
) -> Report:
    """The page and the results of `compare`. No text from the user's table enters the results."""
    ledger = Ledger(run, "compare")
    final = ledger.cells[FINAL][0].model
    assert isinstance(final, FittedScorer)
    logits = performance.held_out(ledger, table)
    blocks = [
        *_summary(table, findings),
        *performance.quality(ledger),
        *performance.calibration(table, logits),
        *performance.segments(table, logits, divisions),
        *performance.robustness(ledger),
        *guarantee.shapes(final.model),
        *guarantee.guarantee(final.model, table.contents.histories),
        *guarantee.audits(ledger),
        *_method(run, table),
    ]
    title = f"Validation of a monotone score for “{table.schema.outcome}”"
    return Report(title, ledger.frame(), blocks)


def _summary(table: FoldedTable, findings: Sequence[Finding]) -> Iterator[Block]:
    histories, _, schema = table.contents
    rate = np.average(histories.labels, weights=histories.weights)
    weighted = f" Every rate and metric is weighted by {schema.weight!r}." if schema.weight else ""
    yield (
        f"{table.name} holds {len(histories):,} entities, of which {rate:.1%} are "
        f"events. Series: {len(schema.series)}, over {histories.length} steps. Static inputs: "
        f"{len(schema.static)}. {_split(table)}{weighted}"
    )
    yield from (f"To be answered: {finding.message}." for finding in findings)
    if not findings:
        yield "No input, taken alone, contradicts its declared direction or its order in time."


def _split(table: FoldedTable) -> str:
    split, fold, group = table.split, table.contents.fold, table.schema.group
    if isinstance(split, OutOfTime):
        by = repr(split.column) if split.column else "the time of scoring"
        since = "" if split.cutoff is None else f", from {split.cutoff}"
        text = (
            f"The test is out of time: the latest {(fold == 0).sum():,} entities by {by}{since}, "
            f"on models that learned from {table.others(0).sum():,} earlier ones."
        )
        dropped = f" {(fold == LEFT_OUT).sum():,} share a {group!r} with them, and were left out."
        return text + dropped * bool(group)
    kind = f"folds that {split.column!r} names" if isinstance(split, Named) else "stratified folds"
    text = (
        f"Each entity is tested in one of {len(table.folds)} {kind}, by models that never saw it."
    )
    return text + f" Each {group!r} stays in one fold." * bool(group)


def _method(run: Run, table: FoldedTable) -> Iterator[Block]:
    schema = table.contents.schema
    yield Heading("Method")
    yield (
        "No model is tuned to this table. The scorer validates itself on its training entities; "
        "the others stop early on a random fifth of theirs. All carry a reading across gaps and "
        "know whether a series was never measured; only the scorer can count its readings. The "
        "grid is each series' trailing means and maxima, counts above three quantiles and last "
        "value; the lags are its steps as they are. LightGBM has 31 leaves, a rate of 0.05 and, if "
        "monotone, its basic method of constraint."
    )
    capped = {trial.cell.arm: None for trial in run.trials if trial.summary.at_cap}
    if names := "; ".join(ARMS[arm].label for arm in capped):
        yield f"Still improving when its budget ended, in at least one fold: {names}."
    settings = {
        "Table": table.name,
        "SHA-256": table.digest,
        "mono-jax": importlib.metadata.version("mono-jax"),
    }
    if schema.is_long:
        reducers = dict.fromkeys(map(schema.reducer_of, schema.series))
        settings |= {
            "Scored as of": "each entity's last row" if schema.as_of is None else str(schema.as_of),
            "Step": f"{schema.step}, in {schema.time!r}",
            "Several rows in a step": ", ".join(reducers),
        }
    for name, columns in schema.steps.items():
        shown = columns if len(columns) <= 8 else [*columns[:3], "…", *columns[-3:]]
        settings[f"{name}, oldest first"] = ", ".join(shown)
    for meaning, codes in (("a gap", schema.missing), ("exempt", schema.free)):
        settings |= {f"{name} is {meaning} at": str(list(each)) for name, each in codes.items()}
    yield Table("What was read.", ["", ""], [[*map(Entry, pair)] for pair in settings.items()])
