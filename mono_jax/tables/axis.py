"""A long table's time axis: which step a row falls in, and what several rows in a step become."""

import calendar
import datetime

import numpy as np
from jaxtyping import Float, Int

from mono_jax.data.schema import Schema, parse_step
from mono_jax.errors import InputError

DAY = 86_400
SLACK = 1e-6  # of a step: 0.3 − 0.2 is a little under 0.1 in floating point

Times = Float[np.ndarray, " row"]


def lags(times: Times, as_of: Times, step: float | str) -> Times:
    """How many whole steps each time lies before its `as_of`. The latest step is 0.

    Days and months are counted on the calendar, so 31 January is one month before 1 February.
    """
    unit, count = parse_step(step) if isinstance(step, str) else ("number", step)
    if unit in ("day", "month"):
        times, as_of = np.floor(times / DAY), np.floor(as_of / DAY)
    if unit == "month":
        times, as_of = _months(times), _months(as_of)
    return np.floor((as_of - times) / count + SLACK)


def counts_seconds(schema: Schema) -> bool:
    """Whether steps are stretches of time under a day, for which time zones must be undone."""
    return isinstance(schema.step, str) and parse_step(schema.step)[0] == "second"


def fixed_as_of(schema: Schema) -> float | None:
    """The schema's constant `as_of`, if it has one. A date or a month includes all of itself."""
    as_of = schema.as_of
    if as_of is None or schema.as_of_column is not None:
        return None
    if isinstance(as_of, str) != isinstance(schema.step, str):
        kind = "a date such as 2024-06-30" if isinstance(schema.step, str) else "a number"
        raise InputError(f"as_of must be a column or, like {schema.time!r}, {kind}, not {as_of!r}")
    if isinstance(as_of, int | float):
        return float(as_of)
    try:
        moment = _last_moment(str(as_of))
    except ValueError:
        raise InputError(f"as_of {as_of!r} is not a date") from None
    if moment.tzinfo is None or not counts_seconds(schema):
        moment = moment.replace(tzinfo=datetime.UTC)
    return moment.timestamp()


def usual_step(gaps: Times, dated: bool) -> float | str:
    """The step that suits these gaps between an entity's successive rows.

    It is the shortest gap if that is common and every gap is a multiple of it: the rows then lie
    on a grid with holes. Otherwise visits are uneven, and it is the median gap.
    """
    if len(gaps) == 0:
        return "1 day" if dated else 1
    if not dated:
        return float(f"{_usual(gaps):.9g}")
    months = gaps / (30.436875 * DAY)
    if np.mean((np.abs(months - months.round()) < 0.12) & (months > 0.5)) > 0.9 and not np.all(
        gaps % (7 * DAY) == 0
    ):
        return _spelled(_usual(np.maximum(months.round(), 1)), "month")
    gap = _usual(gaps)
    for unit, seconds in (("day", DAY), ("hour", 3600), ("minute", 60)):
        if gap >= 0.9 * seconds and (
            gap > 4 * seconds or abs((gap / seconds + 0.5) % 1 - 0.5) < 0.1
        ):
            return _spelled(gap / seconds, unit)
    return _spelled(gap, "second")


def reduce_steps(
    cells: Int[np.ndarray, " row"], values: Times, reducer: str
) -> tuple[Int[np.ndarray, " cell"], Float[np.ndarray, " cell"]]:
    """One value for each cell that has any. Rows come sorted by cell and then by time."""
    seen = ~np.isnan(values)
    cells, values = cells[seen], values[seen]
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    if len(starts) == len(cells):
        return cells, values
    sizes = np.diff(starts, append=len(cells))
    if reducer == "last":
        return cells[starts], values[starts + sizes - 1]
    if reducer in ("max", "min"):
        return cells[starts], (np.maximum if reducer == "max" else np.minimum).reduceat(
            values, starts
        )
    sums = np.bincount(np.repeat(np.arange(len(starts)), sizes), values)  # adds in time order
    return cells[starts], sums / sizes if reducer == "mean" else sums


def _usual(gaps: Times) -> float:
    ratios = gaps / gaps.min()
    if np.all(np.abs(ratios - ratios.round()) < SLACK) and np.mean(ratios < 1.5) >= 0.1:
        return float(gaps.min())
    return float(np.quantile(gaps, 0.5, method="lower"))


def _spelled(count: float, unit: str) -> str:
    whole = max(1, round(count))
    return f"{whole} {unit}{'s' * (whole > 1)}"


def _months(days: Times) -> Times:
    """The calendar is slow, so where rows outnumber their days each day is looked up once."""
    whole, first = days.astype(np.int64), int(days.min())
    if (span := int(days.max()) - first + 1) < len(days):
        return _months(np.arange(first, first + span))[whole - first]
    return whole.astype("M8[D]").astype("M8[M]").astype(np.float64)


def _last_moment(text: str) -> datetime.datetime:
    if len(text) == len("2024-06"):
        text += f"-{calendar.monthrange(int(text[:4]), int(text[5:]))[1]}"
    if len(text) == len("2024-06-30"):
        text += "T23:59:59.999999"
    return datetime.datetime.fromisoformat(text)
