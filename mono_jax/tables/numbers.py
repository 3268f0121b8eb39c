"""Cells to numbers."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.tables.source import Cells, Table

GAPS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none")
TRUTHS = {"false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    """A number with this decimal mark, whose thousands may be set apart."""
    grouped = rf"[1-9][0-9]{{0,2}}([{_OTHER[mark]}\s'’][0-9]{{3}})+"
    digits = rf"([0-9]+|{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[-+−]?({digits})([eE][-+]?[0-9]+)?$"


def looks_numeric(text: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark, or a yes or no."""
    either = text.str.contains(f"{_pattern('.')}|{_pattern(',')}")
    return either | text.str.to_lowercase().is_in(list(TRUTHS))


class Numbers:
    """Reads the numbers of one table, which has one decimal mark.

    The first numbers that only one mark can explain settle it. Other rows can thus decide whether
    "1,234" is refused, but a table that keeps to one mark cannot have it misread.
    """

    def __init__(self, table: Table) -> None:
        self.mark = table.decimal

    def settle(self, columns: Iterable[Cells]) -> None:
        """Looks for the decimal mark in a chunk's columns of numbers."""
        if self.mark is not None:
            return
        votes, doubtful = {".": 0, ",": 0}, []
        for cells in columns:
            if cells.is_text:
                marked = cells.where(cells.values.cast(pl.String).str.contains("[.,]"))
                point, comma = (marked.text().str.contains(_pattern(mark)) for mark in ".,")
                votes["."] += int((point & ~comma).sum())
                votes[","] += int((comma & ~point).sum())
                doubtful.append(marked.where(point & comma))
        if any(votes.values()):
            self.mark = max(votes, key=votes.__getitem__)
            return
        for cells in doubtful:
            cells.refuse(
                cells.text().str.contains("[.,]" if cells.table.points_group else ","),
                "may have a decimal mark or a thousands separator; set decimal to '.' or ','",
            )
            self.mark = "." if len(cells.values) else self.mark

    def read(self, cells: Cells) -> Float[np.ndarray, " row"]:
        """The cells' values, with NaN at the gaps."""
        dtype = cells.values.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            numbers = cells.values.cast(pl.Float64)
        else:
            numbers = self._plain(cells)
        cells.refuse(numbers.is_infinite(), "is not a finite number")
        return numbers.to_numpy()

    def _plain(self, cells: Cells) -> pl.Series:
        """Nearly every column is read by one cast."""
        if cells.values.dtype == pl.String:
            text = cells.values
            if self.mark == ",":  # swapped, so that a point fails the cast
                text = text.str.replace_many(_OTHER)
            numbers = text.cast(pl.Float64, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
        return self._spelled(cells)

    def _spelled(self, cells: Cells) -> pl.Series:
        mark, text = self.mark or ".", cells.text()
        distinct = text.drop_nulls().unique()
        words = distinct.str.to_lowercase()
        bare = distinct.str.replace_all(rf"[{_OTHER[mark]}\s'’]", "")
        numbers = bare.str.replace_many({",": ".", "−": "-"}).cast(pl.Float64, strict=False)
        numbers = numbers.set(~distinct.str.contains(_pattern(mark)), None)
        if numbers.drop_nulls().is_in([0.0, 1.0]).all():  # "yes" among amounts is no number
            numbers = numbers.fill_null(words.replace_strict(TRUTHS, default=None))
        bad = text.is_in(distinct.filter(numbers.is_null() & ~words.is_in(GAPS)).implode())
        if bad.any():
            other = text.filter(bad).head(1).str.contains(_pattern(_OTHER[mark])).item()
            cells.refuse(
                bad,
                f"is not a number with {mark!r}, the decimal mark of this table"
                if other
                else "is not a number; correct it, or declare it in missing, free or levels",
            )
        return text.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)
