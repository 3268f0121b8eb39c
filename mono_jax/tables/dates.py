"""Cells to moments, in seconds since 1970."""

import numpy as np
import polars as pl
from jaxtyping import Float

from mono_jax.tables.numbers import is_gap, looks_numeric
from mono_jax.tables.source import Cells, Table

ORDERS = ("dmy", "mdy", "ymd")

# Spellings with one reading, after every separator has become "-". A shape guards each format,
# because %Y alone would take "24" for the year 24.
_PLAIN = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}-\d\d?": "%Y-%m",
    r"\d\d?-\d{4}": "%m-%Y",
    r"(19|2\d)\d{6}": "%Y%m%d",
    r"(19|20)\d{4}": "%Y%m",
    r"\d\d?-?[a-z]+-?\d{4}": "%d-%B-%Y",
    r"\d\d?-?[a-z]+-?\d\d": "%d-%B-%y",
    r"[a-z]+-\d\d?-\d{4}": "%B-%d-%Y",
    r"[a-z]+-\d{4}": "%B-%Y",
    r"[a-z]+-\d\d": "%B-%y",
    r"\d{4}-[a-z]+": "%Y-%B",
    r"\d{4}-[a-z]+-\d\d?": "%Y-%B-%d",
}
_LONG, _SHORT = r"\d\d?-\d\d?-\d{4}", r"\d\d?-\d\d?-\d\d"
_ORDERED = {
    "dmy": {_LONG: "%d-%m-%Y", _SHORT: "%d-%m-%y"},
    "mdy": {_LONG: "%m-%d-%Y", _SHORT: "%m-%d-%y"},
    "ymd": {_SHORT: "%y-%m-%d"},
}
_QUARTERS = {"q-1": "01", "q-2": "04", "q-3": "07", "q-4": "10"}
_STAMP = (
    r"^(?<date>.*?)(?:[t\s,]+(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?\s*(?<half>[ap]m)?\s*"
    r"(?:z|utc|(?<sign>[-+])(?<east>[0-9]{2}):?(?<east_minute>[0-9]{2})?)?)?$"
)


def holds_dates(cells: Cells) -> bool:
    """Whether a column of times is in dates or months, and not in plain numbers.

    Numbers count as dates only if all of them are of the form 202401 or 20240131.
    """
    if cells.values.dtype in (pl.Date, pl.Datetime):
        return True
    text = cells.distinct()[0].head(10_000).text().drop_nulls()
    dated = _readings(text, utc=False).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    numeric = looks_numeric(text)
    if numeric.all():
        return bool((dated & text.str.contains(r"^[0-9]{6}")).all()) and len(text) > 0
    return bool(dated.sum() > len(text) / 2)


class Dates:
    """Reads the dates of one table, which has one order of day, month and year.

    An order is dropped when it fails on a date that another can read. A date is refused while the
    orders that remain disagree on it.

    Args:
        utc: Whether a time with a zone is moved to UTC, or taken as its clock shows it.
    """

    def __init__(self, table: Table, utc: bool) -> None:
        self.orders = [table.dates] if table.dates else list(ORDERS)
        self.utc = utc

    def read(self, cells: Cells) -> Float[np.ndarray, " row"]:
        """The cells' moments, with NaN for an empty cell. A month is its first day."""
        values = cells.values
        if values.dtype == pl.Datetime and not self.utc:
            values = values.dt.replace_time_zone(None)
        if values.dtype in (pl.Date, pl.Datetime):
            return values.dt.epoch("us").to_numpy() / 1e6
        cells, places = cells.distinct()
        text = cells.text()
        readings = _readings(text, self.utc)
        fewest = min(readings[order].null_count() for order in self.orders)
        self.orders = [order for order in self.orders if readings[order].null_count() == fewest]
        first, *others = self.orders
        cells.refuse(
            readings[first].is_null() & ~is_gap(text),
            "is not a date" + ("" if others else f" in the order {first}"),
        )
        for order in others:
            cells.refuse(
                readings[order].ne_missing(readings[first]),
                f"can be read in two ways; set dates to {first!r} or {order!r}",
            )
        return readings[first].to_numpy()[places]


def _readings(text: pl.Series, utc: bool) -> pl.DataFrame:
    """The seconds that each cell stands for under each order, or null."""
    stamps = text.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, cache=False)
    if stamps.null_count() == 0 and (text.str.len_bytes() == 19).all():  # often millions of them
        return pl.DataFrame(dict.fromkeys(ORDERS, stamps.dt.epoch("s").cast(pl.Float64)))
    parts = text.str.to_lowercase().str.extract_groups(_STAMP).struct.unnest()
    days = parts.select(pl.col("date").drop_nulls().unique())
    days = days.with_columns(tidy=_tidy(pl.col("date")))
    days = days.with_columns(plain=_midnight(_PLAIN))
    days = days.with_columns(
        **{o: _midnight(_ORDERED[o]).fill_null(pl.col("plain")) for o in ORDERS}
    )
    parts = parts.join(days, on="date", how="left", maintain_order="left")
    return parts.select(pl.col(ORDERS) + _since_midnight(utc))


def _tidy(date: pl.Expr) -> pl.Expr:
    """Puts one "-" between a date's parts: "jan. 5th, 2024" becomes "jan-5-2024"."""
    date = date.str.replace(r"(\d)(st|nd|rd|th)\b", "$1").str.replace(r"^(\d{6}|\d{8})\.0$", "$1")
    date = date.str.replace_all(r"(\d)([a-z])", "$1-$2").str.replace_all(r"([a-z])(\d)", "$1-$2")
    date = date.str.replace_all(r"[-./,_\s]+", "-").str.strip_chars_end("-")
    return date.str.replace_many({"sept-": "sep-", **_QUARTERS})


def _midnight(formats: dict[str, str]) -> pl.Expr:
    days = []
    for shape, form in formats.items():
        text: pl.Expr = pl.when(pl.col("tidy").str.contains(f"^{shape}$")).then("tidy")
        if "%d" not in form:
            text, form = text + "-01", form + "-%d"
        days.append(text.str.to_date(form, strict=False))
    return pl.coalesce(days).dt.epoch("s")


def _since_midnight(utc: bool) -> pl.Expr:
    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    by_half = part("hour") % 12 + 12 * (pl.col("half") == "pm")
    seconds = by_half.fill_null(part("hour")) * 3600 + part("minute") * 60 + part("second")
    east = part("east") * 3600 + part("east_minute") * 60
    return seconds - pl.when(pl.col("sign") == "-").then(-east).otherwise(east) * int(utc)
