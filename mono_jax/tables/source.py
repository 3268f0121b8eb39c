"""A table from any source, read in chunks whose cells know where they came from."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from mono_jax.errors import InputError

ROW = "\0row"  # no user's column has this name
CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are yet to be read.

    Attributes:
        name: What messages call the table.
        header: The columns' names as the user wrote them.
        body: The rows. Column k is named `str(k)`, and `ROW` holds the numbers that messages use.
        header_row: The row that holds the header, if one does.
        keys: A row is skipped as empty if these columns of `body` are.
        decimal: The decimal mark, if the user gave it.
        dates: The order of day, month and year, if the user gave it.
        points_group: Whether the source is of a kind that may write 1234 as 1.234.
    """

    name: str
    header: tuple[str, ...]
    body: pl.LazyFrame
    header_row: int | None = None
    keys: tuple[str, ...] = ()
    decimal: str | None = None
    dates: str | None = None
    points_group: bool = False

    def has(self, column: str) -> bool:
        """Whether a column has this name, whatever its letter case and spacing."""
        return bool(positions(self.header, column))

    def chunks(self, columns: Sequence[str]) -> Iterator[dict[str, "Cells"]]:
        """The named columns, a bounded number of rows at a time."""
        places = {column: str(self.position(column)) for column in columns}
        needed = dict.fromkeys([ROW, *places.values(), *self.keys])
        size, empty = max(1, CHUNK_CELLS // len(needed)), True
        try:
            for chunk in self.body.select(*needed).collect_batches(chunk_size=size):
                if len(chunk := self._without_empty_rows(chunk)):
                    empty = False
                    yield {n: Cells(self, n, chunk[k], chunk[ROW]) for n, k in places.items()}
        except pl.exceptions.PolarsError as error:
            raise unreadable(self.name, error) from None
        if empty:
            raise InputError(f"{self.name} has no rows of data")

    def error(self, column: str, row: int, problem: str) -> InputError:
        """The error for one cell."""
        return InputError(f"{self.name}, column {column!r}, row {row}: {problem}")

    def position(self, column: str) -> int:
        """Where a column is in `header`."""
        found = positions(self.header, column)
        if len(found) > 1:
            raise InputError(
                f"{self.name} has {column!r} twice, as columns {found[0] + 1} and {found[1] + 1}"
            )
        if not found:
            near = get_close_matches(column, self.header, n=1)
            hint = f"the nearest is {near[0]!r}" if near else f"it has {listed(self.header)}"
            where = f" in row {self.header_row}" if self.header_row else ""
            raise InputError(f"{self.name} has no column {column!r}{where}; {hint}")
        return found[0]

    def _without_empty_rows(self, chunk: pl.DataFrame) -> pl.DataFrame:
        filled = [pl.col(key).str.strip_chars().fill_null("") != "" for key in self.keys]
        if not filled or chunk.select(filled[0].all()).item():
            return chunk
        return chunk.filter(pl.any_horizontal(filled))


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of one column."""

    table: Table
    column: str
    values: pl.Series
    rows: pl.Series

    @property
    def is_text(self) -> bool:
        return self.values.dtype in (pl.String, pl.Categorical, pl.Enum)

    def text(self) -> pl.Series:
        """The cells as trimmed text, with null for an empty one."""
        values = self.values.fill_nan(None) if self.values.dtype.is_float() else self.values
        if not is_readable(values.dtype):
            raise self.error(0, f"values of type {values.dtype} cannot be read; give numbers")
        return values.cast(pl.String).str.strip_chars().replace("", None)

    def where(self, keep: pl.Series) -> Self:
        """The cells at which `keep` is true."""
        return replace(self, values=self.values.filter(keep), rows=self.rows.filter(keep))

    def head(self, count: int) -> Self:
        """The first cells."""
        return replace(self, values=self.values.head(count), rows=self.rows.head(count))

    def distinct(self) -> tuple[Self, Int[np.ndarray, " row"]]:
        """The first cell with each content, in order, and each cell's place among those."""
        text = self.values if self.values.dtype == pl.String else self.text()
        codes = (text.cast(pl.Categorical(pl.Categories.random())).to_physical() + 1).fill_null(0)
        slots, first = codes.to_numpy(), codes.arg_unique()
        places = np.empty(slots.max(initial=0) + 1, dtype=np.int64)
        places[slots[first.to_numpy()]] = np.arange(len(first))
        distinct = replace(self, values=self.values.gather(first), rows=self.rows.gather(first))
        return distinct, places[slots]

    def error(self, index: int, problem: str) -> InputError:
        """The error for the cell at `index`."""
        return self.table.error(self.column, self.rows[index], problem)

    def refuse(self, bad: pl.Series | Bool[np.ndarray, " row"], problem: str) -> None:
        """Raises for the first bad cell, with its content followed by `problem`."""
        if bad.any():
            index = int(pl.Series(bad).arg_true()[0])
            value = self.text()[index]
            shown = "an empty cell" if value is None else repr(value[:60])
            raise self.error(index, f"{shown} {problem}")


def as_table(frame: Any) -> Table:
    """Wraps a pandas or Polars frame. Its rows count from 0."""
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return from_polars("the frame", frame.lazy(), first_row=0)
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        named = [name for name in frame.index.names if name is not None and name not in frame]
        columns = [*frame.items(), *((n, frame.index.get_level_values(n)) for n in named)]
        body = pl.LazyFrame({str(k): _from_pandas(c) for k, (_, c) in enumerate(columns)})
        return Table("the frame", tuple(str(n) for n, _ in columns), body.with_row_index(ROW))
    kind = type(frame).__name__
    raise InputError(f"expected a file's path, or a pandas or Polars frame, not {kind}")


def from_polars(name: str, frame: pl.LazyFrame, first_row: int) -> Table:
    """A table whose columns already have names and types."""
    header = tuple(frame.collect_schema())
    body = frame.select(pl.nth(k).alias(str(k)) for k in range(len(header)))
    return Table(name, header, body.with_row_index(ROW, offset=first_row))


def is_readable(dtype: pl.DataType) -> bool:
    """Whether a type holds numbers, text or dates. A duration would need a unit."""
    return not dtype.is_nested() and dtype not in (pl.Duration, pl.Object, pl.Binary)


def as_text(value: object, mark: str = ".") -> str:
    """A typed value from a column of mixed types, as text that reads back as the same value."""
    if not isinstance(value, float):
        return str(value)
    text = str(float(value)).removesuffix(".0").replace(".", mark)
    return text + "0" * (text[-4:-3] == mark and text[-3:].isdigit())  # 1.234 could be thousands


def fold(text: str) -> str:
    """What remains of a name when letter case, spacing and Unicode form are ignored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def positions(header: Sequence[str], column: str) -> list[int]:
    """Where a column is: under its exact name if that is there, else under its folded one."""
    exact = [k for k, name in enumerate(header) if name == column]
    return exact or [k for k, name in enumerate(header) if fold(name) == fold(column)]


def listed(names: Sequence[object], most: int = 8) -> str:
    """The first few of some names, for a message."""
    return ", ".join(repr(name)[:40] for name in names[:most]) + ", ..." * (len(names) > most)


def unreadable(name: str, error: Exception) -> InputError:
    """The error for a file that its reader gave up on."""
    cause = str(error).strip().partition("\n")[0][:200]
    if re.search("utf-?8", cause, re.IGNORECASE):
        return InputError(f"{name} is not UTF-8 text; save it as CSV UTF-8")
    return InputError(f"{name} cannot be read: {cause}")


def _from_pandas(column: Any) -> pl.Series:
    """`polars.from_pandas` needs PyArrow, and refuses a column that mixes text and numbers."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    try:
        codes, distinct = column.factorize()
    except TypeError:  # lists and the like, which are refused if the schema names them
        codes, distinct = column.astype(str).factorize()
    values = distinct.tolist()
    kinds = {type(value) for value in values}
    if len(kinds) > 1 or not kinds <= {bool, int, float} or max(values, default=0) >= 2**63:
        values = [as_text(value) for value in values]
    return pl.Series([*values, None]).gather(codes)
