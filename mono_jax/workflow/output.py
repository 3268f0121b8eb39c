"""Files that the commands write. Each replaces an older one only once it is whole."""

import contextlib
import gzip
import logging
import tempfile
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import polars as pl

from mono_jax.errors import InputError

TABLES = (".csv", ".csv.gz", ".parquet", ".xlsx")
SHEET_ROWS = 1_048_575

_FORMULA = r"^\s*([=+@]|-[0-9]*[^0-9])"  # the id -17 is no formula

_log = logging.getLogger(__name__)


def destination(out: str | PathLike[str], suffixes: tuple[str, ...], *inputs: object) -> Path:
    """Checks, before any work, that `out` can be written and is none of the command's `inputs`."""
    path = Path(out)
    if not path.name.lower().endswith(suffixes):
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir() or path.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"cannot write {path}: {cause}")
    for other in (Path(each) for each in inputs if isinstance(each, str | PathLike)):
        if path.exists() and other.exists() and path.samefile(other):
            raise InputError(f"cannot write {path}: this command reads it; choose another name")
    return path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file, in a folder of its own, that becomes `path` if the block ends well."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".mono-jax-") as folder:
            yield (draft := Path(folder, path.name))
            if path.exists():
                draft.chmod(path.stat().st_mode)  # a private file stays private
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_table(path: Path, batches: Iterable[pl.DataFrame], verbatim: bool = False) -> None:
    """Streams rows into a file of one of the kinds in `TABLES`.

    A workbook and Parquet mark text as text. CSV cannot, so there a cell that a spreadsheet would
    run as a formula gets an apostrophe in front, unless `verbatim`.
    """
    name = path.name.lower()
    with replacing(path) as draft:
        if name.endswith(".parquet"):
            _parquet(draft, batches)
        elif name.endswith(".xlsx"):
            _workbook(draft, batches)
        else:
            with gzip.open(draft, "wb", 1) if name.endswith(".gz") else draft.open("wb") as file:
                for index, batch in enumerate(batches if verbatim else _defused(path, batches)):
                    file.write(batch.write_csv(include_header=index == 0).encode())


def _defused(path: Path, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    def defuse(text: pl.Series) -> pl.Series:
        return ("'" + text).zip_with(text.str.contains(_FORMULA), text).alias(text.name)

    count = 0
    for batch in batches:
        texts = [column for column in batch if column.dtype == pl.String]
        count += sum(int(text.str.contains(_FORMULA).sum()) for text in texts)
        batch = batch.with_columns(*map(defuse, texts))
        batch.columns = defuse(pl.Series(batch.columns)).to_list()
        yield batch
    if count:
        _log.warning(
            f"{path}: {count:,} cells would run as formulas in a spreadsheet, and now start with "
            "an apostrophe; .xlsx and .parquet keep them as they are"
        )


def _parquet(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    parts = []
    for index, batch in enumerate(batches):
        parts.append(path.with_name(f"{index}.part"))
        batch.write_parquet(parts[-1], compression="uncompressed")
    pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)


def _workbook(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        try:
            text = WriteOnlyCell(sheet, value)
        except IllegalCharacterError:
            raise InputError(f"a workbook cannot hold {value!r}; write .csv or .parquet") from None
        text.data_type = "s"
        return text

    try:
        for index, batch in enumerate(batches):
            for row in [batch.columns] * (index == 0) + batch.rows():
                sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # which also removes the sheet's temporary file
