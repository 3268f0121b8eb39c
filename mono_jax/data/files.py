"""Opens a CSV, Parquet or Excel file, or a frame, as a table."""

import csv
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError, require_known
from mono_jax.tables.dates import ORDERS
from mono_jax.tables.delimited import open_delimited
from mono_jax.tables.source import Table, as_table, from_polars, unreadable
from mono_jax.tables.workbook import open_workbook


def read_table(
    data: Any,
    schema: Schema | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Opens a table. A file's rows count as in a spreadsheet, and a frame's from 0.

    Args:
        data: A pandas or Polars frame; or the path of a .parquet or Excel file, or of UTF-8 text
            that gzip or zstd may have compressed.
        schema: The header is the row that holds its names. Without a schema, it is the last row
            of text above the data.
        sheet: Needed if several sheets of a workbook hold the schema's names.
        decimal: "." or ",". Needed if no number settles it, as when all are like 1,234.
        dates: "dmy", "mdy" or "ymd". Needed if no date settles it, as when all are like 01/02/2024.
    """
    require_known("decimal mark", [decimal or "."], (".", ","))
    require_known("order of dates", [dates or "ymd"], ORDERS)
    table = (
        _open(data, schema, sheet, decimal) if isinstance(data, str | PathLike) else as_table(data)
    )
    return replace(table, decimal=decimal or table.decimal, dates=dates or table.dates)


def _open(
    path: str | PathLike[str], schema: Schema | None, sheet: str | None, decimal: str | None
) -> Table:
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
            return from_polars(name, pl.scan_parquet(file, glob=False), first_row=1)
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return open_workbook(file, schema, sheet, decimal or ".")
        return open_delimited(file, schema)
    except (pl.exceptions.PolarsError, OSError, csv.Error) as error:
        raise unreadable(name, error) from None
