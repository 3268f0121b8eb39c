"""A user's columns as doubles: the rules of `mono_jax.tables`, for what databases hold."""

import re
from collections import Counter
from collections.abc import Sequence

from mono_jax.data.schema import Schema
from mono_jax.sql.expressions import NULL, Dialect, Operand, Sql, call, case, column, quoted, sql
from mono_jax.sql.statements import Chain
from mono_jax.tables.axis import counts_seconds
from mono_jax.tables.inputs import level_key
from mono_jax.tables.numbers import GAPS, TRUTHS


class Cells:
    """Reads cells, row by row.

    Attributes:
        sources: The user's columns under the query's own names. Each is qualified, because SQLite
            takes a bare quoted name that it cannot find for a string.
        chain: What is computed from them.
    """

    def __init__(self, schema: Schema, ops: Dialect) -> None:
        self.schema, self.ops = schema, ops
        self.sources: dict[str, Sql] = {}
        self.chain = Chain("x")

    def raw(self, name: str) -> Sql:
        """A column as it is."""
        self.sources[alias := f"c{len(self.sources) + 1}"] = Sql(f"mj_input.{quoted(name)}")
        return column(alias)

    def input(self, name: str, source: str) -> dict[str, Sql]:
        """An input's value in the column `source`, and the flag of each of its free codes."""
        cell, free = self.raw(source), self.schema.free.get(name, ())
        codes = (*free, *self.schema.missing.get(name, ()))
        if levels := self.schema.levels.get(name, ()):
            value = self._position(cell, [*levels, *map(str, codes)])
            matches = [sql("{} = {}", value, len(levels) + k) for k in range(len(codes))]
        else:
            words = [code for code in codes if isinstance(code, str)]
            word = self._position(cell, words)
            number = self._number(source, cell, name in (self.schema.binary or ()))
            value = self.chain.let(case((sql("{} IS NULL", word), number)) if words else number)
            matches = [
                sql("{} = {}", word, words.index(c))
                if isinstance(c, str)
                else sql("{} = {}", value, float(c))
                for c in codes
            ]
        value = self.chain.let(case(*((match, NULL) for match in matches), otherwise=value))
        found = {name: value}
        for k, code in enumerate(free):
            branches = [(match, float(j == k)) for j, match in enumerate(matches[: len(free)])]
            found[f"{name}={code}"] = self.chain.let(
                case(*branches, (sql("{} IS NOT NULL", value), 0.0))
            )
        return found

    def time(self, name: str) -> Sql:
        """A column of times. Dates are in seconds since 1970."""
        cell = self.raw(name)
        dated = isinstance(self.schema.step, str)
        return self.chain.let(self._moment(name, cell) if dated else self._number(name, cell))

    def _number(self, name: str, cell: Sql, binary: bool = False) -> Sql:
        word, failure = call("lower", _text(cell)), self.ops.fail(name, "not a number", cell)
        other = case(
            (sql("coalesce({}, '') IN {}", word, call("", "", *GAPS)), NULL),
            otherwise=case(*TRUTHS.items(), of=word, otherwise=failure) if binary else failure,
        )
        return self.ops.coalesce(sql(self.ops.number, cell), other)

    def _position(self, cell: Sql, levels: Sequence[str]) -> Sql:
        """The cell's place among `levels`, or NULL. Letter case counts only if it has to."""
        keys = Counter(map(level_key, levels))
        loose: list[tuple[Operand, Operand]] = []
        for place, key in enumerate(map(level_key, levels)):
            spellings = [key, f"{key}.0"] if re.fullmatch(r"-?\d+", key) else [key]
            loose += [(spelling, float(place)) for spelling in spellings if keys[key] == 1]
        folded = sql("trim(replace(lower({}), '_', ' '))", _text(cell))
        exact = [(level, float(place)) for place, level in enumerate(levels)]
        return self.chain.let(case(*exact, of=_text(cell), otherwise=case(*loose, of=folded)))

    def _moment(self, name: str, cell: Sql) -> Sql:
        """Every type of date casts to ISO text, so one rule serves them all, and 202401 too."""
        text = self.chain.let(sql("nullif(upper({}), '')", _text(cell)))
        dashed = "substr({0}, 1, 4) || '-' || substr({0}, 5, 2) || '-' || "
        iso = self.chain.let(
            case(
                (6, sql(dashed + "'01'", text)),
                (7, sql("{} || '-01'", text)),
                (8, sql(dashed + "substr({0}, 7)", text)),
                of=call("length", text),
                otherwise=text,
            )
        )
        zone = self.chain.let(sql("ltrim(substr({}, 11), ' T:.0123456789')", iso))
        clock = self.chain.let(sql("trim(substr({0}, 1, length({0}) - length({1})))", iso, zone))
        seconds = sql(self.ops.seconds, clock)
        if counts_seconds(self.schema):
            seconds -= _offset(zone)
        zoned = "{1} IN ('', 'Z', 'UTC') OR substr({1}, 1, 1) IN ('+', '-')"
        shaped = "{0} LIKE '____-__-__%' AND (" + zoned + ")"
        moment = case((sql(shaped, clock, zone), seconds))
        failure = self.ops.fail(name, "not a date such as 2024-01-31", text)
        return self.ops.coalesce(moment, case((sql("{} IS NOT NULL", text), failure)))


def _text(cell: Sql) -> Sql:
    return sql("trim(CAST({} AS TEXT))", cell)


def _offset(zone: Sql) -> Sql:
    """The seconds by which a zone such as +01 or −03:30 lies east of UTC."""
    digits = sql("(replace({}, ':', '') || '00')", zone)
    hours, minutes = (sql("CAST(substr({}, {}, 2) AS DOUBLE)", digits, at) for at in (2, 4))
    east = 3600.0 * hours + 60.0 * minutes
    return case(("+", east), ("-", 0.0 - east), of=sql("substr({}, 1, 1)", zone), otherwise=0.0)
