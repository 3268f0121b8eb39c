"""The two shapes of table that a query is made of: a chain of projections, and a scan."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mono_jax.errors import InputError
from mono_jax.sql.expressions import NULL, Operand, Sql, column, lift

MAX_COLUMNS = 1_990  # SQLite allows 2,000


def select(columns: Mapping[str, Operand], rest: str, notes: Mapping[str, str] = {}) -> str:
    """SELECT `columns` FROM `rest`. A note is quoted as JSON, so it cannot leave its comment."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"the query would need {len(columns):,} columns at once, and the limit is "
            f"{MAX_COLUMNS:,}; use fewer inputs, or a long table"
        )
    texts = {name: lift(value).text for name, value in columns.items()}
    items = [
        (f"\n    -- {json.dumps(notes[name])}" if name in notes else "") + f"\n    {text} AS {name}"
        if text != name
        else f" {name}"
        for name, text in texts.items()
    ]
    return f"SELECT{','.join(items)}\n  FROM {rest}"


def table(name: str, body: str) -> str:
    """A table that is computed once. SQLite would otherwise copy each expression into its uses."""
    return f"{name} AS MATERIALIZED (\n  {body}\n)"


def kept(names: Iterable[str]) -> dict[str, Sql]:
    """Columns that pass through as they are."""
    return {name: column(name) for name in names}


def used(values: Iterable[Operand]) -> list[str]:
    """The columns that some expressions read, in a fixed order."""
    names = frozenset().union(*(lift(value).uses for value in values))
    return sorted(names, key=lambda name: (len(name), name))


class Chain:
    """Names values, so that each is computed once. A SELECT cannot use its own names, so a value
    goes into the first table after those of all that it reads.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._values: dict[str, Sql] = {}
        self._depths: dict[str, int] = {}
        self._notes: dict[str, str] = {}

    def let(self, value: Operand, note: str = "") -> Sql:
        """A column that holds `value`."""
        value = lift(value)
        if value.text in value.uses:
            return value
        name = f"{self._prefix}{len(self._values) + 1}"
        self._values[name] = value
        self._depths[name] = 1 + max((self._depths.get(each, 0) for each in value.uses), default=0)
        self._notes |= {name: note} if note else {}
        return column(name)

    def tables(self, name: str, source: str, outputs: Iterable[str]) -> Iterator[str]:
        """Tables from `source` to `name`, which has the columns `outputs`. Unused values vanish."""
        outputs = list(outputs)
        layers: list[dict[str, Sql]] = []
        for depth in range(max(self._depths.get(each, 1) for each in outputs), 0, -1):
            new = {each: self._values[each] for each in outputs if self._depths.get(each) == depth}
            layers.insert(0, kept(each for each in outputs if each not in new) | new)
            outputs = used(layers[0].values())
        for depth, layer in enumerate(layers, start=1):
            target = name if depth == len(layers) else f"{name}_{depth}"
            yield table(target, select(layer, source, self._notes))
            source = target


class Scan(NamedTuple):
    """A recurrence in SQL, as `lax.scan` is in JAX. An aggregate would add in no fixed order.

    Attributes:
        keys: The columns that name a sequence.
        counter: The column that counts its rows from 1. A row may be absent.
        states: Each state's next value, from the states and the next row. All start as NULL.
    """

    keys: tuple[str, ...]
    counter: str
    states: Mapping[str, Operand]
    notes: Mapping[str, str] = {}

    def table(self, name: str, starts: str, rows: str, length: int | None = None) -> str:
        """A row for each key in `starts` and each count from 0 to `length`, or to its last row."""
        first = {**kept(self.keys), self.counter: Sql("0"), **dict.fromkeys(self.states, NULL)}
        following = {key: Sql(f"p.{key}") for key in self.keys}
        following[self.counter] = Sql(f"p.{self.counter} + 1")
        match = " AND ".join(f"r.{key} = {value.text}" for key, value in following.items())
        join = f"JOIN {rows} AS r ON {match}"
        if length is not None:
            join = f"LEFT {join}\n  WHERE p.{self.counter} < {length}"
        step = select({**following, **self.states}, f"{name} AS p {join}", self.notes)
        return f"{name} AS (\n  {select(first, starts)}\n  UNION ALL\n  {step}\n)"
