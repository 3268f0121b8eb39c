"""`mono-jax score`."""

import logging
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.data.files import read_table
from mono_jax.data.histories import Histories
from mono_jax.data.tables import Reading
from mono_jax.errors import InputError
from mono_jax.exact.model import ExactModel, probability
from mono_jax.tables.threads import ahead
from mono_jax.workflow.drift import Drift, stored_histograms
from mono_jax.workflow.models import open_model
from mono_jax.workflow.output import SHEET_ROWS, TABLES, destination, write_table
from mono_jax.workflow.points import Scale, id_column

_log = logging.getLogger(__name__)


class Scored(NamedTuple):
    """How many entities were scored, and the table of drift if one was asked for."""

    entities: int
    drift: pl.DataFrame | None


def score(
    model: Any,
    data: Any,
    out: str | PathLike[str] = "scores.csv",
    *,
    reasons: int = 3,
    scale: Scale = Scale(),
    drift: str | PathLike[str] | None = None,
    verbatim: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Scored:
    """Writes `score_table` for every entity, a batch at a time, in order of first appearance.

    Args:
        model: A fitted model or its file. Drift needs the file that `fit` wrote.
        data: A file, or a pandas or Polars frame.
        drift: A file for the table of drift from the training data.
        verbatim: Write ids to CSV as they are, even if a spreadsheet would run them.
        sheet, decimal, dates: As for `read_table`.
    """
    path = destination(out, TABLES, data)
    drift_path = None if drift is None else destination(drift, TABLES, data)
    if drift_path and drift_path.resolve() == path.resolve():
        raise InputError(f"the scores and the drift cannot both go to {path}")
    if reasons < 0:
        raise InputError(f"the number of reasons cannot be {reasons}")
    scorer = open_model(model)
    if scorer.schema is None:
        raise InputError("this model was fitted on arrays; a table needs one fitted with a schema")
    monitor = drift_path and Drift(scorer.names, stored_histograms(model, len(scorer.names)))
    table = read_table(data, scorer.schema, sheet=sheet, decimal=decimal, dates=dates)
    reading = Reading(table, scorer.schema)
    if path.suffix.lower() == ".xlsx" and len(reading) > SHEET_ROWS:
        raise InputError(
            f"{path}: {len(reading):,} rows do not fit a sheet; write .csv or .parquet"
        )

    def batch(histories: Histories) -> pl.DataFrame:
        scores = score_table(scorer, histories, reasons, scale)
        if monitor:
            monitor.add(histories, scores["log_odds"].to_numpy())
        return scores

    write_table(path, ahead(batch, reading), verbatim)
    for note in reading.notes():
        _log.warning(note)
    if not (monitor and drift_path):
        return Scored(len(reading), None)
    write_table(drift_path, [moved := monitor.table()], verbatim)
    return Scored(len(reading), moved)


def score_table(
    model: ExactModel, histories: Histories, reasons: int = 3, scale: Scale = Scale()
) -> pl.DataFrame:
    """The id, log-odds, probability, points and reasons of each entity.

    A reason is an input that raises the log-odds above `base`, their mean in training. The largest
    come first, and `other` is what the rest add, so base + Σ contribution + other = log-odds.
    """
    logits = model.decision_function(histories)
    columns = {
        id_column(model.schema): _ids(histories),
        "log_odds": logits,
        "probability": probability(logits),
        "points": scale.points(logits),
    }
    return pl.DataFrame(columns | (_reasons(model, histories, reasons) if reasons else {}))


def _ids(histories: Histories) -> pl.Series:
    ids = np.arange(len(histories)) if histories.ids is None else histories.ids
    return pl.Series(ids.tolist() if ids.dtype == object else ids)


def _reasons(model: ExactModel, histories: Histories, count: int) -> dict[str, Any]:
    base, parts = model.contributions(histories)
    names, parts = _by_declared_input(model, parts)
    labels, entities = pl.Series([*names, None]), np.arange(len(parts))
    columns: dict[str, Any] = {}
    for rank in range(1, min(count, len(names)) + 1):
        top = parts.argmax(axis=1)
        amount = np.maximum(parts[entities, top], 0.0)
        parts[entities, top] -= amount
        columns[f"reason_{rank}"] = labels.gather(np.where(amount > 0, top, len(names)))
        columns[f"contribution_{rank}"] = amount
    # NumPy's own sum would change its order, and so its last bit, with the size of the batch.
    return columns | {"other": sum(parts.T), "base": np.full(len(parts), base)}


def _by_declared_input(
    model: ExactModel, parts: Float[np.ndarray, "entity input"]
) -> tuple[list[str], Float[np.ndarray, "entity declared"]]:
    """Counts the flag of a free code toward the input that holds the code."""
    free = model.schema.free if model.schema else {}
    owners = {f"{name}={code}": name for name, codes in free.items() for code in codes}
    totals: dict[str, np.ndarray] = {}
    for name, part in zip(model.names, parts.T, strict=True):
        owner = owners.get(name, name)
        totals[owner] = totals.get(owner, 0.0) + part
    return list(totals), np.column_stack(list(totals.values()))
