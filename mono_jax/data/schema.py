"""What the columns of a user's table mean."""

import dataclasses
import datetime
import math
import numbers
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from mono_jax.data.histories import Column
from mono_jax.errors import InputError, require_known

MAX_STEPS = 10_000
REDUCERS = ("worst", "last", "mean", "sum", "max", "min")
UNITS = {  # what each unit is counted in, and how many of those it holds
    "second": ("second", 1),
    "minute": ("second", 60),
    "hour": ("second", 3600),
    "day": ("day", 1),
    "week": ("day", 7),
    "month": ("month", 1),
    "quarter": ("month", 3),
    "year": ("month", 12),
}

Code = float | str


class FrozenDict(dict[str, Any]):
    """A mapping that can be hashed, and whose order counts: it is the order of a model's inputs."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and list(self.items()) == list(other.items())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return type(self), (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a Schema cannot be changed; use Schema.replace")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The roles of a table's columns, and its time axis.

    A long table has a row for each entity and time, and names `id` and `time`. A wide table has
    one row for each entity, and names each series' columns in `steps`.

    Attributes:
        outcome: The column of 0 and 1. Two other values can be declared in `levels`, event last.
        id: The column that names the entity. Without one, a wide table's rows count from 0.
        time: A long table's column of numbers, dates or months.
        series: Each series' direction: +1 if a rise may never lower the score, −1 if it may never
            raise it, 0 if free.
        static: The direction of each column that has one value for each entity.
        steps: A wide table's columns for each series, oldest first.
        group: A column whose groups a split keeps whole.
        weight: A column of sample weights.
        as_of: When an entity is scored: a number, a date or a column. By default, at its last row.
            Later rows are never used.
        step: The length of a step: a number, or text such as "1 month" if time is in dates.
        horizon: The number of steps in a history.
        reducer: What several rows in one step become, for all series or by series. "worst" is
            the maximum of a +1 series, the minimum of a −1 series and the last of a free one.
            Every reducer is non-decreasing in each row, so the guarantee reaches the rows.
        missing: For each input, the codes that mean a gap.
        free: For each input, the codes that stand outside its order. Each becomes a gap in the
            input and a 1 in a free input of its own.
        levels: For each input of text, its levels from lowest to highest.
        binary: The inputs in which yes, no, true and false mean 1 and 0. By default, those that
            hold no other number in training.
    """

    outcome: str | None = None
    id: str | None = None
    time: str | None = None
    series: Mapping[str, int] = FrozenDict()
    static: Mapping[str, int] = FrozenDict()
    steps: Mapping[str, Sequence[str]] = FrozenDict()
    group: str | None = None
    weight: str | None = None
    as_of: float | str | datetime.date | None = None
    step: float | str | None = None
    horizon: int | None = None
    reducer: str | Mapping[str, str] = "worst"
    missing: Mapping[str, Sequence[Code]] = FrozenDict()
    free: Mapping[str, Sequence[Code]] = FrozenDict()
    levels: Mapping[str, Sequence[str]] = FrozenDict()
    binary: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name, convert in _CONVERTERS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, convert(name, value))
        self._check_layout()
        self._check_names()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`."""
        require_known("setting", data, _CONVERTERS)
        return cls(**data)

    def to_json(self) -> dict[str, Any]:
        """Plain dictionaries, lists, numbers and text. The order of the inputs counts."""
        return {name: _plain(getattr(self, name)) for name in _CONVERTERS}

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return dataclasses.replace(self, **changes)

    @property
    def is_long(self) -> bool:
        """Whether the table has a row for each entity and time."""
        return self.time is not None

    @property
    def as_of_column(self) -> str | None:
        """`as_of`, if it names a column and not a moment."""
        named = isinstance(self.as_of, str) and not re.match(r"\d{4}-\d\d($|-\d\d)", self.as_of)
        return str(self.as_of) if named else None

    @property
    def series_columns(self) -> tuple[Column, ...]:
        """`Histories.series`: the declared series, then a flag for each of their free codes."""
        return self._columns(self.series)

    @property
    def static_columns(self) -> tuple[Column, ...]:
        """`Histories.columns`: the static columns, then a flag for each of their free codes."""
        return self._columns(self.static)

    @property
    def scoring_columns(self) -> list[str]:
        """The table's columns that scoring needs."""
        keys = [name for name in (self.id, self.time, self.as_of_column) if name is not None]
        return keys + [column for name in (*self.series, *self.static) for column in self.of(name)]

    def of(self, name: str) -> Sequence[str]:
        """The table's columns that hold an input, oldest first."""
        return self.steps.get(name, (name,))

    def reducer_of(self, name: str) -> str:
        """A series' reducer, with "worst" spelled out."""
        reducer = self.reducer if isinstance(self.reducer, str) else self.reducer.get(name, "worst")
        if name in self.levels and reducer in ("mean", "sum"):  # levels do not add
            reducer = "worst"
        return (
            {1: "max", -1: "min", 0: "last"}[self.series[name]] if reducer == "worst" else reducer
        )

    def _columns(self, inputs: Mapping[str, int]) -> tuple[Column, ...]:
        plain = [Column(n, d, tuple(self.levels.get(n, ()))) for n, d in inputs.items()]
        flags = [Column(f"{n}={code}", 0) for n in inputs for code in self.free.get(n, ())]
        return (*plain, *flags)

    def _check_layout(self) -> None:
        if not self.series and not self.static:
            raise InputError("the schema has no input; give series or static")
        if self.is_long:
            if self.id is None:
                raise InputError("a long table needs id as well as time")
            if self.steps:
                raise InputError("give time for a long table or steps for a wide one, not both")
            return
        if self.as_of is not None or self.step is not None:
            raise InputError("as_of and step need a long table; give time")
        for name in self.series:
            if not 0 < len(self.steps.get(name, ())) <= MAX_STEPS:
                raise InputError(
                    f"series {name!r} needs 1 to {MAX_STEPS:,} columns in steps, oldest first; "
                    "or give time, if the table is long"
                )

    def _check_names(self) -> None:
        inputs = [*self.series, *self.static]
        require_known("series in steps", self.steps, self.series)
        require_known("input in missing", self.missing, inputs)
        require_known("input in free", self.free, inputs)
        require_known("input in binary", self.binary or (), inputs)
        require_known("column in levels", self.levels, [*inputs, *filter(None, [self.outcome])])
        if not isinstance(self.reducer, str):
            require_known("series in reducer", self.reducer, self.series)
        _once("the inputs", (c.name for c in self.series_columns + self.static_columns))
        _once("the schema's columns", filter(None, [self.outcome, *self.scoring_columns]))
        for name in inputs:
            codes = (*self.missing.get(name, ()), *self.free.get(name, ()))
            _once(f"the codes and levels of {name!r}", (*codes, *self.levels.get(name, ())))
        if self.outcome and len(set(self.levels.get(self.outcome, ("0", "1")))) != 2:
            raise InputError(f"the outcome {self.outcome!r} takes two levels, the event last")


def parse_step(step: str) -> tuple[str, int]:
    """The unit that a step is counted in, and how many: "2 weeks" is ("day", 14)."""
    match = re.fullmatch(rf"([1-9]\d*)? *({'|'.join(UNITS)})s?", step.strip().lower())
    if match is None:
        raise InputError(
            f"step must be a number, or a count of {'s, '.join(UNITS)}s such as '1 month', "
            f"not {step!r}"
        )
    unit, size = UNITS[match[2]]
    return unit, size * int(match[1] or 1)


def _once(where: str, names: Iterable[object]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{name!r} appears twice among {where}")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _name(setting: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{setting} needs a column's name as text, not {value!r}")
    return str(value)


def _code(setting: str, value: Any) -> Code:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{setting} takes finite numbers or text, not {value!r}")
    return int(float(value)) if float(value).is_integer() else float(value)


def _level(setting: str, value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(_code(setting, value))


def _direction(setting: str, value: Any) -> int:
    if isinstance(value, bool) or value not in (-1, 0, 1):
        raise InputError(f"the direction of {setting} must be +1, -1 or 0, not {value!r}")
    return int(value)


def _as_of(setting: str, value: Any) -> Code:
    return value.isoformat() if isinstance(value, datetime.date) else _code(setting, value)


def _step(setting: str, value: Any) -> Code:
    step = _code(setting, value)
    if isinstance(step, str):
        parse_step(step)
    elif step <= 0:
        raise InputError(f"step must be above 0, not {step}")
    return step


def _horizon(setting: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= MAX_STEPS:
        raise InputError(f"{setting} must be a whole number from 1 to {MAX_STEPS:,}, not {value!r}")
    return int(value)


def _reducer(setting: str, value: Any) -> str | FrozenDict:
    if isinstance(value, Mapping):
        return _by_name(_reducer)(setting, value)
    require_known("reducer", [value], REDUCERS)
    return str(value)


_Converter = Callable[[str, Any], Any]


def _by_name(convert: _Converter) -> Callable[[str, Any], FrozenDict]:
    def convert_all(setting: str, value: Any) -> FrozenDict:
        if not isinstance(value, Mapping):
            raise InputError(f"{setting} must map names to values, not {value!r}")
        return FrozenDict(
            {_name(setting, key): convert(f"{setting} {key!r}", value[key]) for key in value}
        )

    return convert_all


def _list_of(convert: _Converter) -> _Converter:
    def convert_all(setting: str, value: Any) -> tuple[Any, ...]:
        if isinstance(value, str | set | Mapping) or not isinstance(value, Iterable):
            raise InputError(f"{setting} must be a list, not {value!r}")
        return tuple(convert(setting, item) for item in value)

    return convert_all


_CONVERTERS: dict[str, _Converter] = {
    "outcome": _name,
    "id": _name,
    "time": _name,
    "series": _by_name(_direction),
    "static": _by_name(_direction),
    "steps": _by_name(_list_of(_name)),
    "group": _name,
    "weight": _name,
    "as_of": _as_of,
    "step": _step,
    "horizon": _horizon,
    "reducer": _reducer,
    "missing": _by_name(_list_of(_code)),
    "free": _by_name(_list_of(_code)),
    "levels": _by_name(_list_of(_level)),
    "binary": _list_of(_name),
}
