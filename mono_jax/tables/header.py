"""Finds the header among a file's first rows, under any titles and notes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.tables.numbers import GAPS, TRUTHS
from mono_jax.tables.source import ROW, Table, fold, positions

HEAD_ROWS = 100

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    """A candidate for the header.

    Attributes:
        held: How many of the schema's names it holds.
        above: How many rows lie above it.
    """

    held: int
    above: int
    names: tuple[str, ...]

    @property
    def row(self) -> int:
        """Its number, as a spreadsheet counts."""
        return self.above + 1

    @property
    def types(self) -> dict[str, type[pl.String]]:
        """The columns of the rows below it, all of text."""
        return {str(k): pl.String for k in range(len(self.names))}

    def table(
        self, name: str, body: pl.LazyFrame, schema: Schema | None, points_group: bool
    ) -> Table:
        """The table of the rows below it."""
        keys = tuple(self.types)
        if schema is not None and schema.id is not None:  # unused columns then need not be read
            named = filter(None, [*schema.scoring_columns, schema.outcome])
            keys = tuple(str(k) for column in named for k in positions(self.names, column))
        body = body.with_row_index(ROW, offset=self.row + 1)
        return Table(name, self.names, body, self.row, keys, points_group=points_group)


def find_header(rows: Rows, schema: Schema | None) -> Header:
    """The first row with the most of the schema's names, or else the last row above the numbers."""
    rows = [[cell.strip() for cell in row] for row in rows] or [[]]
    wanted = set(map(fold, schema.scoring_columns if schema else ()))
    held = [len(wanted.intersection(map(fold, row))) for row in rows]
    index = held.index(max(held)) if any(held) else _last_above_numbers(rows)
    return Header(held[index], index, tuple(rows[index]))


def _last_above_numbers(rows: Rows) -> int:
    """The first full row, or the next if that too is all names and values follow it at once."""
    filled = [sum(map(bool, row)) for row in rows]
    first = next(k for k, count in enumerate(filled) if count >= 0.6 * max(filled))
    valued = [any(map(_is_value, row)) for row in rows[first + 1 : first + 3]]
    return first + (valued == [False, True] and filled[first + 1] >= filled[first])


def _is_value(cell: str) -> bool:
    return cell.lower() in (*GAPS, *TRUTHS) or bool(re.fullmatch(r"[-+]?[\d.,]+", cell))
