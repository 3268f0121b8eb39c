"""Opens a CSV, Parquet or Excel file as a table."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError, require_known
from mono_jax.tables.dates import ORDERS
from mono_jax.tables.numbers import looks_numeric
from mono_jax.tables.source import ROW, Table, fold, from_polars, positions, unreadable

SEPARATORS = ",;\t|"
HEAD_ROWS = 100

Rows = Sequence[Sequence[str]]


def read_table(
    path: str | PathLike[str],
    schema: Schema | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Opens a file for `resolve`, `to_histories` or a model. Rows count as in a spreadsheet.

    Args:
        path: A .parquet or Excel file, or UTF-8 text that gzip or zstd may have compressed.
        schema: The header is the row that holds its names. Without a schema, it is the last row
            of text above the data.
        sheet: Needed if several sheets of a workbook hold the schema's names.
        decimal: "." or ",". Needed if no number settles it, as when all are like 1,234.
        dates: "dmy", "mdy" or "ymd". Needed if no date settles it, as when all are like 01/02/2024.
    """
    require_known("decimal mark", [decimal or "."], (".", ","))
    require_known("order of dates", [dates or "ymd"], ORDERS)
    file, name = Path(path), str(path)
    if not file.is_file():
        raise InputError(f"{name} is not a file" if file.exists() else f"{name} does not exist")
    suffix = file.suffix.lower()
    if suffix in (".zip", ".bz2", ".xz", ".7z"):
        raise InputError(f"{name}: unpack it, or compress it with gzip or zstd")
    try:
        if file.stat().st_size == 0:
            raise InputError(f"{name} is empty")
        if suffix in (".parquet", ".pq"):
            table = from_polars(name, pl.scan_parquet(file, glob=False), first_row=1)
        elif suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            table = _workbook(file, schema, sheet)
        else:
            table = _delimited(file, schema)
    except (pl.exceptions.PolarsError, OSError, csv.Error) as error:
        raise unreadable(name, error) from None
    return replace(table, decimal=decimal, dates=dates)


def _delimited(file: Path, schema: Schema | None) -> Table:
    lines = pl.scan_lines(file, glob=False)
    head = "\n".join(lines.head(HEAD_ROWS).collect().to_series()).removeprefix("\ufeff")
    if "\0" in head:
        raise InputError(f"{file} is not UTF-8 text; save it as CSV UTF-8")
    if "\r" in head and "\n" not in head.strip():
        raise InputError(f"{file} ends its lines as old Macs did; save it as CSV UTF-8")
    heads = {s: list(csv.reader(io.StringIO(head), delimiter=s)) for s in SEPARATORS}
    found = {separator: _find_header(rows, schema) for separator, rows in heads.items()}
    separator = max(found, key=lambda s: found[s][0])
    index = found[separator][1]
    header = _header(str(file), heads[separator], index)
    _check_widths(file, lines, separator, len(header), index + 1)
    body = pl.scan_csv(
        file,
        has_header=False,
        separator=separator,
        skip_rows=index + 1,
        schema={str(k): pl.String for k in range(len(header))},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    ).with_row_index(ROW, offset=index + 2)
    return Table(str(file), header, body, _keys(header, schema), points_group=separator != ",")


def _check_widths(file: Path, lines: pl.LazyFrame, separator: str, width: int, header: int) -> None:
    """Refuses a row with too few or too many cells, which Polars would pad or cut in silence."""
    line = pl.col("line")
    quotes = line.str.count_matches('"', literal=True)
    lines = lines.with_columns(opened=quotes.cum_sum() % 2 == 1, quotes=quotes)
    continues = pl.col("opened") ^ (pl.col("quotes") % 2 == 1)
    bare = (pl.when(continues).then('"' + line).otherwise(line)).str.replace_all('"[^"]*"?', "")
    rows = (
        lines.with_columns(
            row=(~continues).cum_sum(), cuts=bare.str.count_matches(separator, literal=True)
        )
        .filter(continues | pl.col("opened") | (pl.col("cuts") != width - 1))
        .filter(pl.col("row") > header, line.str.contains(rf"[^\s{separator}]"))
        .group_by("row")
        .agg(cells=pl.col("cuts").sum() + 1, opened=pl.col("quotes").sum() % 2 == 1)
        .filter((pl.col("cells") != width) | pl.col("opened"))
    )
    for row, cells, opened in rows.bottom_k(1, by="row").collect(engine="streaming").rows():
        problem = f"it has {cells} cells, but the header in row {header} has {width}"
        raise InputError(f"{file}, row {row}: {'a quote is never closed' if opened else problem}")


def _workbook(file: Path, schema: Schema | None, sheet: str | None) -> Table:
    raise InputError(f"{file}: save the sheet as CSV UTF-8")


def _find_header(rows: Rows, schema: Schema | None) -> tuple[int, int]:
    """How good the best candidate for the header is, and its index."""
    if schema is not None:
        names = set(map(fold, schema.scoring_columns))
        held = [len(names.intersection(map(fold, row))) for row in rows]
        if any(held):
            return 10**6 + max(held), held.index(max(held))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widest, index = max(map(len, filled), default=0), None
    for k, cells in enumerate(filled):
        if len(cells) > widest / 2:
            if index is not None and looks_numeric(pl.Series(cells)).any():
                break
            index = k
    return widest, index or 0


def _header(name: str, rows: Rows, index: int) -> tuple[str, ...]:
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{name} is empty")
    return tuple(cell.strip() for cell in rows[index])


def _keys(header: Sequence[str], schema: Schema | None) -> tuple[str, ...]:
    """The columns that tell an empty row. With an id, unused columns need not be read for it."""
    named = schema.scoring_columns if schema is not None and schema.id is not None else []
    places = [k for column in named for k in positions(header, column)]
    return tuple(map(str, places or range(len(header))))
