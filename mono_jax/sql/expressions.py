"""SQL expressions that compute in float64, in the order in which Python wrote them."""

from dataclasses import dataclass
from typing import TypeAlias

from mono_jax.exact.nodes import Table

_COMPARISON, _SUM, _PRODUCT, _ATOM = range(4)


@dataclass(frozen=True)
class Sql:
    """An expression.

    Attributes:
        uses: The columns that it reads.
        binding: How tightly it holds together. SQLite's parser overflows at a hundred nested
            brackets, so a long sum must have none.
    """

    text: str
    uses: frozenset[str] = frozenset()
    binding: int = _ATOM

    def __add__(self, other: "Operand") -> "Sql":
        return _infix(self, "+", other, _SUM)

    def __radd__(self, other: "Operand") -> "Sql":
        return _infix(other, "+", self, _SUM)

    def __sub__(self, other: "Operand") -> "Sql":
        return _infix(self, "-", other, _SUM)

    def __rsub__(self, other: "Operand") -> "Sql":
        return _infix(other, "-", self, _SUM)

    def __mul__(self, other: "Operand") -> "Sql":
        return _infix(self, "*", other, _PRODUCT)

    def __rmul__(self, other: "Operand") -> "Sql":
        return _infix(other, "*", self, _PRODUCT)

    def __truediv__(self, other: "Operand") -> "Sql":
        return _infix(self, "/", other, _PRODUCT)

    def __gt__(self, other: "Operand") -> "Sql":
        return _infix(self, ">", other, _COMPARISON)


Operand: TypeAlias = Sql | float | str
"""A `str` is always a literal, so no user's text can be taken for code."""

NULL = Sql("CAST(NULL AS DOUBLE)")


def column(name: str) -> Sql:
    """A column that the query itself has named."""
    return Sql(name, frozenset([name]))


def quoted(name: str) -> str:
    """A user's name as an identifier."""
    return '"' + name.replace('"', '""') + '"'


def lift(value: Operand) -> Sql:
    """A float takes an exponent, lest it be a decimal, and 18 digits, lest SQLite misround it."""
    if isinstance(value, Sql):
        return value
    if isinstance(value, str):
        return Sql("'" + value.replace("'", "''") + "'")
    if isinstance(value, int):
        return Sql(str(value))
    return Sql(f"{value:.0f}e0" if value.is_integer() and abs(value) < 1e15 else f"{value:.17e}")


def sql(template: str, *operands: Operand) -> Sql:
    """Fills a template's braces. It must hold together as a call does, or be a whole condition."""
    parts = [lift(operand) for operand in operands]
    uses = frozenset().union(*(part.uses for part in parts))
    return Sql(template.format(*(part.text for part in parts)), uses)


def call(function: str, *operands: Operand) -> Sql:
    """function(a, b, ...). With no name, it is the list that follows IN."""
    return sql(f"{function}({', '.join(['{}'] * len(operands))})", *operands)


def case(
    *branches: tuple[Operand, Operand], otherwise: Operand = NULL, of: Operand = Sql("")
) -> Sql:
    """The value of the first branch whose condition holds, or whose key equals `of`."""
    if not branches:
        return lift(otherwise)
    gap = "\n      " if len(branches) > 2 else " "
    template = (
        "CASE" + (" {}" if lift(of).text else "{}") + f"{gap}WHEN {{}} THEN {{}}" * len(branches)
    )
    return sql(
        f"{template}{gap}ELSE {{}} END", of, *(x for pair in branches for x in pair), otherwise
    )


def _infix(left: Operand, sign: str, right: Operand, binding: int) -> Sql:
    """Floating-point sums do not associate, so brackets on the right are always kept."""
    a, b = lift(left), lift(right)
    first, second = (
        "({})" if a.binding < binding else "{}",
        "({})" if b.binding <= binding else "{}",
    )
    joined = sql(f"{first} {sign} {second}", a, b)
    return Sql(joined.text, joined.uses, binding)


@dataclass(frozen=True)
class Dialect:
    """An `Engine` that writes SQL. A gap is NULL. The fields are templates.

    Attributes:
        number: A cell of any type as a double, or NULL if it is not a number.
        seconds: ISO text with no zone as seconds since 1970.
        month: Days since 1970 as a count of months.
        error: Stops the query with a message.
    """

    greatest: str
    least: str
    number: str
    seconds: str
    month: str
    error: str

    def maximum(self, a: Operand, b: Operand, /) -> Sql:
        return call(self.greatest, a, b)

    def minimum(self, a: Operand, b: Operand, /) -> Sql:
        return call(self.least, a, b)

    def where(self, condition: Operand, a: Operand, b: Operand, /) -> Sql:
        return case((condition, a), otherwise=b)

    def coalesce(self, x: Operand, otherwise: Operand, /) -> Sql:
        return call("coalesce", x, otherwise)

    def present(self, x: Operand, /) -> Sql:
        return self.where(sql("{} IS NULL", x), 0.0, 1.0)

    def look_up(self, table: Table, x: Sql, /) -> Sql:
        segments = table.segments.T.tolist()
        branches: list[tuple[Operand, Operand]] = [
            (sql("{} < {}", x, table.knots[0]), table.values[0])
        ]
        for (knot, value, slope, cap), end in zip(segments, table.knots[1:], strict=False):
            line = self.minimum(value + slope * (x - knot), cap) if slope else value
            branches.append((sql("{} < {}", x, end), line))
        return case(*branches, otherwise=table.values[-1])

    def fail(self, name: str, problem: str, culprit: Operand) -> Sql:
        """An error that names a column and a value, where Python would raise one."""
        start = f"mono-jax: column {name!r}: {problem}: "
        return sql(self.error, sql("{} || coalesce(CAST({} AS TEXT), 'NULL')", start, culprit))


DIALECTS = {
    "sqlite": Dialect(
        greatest="max",
        least="min",
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",  # or "abc" is 0
        seconds="(strftime('%s', substr({0}, 1, 19)) + CAST('0' || substr({0}, 20) AS REAL))",
        month="(12 * strftime('%Y', {0} + 2440588) + strftime('%m', {0} + 2440588))",
        error="json_extract('0', {})",  # SQLite can raise only in triggers; a bad path is quoted
    ),
    "duckdb": Dialect(
        greatest="greatest",
        least="least",
        number="nullif(TRY_CAST({} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        seconds="(epoch_us(TRY_CAST({} AS TIMESTAMP)) / 1e6)",
        month="date_diff('month', DATE '1970-01-01', DATE '1970-01-01' + CAST({} AS INTEGER))",
        error="CAST(error({}) AS DOUBLE)",
    ),
}
