"""Divisions of the entities, within which a score should still rank and be calibrated."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Int

from mono_jax.data.histories import Histories
from mono_jax.data.schema import Schema
from mono_jax.data.tables import entity_column
from mono_jax.tables.source import Table

MOST_STATIC = 8
MOST_LEVELS = 12
FEW_NUMBERS = 8


class Division(NamedTuple):
    """Each entity's segment, as a place in `labels`."""

    name: str
    labels: Sequence[str]
    segment: Int[np.ndarray, " entity"]


def segments_of(
    histories: Histories, schema: Schema, table: Callable[[], Table], columns: Sequence[str]
) -> list[Division]:
    """By the named columns, by the first static inputs, and by how much of a history is there.

    Args:
        table: Opens the data again, for a column that is not an input.
    """
    divisions = []
    inputs = {c.name: (c, x) for c, x in zip(histories.columns, histories.static.T, strict=True)}
    for name in dict.fromkeys([*columns, *list(schema.static)[:MOST_STATIC]]):
        if name in inputs:
            column, x = inputs[name]
            levels = column.levels
            divisions.append(_by_level(name, levels, x) if levels else _by_size(name, x))
        else:
            divisions.append(_by_column(name, entity_column(table(), schema, name, gaps=True)))
    if histories.series:
        share = histories.observed[:, :, : len(schema.series)].mean(axis=(1, 2))
        divisions.append(_by_size("% of the history observed", np.round(100 * share)))
    return [each for each in divisions if len(np.unique(each.segment)) > 1]


def _by_column(name: str, values: np.ndarray) -> Division:
    text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and text.n_unique() > MOST_LEVELS:
        return _by_size(name, numbers.to_numpy())
    codes = text.rank("dense").cast(pl.Float64) - 1
    return _by_level(name, text.drop_nulls().unique().sort().to_list(), codes.to_numpy())


def _by_level(name: str, levels: Sequence[str], codes: np.ndarray) -> Division:
    """The commonest levels, then the rest together, then the gaps."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    places = np.full(len(levels) + 1, len(shown))
    places[shown], places[-1] = np.arange(len(shown)), len(shown) + 1
    labels = [*(levels[k] for k in shown), "(the rest)", "(empty)"]
    return Division(name, labels, places[np.nan_to_num(codes, nan=-1).astype(int)])


def _by_size(name: str, x: np.ndarray) -> Division:
    """Each value if there are few, or else quartiles."""
    seen = x[~np.isnan(x)]
    ends = distinct = np.unique(seen)
    if len(distinct) > FEW_NUMBERS:
        ends = np.unique(np.quantile(seen, (0.25, 0.5, 0.75, 1), method="lower"))
    starts = distinct[distinct.searchsorted([-np.inf, *ends[:-1]], "right")[: len(ends)]]
    labels = [
        f"{end:,.7g}" if start == end else f"{start:,.7g} to {end:,.7g}"
        for start, end in zip(starts, ends, strict=True)
    ]
    return Division(name, [*labels, "(empty)"], ends.searchsorted(x))
