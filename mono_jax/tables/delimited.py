"""CSV files, with any of the usual separators."""

import csv
import io
from pathlib import Path

import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError
from mono_jax.tables.header import HEAD_ROWS, Header, find_header
from mono_jax.tables.source import Table

SEPARATORS = ",;\t|"


def open_delimited(file: Path, schema: Schema | None) -> Table:
    """The separator is the one that gives the best header. Every cell is read as text."""
    lines = pl.scan_lines(file, glob=False)
    top = lines.head(HEAD_ROWS).collect().to_series()
    old_mac = len(top) == 1 and "\r" in top[0]
    if old_mac:
        lines = lines.select(pl.col("line").str.split("\r").explode())
        top = lines.head(HEAD_ROWS).collect().to_series()
    head = "\n".join(top).removeprefix("\ufeff")
    if "\0" in head:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8")
    if not head.strip():
        raise InputError(f"{file} is empty")
    headers = {
        separator: find_header(list(csv.reader(io.StringIO(head), delimiter=separator)), schema)
        for separator in SEPARATORS
    }
    separator = max(headers, key=lambda s: (headers[s].held, _whole_names(headers[s])))
    header = headers[separator]
    if schema is None or header.held:  # otherwise the missing column is the thing to report
        _check_widths(file, lines, separator, header)
    body = pl.scan_csv(
        file,
        has_header=False,
        separator=separator,
        eol_char="\r" if old_mac else "\n",
        skip_rows=header.row,
        schema=header.types,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
    )
    return header.table(str(file), body, schema, points_group=separator != ",")


def _whole_names(header: Header) -> int:
    """Under the wrong separator, such as a decimal comma, the right one is left inside cells."""
    return sum(bool(name) and set(name).isdisjoint(SEPARATORS) for name in header.names)


def _check_widths(file: Path, lines: pl.LazyFrame, separator: str, header: Header) -> None:
    """Refuses a row with too few or too many cells: its values may be in the wrong columns.

    Polars pads a short row and names no row when one is long. So the separators outside quotes are
    counted here, on each line and then over the lines that a quoted cell joins into a row.
    """
    line, odd, ends_open = pl.col("line"), pl.col("odd"), pl.col("ends_open")
    width, header_row = len(header.names), header.row
    starts_open = ends_open ^ odd
    bare = pl.when(starts_open).then('"' + line).otherwise(line).str.replace_all('"[^"]*"?', "")
    wrong = (
        lines.with_columns(quotes=line.str.count_matches('"', literal=True))
        .with_columns(odd=pl.col("quotes") % 2 == 1)
        .with_columns(ends_open=odd.cum_sum() % 2 == 1)
        .with_columns(row=(~starts_open).cum_sum())
        .filter((pl.col("quotes") > 0) | ends_open | (_cuts(line, separator) != width - 1))
        .with_columns(cuts=_cuts(bare, separator))
        .filter(odd | ends_open | (pl.col("cuts") != width - 1))
        .group_by("row")
        .agg(
            cells=pl.col("cuts").sum() + 1,
            unclosed=odd.sum() % 2 == 1,
            filled=line.str.contains(rf"[^\s{separator}]").any(),
        )
        .filter(
            "filled", pl.col("unclosed") | (pl.col("cells") != width) & (pl.col("row") > header_row)
        )
    )
    for row, cells, unclosed, _ in wrong.bottom_k(1, by="row").collect(engine="streaming").rows():
        counts = f"the header in row {header_row} has {width} cells, and this row {cells}"
        raise InputError(f"{file}, row {row}: {'a quote is never closed' if unclosed else counts}")


def _cuts(line: pl.Expr, separator: str) -> pl.Expr:
    return line.str.count_matches(separator, literal=True)
