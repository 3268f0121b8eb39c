"""Finds the header among a file's first rows, under any titles and notes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mono_jax.data.schema import Schema
from mono_jax.tables.source import fold, positions

HEAD_ROWS = 100

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    """A candidate for the header. Of two, the greater is the better.

    Attributes:
        held: How many of the schema's names it holds.
        filled: How many of its cells are filled.
        above: How many rows lie above it.
    """

    held: int
    filled: int
    above: int
    names: tuple[str, ...]

    def keys(self, schema: Schema | None) -> tuple[str, ...]:
        """`Table.keys`. Where there is an id, the columns that are not used need not be read."""
        if schema is None or schema.id is None:
            return tuple(map(str, range(len(self.names))))
        named = filter(None, [*schema.scoring_columns, schema.outcome])
        return tuple(str(k) for column in named for k in positions(self.names, column))


def find_header(rows: Rows, schema: Schema | None) -> Header:
    """The first row with the most of the schema's names, or else the last row above the numbers."""
    rows = [[cell.strip() for cell in row] for row in rows] or [[]]
    wanted = set(map(fold, schema.scoring_columns if schema else ()))
    held = [len(wanted.intersection(map(fold, row))) for row in rows]
    index = held.index(max(held)) if any(held) else _last_above_numbers(rows)
    return Header(held[index], sum(map(bool, rows[index])), index, tuple(rows[index]))


def _last_above_numbers(rows: Rows) -> int:
    filled = [sum(map(bool, row)) for row in rows]
    first, *others = [k for k, count in enumerate(filled) if count >= 0.8 * max(filled)]
    for k in range(first + 1, len(rows)):
        if any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in rows[k]):
            return max([first, *(other for other in others if other < k)])
    return first
