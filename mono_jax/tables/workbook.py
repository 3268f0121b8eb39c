"""Excel and OpenDocument workbooks."""

from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from mono_jax.data.schema import Schema
from mono_jax.errors import InputError, require_known
from mono_jax.tables.header import HEAD_ROWS, find_header
from mono_jax.tables.source import Table, as_text, listed, unreadable


def open_workbook(file: Path, schema: Schema | None, sheet: str | None, mark: str) -> Table:
    """The sheet that holds the schema's names or, without a schema, the longest.

    Cells become text, since a column can mix types. `polars.read_excel` would round the numbers of
    such a column, and turn #DIV/0! into a gap.
    """
    sheets = _sheets(file, sheet, mark)
    headers = {name: find_header(rows[:HEAD_ROWS], schema) for name, rows in sheets.items()}
    if not any(any(header.names) for header in headers.values()):
        raise InputError(f"{file} is empty")
    best = max(sheets, key=lambda name: (headers[name].held, len(sheets[name])))
    header = headers[best]
    if header.held and len(tied := [n for n, h in headers.items() if h.held == header.held]) > 1:
        raise InputError(f"{file} has these columns on the sheets {listed(tied)}; set sheet")
    body = pl.LazyFrame(sheets[best][header.row :], schema=header.types, orient="row")
    name = f"{file}, sheet {best!r}" if len(sheets) > 1 or sheet else str(file)
    return header.table(name, body, schema, points_group=True)


def _sheets(file: Path, only: str | None, mark: str) -> dict[str, list[list[str]]]:
    def text(cell: object) -> str:
        return cell.value if isinstance(cell, CellError) else as_text(cell, mark)

    try:
        with CalamineWorkbook.from_path(file) as book:
            names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            require_known(f"sheet of {file}:", filter(None, [only]), names)
            chosen = [only] if only else names
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    except CalamineError as error:
        raise unreadable(str(file), error) from None
    cells = {s.name: s.to_python(skip_empty_area=False, preserve_errors=True) for s in sheets}
    return {name: [list(map(text, row)) for row in rows] for name, rows in cells.items()}
