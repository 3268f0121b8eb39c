"""Opens a CSV, Parquet or Excel file as a table."""

import csv
from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError, require_known
from mono_jax.tables.dates import ORDERS
from mono_jax.tables.delimited import open_delimited
from mono_jax.tables.source import Table, from_polars, unreadable
from mono_jax.tables.workbook import open_workbook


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
            table = open_workbook(file, schema, sheet, decimal or ".")
        else:
            table = open_delimited(file, schema)
    except (pl.exceptions.PolarsError, OSError, csv.Error) as error:
        raise unreadable(name, error) from None
    return replace(table, decimal=decimal, dates=dates)
