"""Cells to the values of an input or an outcome, under the schema's codes and levels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.tables.numbers import GAPS, Numbers, is_gap, looks_numeric
from mono_jax.tables.source import Cells, Table, fold, listed

MAX_LEVELS = 1_000

Values = Float[np.ndarray, " row"]


class Inputs:
    """Reads a table's inputs, and counts the levels that the schema does not know.

    Args:
        training: Whether an unknown level is an error. When scoring it is a gap.

    Attributes:
        empty: The columns that have held no value so far.
        binary: The schema's or, if it leaves them open in training, the inputs that have held
            nothing but 0 and 1 so far.
    """

    def __init__(self, schema: Schema, numbers: Numbers, training: bool) -> None:
        self.schema, self.numbers, self.training = schema, numbers, training
        self.unseen: dict[str, Counter[str]] = defaultdict(Counter)
        self.empty = dict.fromkeys(
            c for n in (*schema.series, *schema.static) for c in schema.of(n)
        )
        self._finds_binary = training and schema.binary is None
        numeric = [name for name in (*schema.series, *schema.static) if name not in schema.levels]
        self.binary = numeric if self._finds_binary else list(schema.binary or ())

    def read(self, name: str, cells: Cells) -> list[Values]:
        """An input's values, then the flag of each of its free codes. A flag is NaN at a gap."""
        free = self.schema.free.get(name, ())
        codes = (*free, *self.schema.missing.get(name, ()))
        levels = self.schema.levels.get(name, ())
        if levels:
            found = self._positions(name, cells, [*levels, *map(str, codes)])
            values, matches = found, [found == len(levels) + k for k in range(len(codes))]
        else:
            words = [code for code in codes if isinstance(code, str)]
            found = _find(cells, words) if words else np.empty(0)
            if words:
                uncoded = cells.text() if cells.is_text else cells.values
                cells = replace(cells, values=uncoded.set(pl.Series(found >= 0), None))
            values = self.numbers.read(cells, name in self.binary)
            matches = [found == words.index(c) if c in words else values == c for c in codes]
            if self._finds_binary and name in self.binary:
                plain = [0, 1, *(code for code in codes if code not in words)]
                if not np.isin(values[~np.isnan(values)], plain).all():
                    self.binary.remove(name)
        if cells.column in self.empty and not np.isnan(values).all():
            del self.empty[cells.column]
        if not codes:
            return [values]
        values = np.where(np.any(matches, axis=0), np.nan, values)
        gap = np.isnan(values) & ~np.any(matches[: len(free)], axis=0)
        return [values, *(np.where(gap, np.nan, match) for match in matches[: len(free)])]

    def outcome(self, name: str, cells: Cells) -> Values:
        """0, 1, or NaN for an empty cell."""
        if levels := self.schema.levels.get(name):
            return self._positions(name, cells, levels)
        problem = "is not 0 or 1; if the outcome has two other values, declare them in levels"
        if cells.is_text:
            distinct, _ = cells.distinct()
            distinct.refuse(~looks_numeric(distinct.text()) & ~is_gap(distinct.text()), problem)
        values = self.numbers.read(cells, binary=True)
        cells.refuse((values != 0) & (values != 1) & ~np.isnan(values), problem)
        return values

    def _positions(self, name: str, cells: Cells, levels: Sequence[str]) -> Values:
        found = _find(cells, levels)
        unknown = cells.where(pl.Series(np.isnan(found)))
        unknown = unknown.where(~is_gap(unknown.text()))
        if self.training or name == self.schema.outcome:
            unknown.refuse(unknown.values.is_not_null(), f"is not one of {listed(levels)}")
        elif len(unknown.values):
            self.unseen[name].update(unknown.text().to_list())
        return found


def find_levels(table: Table, schema: Schema) -> dict[str, list[str]]:
    """The levels of each free input that is mostly text and has none declared."""
    inputs = {**schema.series, **schema.static}
    names = [n for n, direction in inputs.items() if direction == 0 and n not in schema.levels]
    if not names:
        return {}
    counts: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
    for chunk in table.chunks([column for name in names for column in schema.of(name)]):
        for name in names:
            texts = [chunk[column].text() for column in schema.of(name) if chunk[column].is_text]
            counts[name] += [text.drop_nulls().alias("text").value_counts() for text in texts]
    levels = {n: _levels(table, schema, n, pl.concat(c)) for n, c in counts.items() if c}
    return {name: found for name, found in levels.items() if found}


def _levels(table: Table, schema: Schema, name: str, counts: pl.DataFrame) -> list[str]:
    codes = [str(code) for code in (*schema.missing.get(name, ()), *schema.free.get(name, ()))]
    text = counts["text"]
    filled, numeric = ~is_gap(text) & ~text.is_in(codes), looks_numeric(text)
    if counts["count"].filter(filled & numeric).sum() >= counts["count"].filter(filled).sum() / 2:
        return []
    if text.n_unique() > MAX_LEVELS:
        raise InputError(
            f"{table.name}, column {name!r}: {text.n_unique():,} levels are more than the limit "
            f"of {MAX_LEVELS:,}; group them or leave the column out"
        )
    dropped = {*map(level_key, codes), *(set(GAPS) - {"na"})}  # "NA" is often a place
    commonest_last = counts.group_by("text").sum().sort("count", "text")["text"]
    spellings = {level_key(level): level for level in commonest_last}
    return [spellings[key] for key in sorted(spellings.keys() - dropped)]


def _find(cells: Cells, levels: Sequence[str]) -> Values:
    """Each cell's position among `levels`, or NaN. Letter case counts only if it has to."""
    keys = Counter(map(level_key, levels))
    loose = {level_key(level): k for k, level in enumerate(levels) if keys[level_key(level)] == 1}
    exact = {level: k for k, level in enumerate(levels)}
    distinct, places = cells.distinct()
    found = [t and exact.get(t, loose.get(level_key(t))) for t in distinct.text()]
    return np.array(found, dtype=np.float64)[places]


def level_key(level: str) -> str:
    """A frame turns the level 2 into 2.0 when its column has a gap."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(level))
