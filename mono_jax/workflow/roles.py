"""Guesses which column of a table plays which role, from names and contents."""

import calendar
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from mono_jax.data.schema import Code
from mono_jax.errors import InputError
from mono_jax.tables.dates import holds_dates
from mono_jax.tables.numbers import is_gap, looks_numeric
from mono_jax.tables.source import Cells, Table, fold, is_readable

MOST_LEVELS = 50

_ENTITIES = "account acct customer client patient subject loan member user entity stay"
_TIMES = "time timestamp date month period week day hour quarter year visit step t mob"
_OUTCOMES = "outcome target label y default defaulted bad event death died churn churned fraud"
_WEIGHTS = ("sample weight", "sampling weight", "case weight")
_BOOKKEEPING = r"(cv )?fold|split|index|row|unnamed: \d+|"
_PERSONAL = "sex gender race ethnicity religion marriage marital nationality"
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_abbr, calendar.month_name)
    for number, name in enumerate(names)
    if name
}


@dataclass(frozen=True, eq=False)
class Profile:
    """What a column holds.

    Attributes:
        codes: A number for each distinct content, and null at a gap.
        values: The distinct contents, the commonest first.
        strays: In a column of numbers, the words and the likes of −999.
    """

    name: str
    kind: Literal["numbers", "dates", "text"]
    codes: pl.Series
    values: pl.Series
    strays: tuple[Code, ...]

    def named(self, words: str) -> bool:
        """Whether one of the words of its name is among `words`."""
        spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", self.name)
        return not set(re.findall(r"[^\W\d_]+", fold(spaced))).isdisjoint(words.split())

    def pairs(self, other: "Profile") -> int:
        """The number of distinct pairs of values, where this column has one."""
        return pl.DataFrame({"a": self.codes, "b": other.codes}).drop_nulls("a").n_unique()

    def beyond_two(self) -> int:
        """The number of cells that hold neither of its two commonest values."""
        return int(self.codes.drop_nulls().unique_counts().sort(descending=True)[2:].sum())

    def is_constant_in(self, entity: "Profile") -> bool:
        """Whether no entity has two values."""
        return self.pairs(entity) == entity.codes.filter(self.codes.is_not_null()).n_unique()


@dataclass
class Roles:
    """The guess.

    Attributes:
        steps: A wide table's columns for each series, by rising number or date.
        dated: The series in `steps` whose names give dates, so that their order is known.
        left_out: The reason for each column that has no role.
    """

    outcome: Profile
    id: Profile | None
    time: Profile | None
    weight: Profile | None
    series: list[Profile] = field(default_factory=list)
    static: list[Profile] = field(default_factory=list)
    steps: dict[str, list[Profile]] = field(default_factory=dict)
    dated: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)


def guess_roles(table: Table, outcome: str | None = None) -> Roles:
    """Reads all of `table` into memory, so pass a sample of a large one."""
    columns = _profiles(table)
    entity = _guess_id(columns)
    repeats = entity is not None and len(entity.values) < 0.9 * len(entity.codes)
    time = _guess_time(table, columns, entity) if entity and repeats else None
    varying = [c for c in columns if entity and time and not c.is_constant_in(entity)]
    rest = [c for c in columns if c not in (entity, time)]
    roles = Roles(
        outcome=_named(table, rest, outcome) if outcome else _guess_outcome(table, rest, varying),
        id=entity,
        time=time,
        weight=next((c for c in rest if fold(c.name) in _WEIGHTS), None),
    )
    for column in rest:
        if column in (roles.outcome, roles.weight):
            continue
        if reason := _reason_to_leave_out(column):
            roles.left_out[column.name] = reason
        else:
            (roles.series if column in varying else roles.static).append(column)
    if time is None:
        _gather_steps(roles, table.header)
    return roles


def _profiles(table: Table) -> list[Profile]:
    types = table.body.collect_schema()
    names = [name for k, name in enumerate(table.header) if name and is_readable(types[str(k)])]
    chunks = list(table.chunks(names))
    rows = pl.concat([chunk[names[0]].rows for chunk in chunks])
    whole = {name: pl.concat([chunk[name].values for chunk in chunks]) for name in names}
    return [_profile(Cells(table, name, values, rows)) for name, values in whole.items()]


def _profile(cells: Cells) -> Profile:
    distinct, places = cells.distinct()
    text, counts = distinct.text(), np.bincount(places)
    gap = is_gap(text).to_numpy()
    numeric = looks_numeric(text).fill_null(False).to_numpy()
    keys = text.str.normalize("NFKC").str.to_lowercase().rank("dense").set(pl.Series(gap), None)
    commonest = np.argsort(-counts, kind="stable")
    commonest = commonest[~gap[commonest] & keys.gather(commonest).is_first_distinct().to_numpy()]
    codes, values = keys.gather(places), text.gather(commonest)
    if counts[numeric].sum() < counts[~gap].sum() / 2:
        return Profile(
            cells.column, "dates" if holds_dates(distinct) else "text", codes, values, ()
        )
    strays = (*text.filter(~numeric & ~gap), *_sentinels(text.filter(numeric)))
    return Profile(cells.column, "numbers", codes, values, strays)


def _sentinels(text: pl.Series) -> list[Code]:
    """Runs of nines, such as −999, that lie far outside the other values."""
    nines = text.str.contains(r"^-?99+([.,]0+)?$")
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    others = numbers[~nines.to_numpy() & np.isfinite(numbers)]
    if len(others) == 0:
        return []
    low, high = min(0, 3 * others.min()), max(0, 3 * others.max())
    return [int(code) for code in np.unique(numbers[nines.to_numpy()]) if not low <= code <= high]


def _guess_id(columns: Sequence[Profile]) -> Profile | None:
    full = [c for c in columns if c.kind != "dates" and len(c.values) > 2]
    named = [c for c in full if c.named("id key")] or [c for c in full[:2] if c.named(_ENTITIES)]
    if named:
        return next((c for c in named if fold(c.name) == "id" or c.named(_ENTITIES)), named[0])
    first = columns[0]
    many = first in full and len(first.values) > len(first.codes) / 1000
    if not many or first.values.str.contains(r"[.,]\d").any():
        return None
    timed = any(c.named(_TIMES) and c.pairs(first) == len(c.codes) for c in columns[1:])
    return first if timed or len(first.values) == len(first.codes) else None


def _guess_time(table: Table, columns: Sequence[Profile], entity: Profile) -> Profile:
    """The column that best tells an id's rows apart: by its name, its dates, or its few values."""
    options = [c for c in columns if c.kind != "text" and c.pairs(entity) > 0.95 * len(c.codes)]
    if not options:
        raise InputError(
            f"{table.name}: values of {entity.name!r} repeat, but no column of times tells their "
            "rows apart"
        )
    return min(options, key=lambda c: (c.kind != "dates", not c.named(_TIMES), len(c.values)))


def _named(table: Table, columns: Sequence[Profile], outcome: str) -> Profile:
    name = table.header[table.position(outcome)]
    for column in columns:
        if column.name == name and len(column.values) > 1 and column.beyond_two() <= 1:
            return column
    raise InputError(f"{table.name}: the outcome {name!r} must have exactly two values")


def _guess_outcome(table: Table, columns: Sequence[Profile], varying: Sequence[Profile]) -> Profile:
    """The last column with two values, with preference for a telling name and one value an id."""
    # A row of totals gives the outcome a third value. Reading it will name that row.
    options = [
        c for c in columns if len(c.values) == 2 or (c.named(_OUTCOMES) and c.beyond_two() == 1)
    ]
    if not options:
        raise InputError(f"{table.name} has no column with two values that could be the outcome")
    return max(
        reversed(options),
        key=lambda c: (c not in varying, c.named(_OUTCOMES), not c.named(_PERSONAL)),
    )


def _reason_to_leave_out(column: Profile) -> str | None:
    if re.fullmatch(_BOOKKEEPING, fold(column.name)) or column.named("id"):
        return "it looks like bookkeeping"
    if len(column.values) == 0:
        return "it is empty"
    if column.named(_PERSONAL):
        return "it looks like a protected attribute"
    if column.kind == "dates":
        return "it holds dates"
    if column.kind == "text" and len(column.values) > MOST_LEVELS:
        return f"it has {len(column.values):,} different texts"
    return None


def _gather_steps(roles: Roles, header: Sequence[str]) -> None:
    """Joins static columns whose names differ only in a number or a month into series."""
    families: dict[str, dict[Profile, tuple[int, ...]]] = defaultdict(dict)
    for column in roles.static:
        if split := _split(column.name):
            families[split[0]][column] = split[1]
    for stem, positions in families.items():
        if len(positions) < 3:
            continue
        name = f"{stem} history".strip() if stem in header or not stem else stem
        roles.steps[name] = sorted(positions, key=positions.__getitem__)
        roles.static = [column for column in roles.static if column not in positions]
        if all(position >= (1900,) for position in positions.values()):
            roles.dated.add(name)


def _split(name: str) -> tuple[str, tuple[int, ...]] | None:
    """A name's stem and position: "bal_2024_01" is ("bal", (2024, 1)) and "PAY_2" ("PAY", (2,)).

    Months without a year may wrap around December, so they tie and keep the table's order.
    """
    month = rf"(?<![a-z])({'|'.join(_MONTHS)})(?![a-z])[-_ ]?(\d{{4}}|\d\d)?"
    position: tuple[int, ...]
    if match := re.search(month, name, re.IGNORECASE):
        position = (2000 + int(match[2]) % 100, _MONTHS[match[1].lower()]) if match[2] else ()
    elif match := re.search(r"\d+([-_./]\d+)*(?=\D*$)", name):
        position = tuple(map(int, re.findall(r"\d+", match[0])))
        if len(position) == 2 and position[1] >= 1900:
            position = position[::-1]
    else:
        return None
    return (name[: match.start()].rstrip("-_. ") + name[match.end() :]).strip("-_. "), position
