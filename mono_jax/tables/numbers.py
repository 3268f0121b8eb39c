"""Cells to numbers."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.tables.source import Cells, Table

GAPS = ("na", "n/a", "#n/a", "<na>", "nan", "null")
TRUTHS = {"false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_OTHER = {".": ",", ",": "."}
_DOUBT = "may have a decimal mark or a thousands separator; set decimal to '.' or ','"


def _pattern(mark: str) -> str:
    """A number with this decimal mark, whose thousands may be set apart."""
    grouped = rf"[1-9][0-9]{{0,2}}([{_OTHER[mark]}\s'’][0-9]{{3}})+"
    digits = rf"([0-9]+|{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"^[-+−]?({digits})([eE][-+]?[0-9]+)?$"


def looks_numeric(text: pl.Series) -> pl.Series:
    """Whether each cell is a number under either decimal mark, or a yes or no."""
    either = text.str.contains(f"{_pattern('.')}|{_pattern(',')}")
    return either | text.str.to_lowercase().is_in(list(TRUTHS))


def is_gap(text: pl.Series) -> pl.Series:
    """Whether each cell is empty, or holds a word that software writes for an empty cell."""
    return text.str.to_lowercase().is_in(GAPS).fill_null(True)


class Numbers:
    """Reads the numbers of one table, which has one decimal mark.

    The first numbers that only one mark can explain settle it. Other rows can thus decide whether
    "1,234" is refused, but a table that keeps to one mark cannot have it misread.
    """

    def __init__(self, table: Table) -> None:
        self.mark = table.decimal

    def settle(self, columns: Sequence[Cells]) -> None:
        """Looks for the decimal mark in a chunk's columns of numbers, and first at their top."""
        if self.mark is not None:
            return
        texts = [cells for cells in columns if cells.is_text]
        self.mark = _vote([cells.head(1000) for cells in texts]) or _vote(texts)
        if self.mark is not None:
            return
        for cells in map(_marked, texts):
            doubtful = cells.where(cells.text().str.contains(_pattern(".")))
            marks = "[.,]" if cells.table.points_group else ","
            doubtful.refuse(doubtful.text().str.contains(marks), _DOUBT)
            self.mark = "." if len(doubtful.values) else self.mark

    def read(self, cells: Cells, binary: bool = False) -> Float[np.ndarray, " row"]:
        """The cells' values, with NaN at the gaps. If `binary`, yes is 1 and no is 0."""
        dtype = cells.values.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            numbers = cells.values.cast(pl.Float64)
        else:
            numbers = self._plain(cells, binary)
        cells.refuse(numbers.is_infinite(), "is not a finite number")
        return numbers.to_numpy()

    def _plain(self, cells: Cells, binary: bool) -> pl.Series:
        """Nearly every column is read by one cast."""
        if cells.values.dtype == pl.String:
            text = cells.values
            if self.mark == ",":  # swapped, so that a point fails the cast
                text = text.str.replace_many(_OTHER)
            numbers = text.cast(pl.Float64, strict=False)
            if numbers.null_count() == text.null_count():
                return numbers
        return self._spelled(cells, binary)

    def _spelled(self, cells: Cells, binary: bool) -> pl.Series:
        mark, (cells, places) = self.mark or ".", cells.distinct()
        text = cells.text()
        if mark == "," and not (cells.table.decimal or cells.table.points_group):
            # In a table of its own, 1.234 would be read with a decimal point.
            cells.refuse(text.str.contains(r"^[-+−]?[1-9][0-9]{0,2}\.[0-9]{3}$"), _DOUBT)
        bare = text.str.replace_all(rf"[{_OTHER[mark]}\s'’]", "")
        numbers = bare.str.replace_many({",": ".", "−": "-"}).cast(pl.Float64, strict=False)
        numbers = numbers.set(~text.str.contains(_pattern(mark)), None)
        if binary:
            truths = text.str.to_lowercase().replace_strict(TRUTHS, default=None)
            numbers = numbers.fill_null(truths)
        bad = numbers.is_null() & ~is_gap(text)
        if bad.any():
            other = text.filter(bad).str.contains(_pattern(_OTHER[mark]))[0]
            cells.refuse(
                bad,
                f"is not a number with {mark!r}, the decimal mark of this table"
                if other
                else "is not a number; correct it, or declare it in missing, free or levels",
            )
        return numbers.gather(places)


def _marked(cells: Cells) -> Cells:
    return cells.where(cells.values.cast(pl.String).str.contains("[.,]"))


def _vote(columns: Sequence[Cells]) -> str | None:
    """The mark that alone explains the more cells, if either explains any alone."""
    text = pl.concat([pl.Series(dtype=pl.String), *(_marked(cells).text() for cells in columns)])
    point, comma = (text.str.contains(_pattern(mark)) for mark in ".,")
    votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
