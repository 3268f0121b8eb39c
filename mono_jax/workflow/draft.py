"""Drafts a config from a file, for the user to confirm."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from mono_jax.data.files import read_table
from mono_jax.data.histories import Histories
from mono_jax.data.schema import Schema
from mono_jax.data.tables import Reading, resolve
from mono_jax.errors import InputError
from mono_jax.tables.numbers import TRUTHS
from mono_jax.tables.source import fold, listed
from mono_jax.workflow.checks import Evidence, association, inputs, is_ordered, recency
from mono_jax.workflow.output import destination, write_text
from mono_jax.workflow.roles import Roles, guess_roles

SAMPLE_CELLS = 30_000_000
MOST_CODES = 10
WEAK_AUC = 0.025  # a constraint should rest on more than a faint trend


def init(data: Any, out: str | PathLike[str] | None = None, **options: str | None) -> Path:
    """Saves `draft_config`, whose keywords are the `options`. It never replaces a config.

    Args:
        out: By default, the file's name with .toml, or frame.toml, in the current folder.
    """
    name = Path(data).name if isinstance(data, str | PathLike) else "frame"
    stem = Path(re.sub(r"\.(gz|zst)$", "", name, flags=re.IGNORECASE)).stem
    path = destination(out or f"{stem}.toml", (".toml",))
    if path.exists():
        raise InputError(f"{path} exists and may hold your edits; delete it, or give another --out")
    write_text(path, draft_config(data, path.parent, **options))
    return path


def draft_config(
    data: Any,
    folder: str | PathLike[str] = ".",
    *,
    outcome: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> str:
    """A commented config for `load_config`, with the evidence for each guess beside it.

    Args:
        data: A file or a frame. Of a large one, the first `SAMPLE_CELLS` cells are read.
        folder: Where the config will be saved.
        outcome: The column to predict. By default it is guessed.
        sheet, decimal, dates: As for `read_table`.
    """
    table = read_table(data, sheet=sheet, decimal=decimal, dates=dates)
    sample = SAMPLE_CELLS // len(table.header)
    is_whole = table.body.slice(sample, 1).collect().is_empty()
    table = replace(table, body=table.body.head(sample))
    roles = guess_roles(table, outcome)
    if not (roles.series or roles.steps or roles.static):
        raise InputError(f"{table.name} has no column that could be an input")
    schema = resolve(_all_free(roles), table)
    reading = Reading(table, schema, labels=True)
    histories = reading.take(0, len(reading))
    path = _relative(data, folder) if isinstance(data, str | PathLike) else None
    file = {"data": path, "sheet": sheet, "decimal": decimal, "dates": dates}
    lines = [
        "# A draft from the data's names and values. Confirm each line before you rely on it.",
        *[f"# Its figures are those of the first {sample:,} rows."] * (not is_whole),
        *(_entry(name, value) for name, value in file.items() if value is not None),
        *_keys(schema, histories),
        *_time_axis(schema, is_whole),
        *_directions(schema, histories),
        *_steps(schema, histories, roles),
        *_codes(schema),
        *_left_out(roles.left_out),
    ]
    return "\n".join(lines) + "\n"


def _all_free(roles: Roles) -> Schema:
    """A schema that reads every candidate input, so that the data can propose directions.

    Inputs are sorted by name. Their order bears on a fit, and a table's order of columns must not.
    """
    series = {column.name: [column] for column in roles.series} | roles.steps
    static = {column.name: [column] for column in roles.static}
    strays = {
        name: list(dict.fromkeys(code for column in columns for code in column.strays))[:MOST_CODES]
        for name, columns in (series | static).items()
    }
    values = roles.outcome.values.head(2).to_list()  # the rarer comes last
    is_binary = all(v.lower() in TRUTHS or re.fullmatch(r"[01]([.,]0+)?", v) for v in values)
    return Schema(
        outcome=roles.outcome.name,
        id=roles.id.name if roles.id else None,
        time=roles.time.name if roles.time else None,
        weight=roles.weight.name if roles.weight else None,
        series=dict.fromkeys(sorted(series, key=fold), 0),
        static=dict.fromkeys(sorted(static, key=fold), 0),
        steps={name: [column.name for column in columns] for name, columns in roles.steps.items()},
        missing={name: codes for name, codes in strays.items() if codes},
        levels={} if is_binary else {roles.outcome.name: values},
    )


def _keys(schema: Schema, histories: Histories) -> Iterator[str]:
    yield _entry("outcome", schema.outcome, f"{histories.labels.mean():.1%} are events")
    if schema.id is None:
        yield '# id = "..."  # none was found, so rows are numbered from 0'
    else:
        yield _entry("id", schema.id, f"{len(histories):,} entities")
    if schema.weight is not None:
        yield _entry("weight", schema.weight)


def _time_axis(schema: Schema, is_whole: bool) -> Iterator[str]:
    if schema.time is None:
        return
    yield _entry("time", schema.time)
    if is_whole:  # the top of a file may hold only the first months, or a few rows of each id
        yield _entry("step", schema.step, "from the usual gap between an entity's rows")
        yield _entry("horizon", schema.horizon, "steps: the longest history")
    else:
        yield "# step and horizon are left to fit, which reads every row."
    yield _entry(
        "reducer", schema.reducer, "of several rows in a step; or last, mean, sum, max, min"
    )
    yield "# Each entity is scored at its last row. If rows go on past the moment of decision, they"
    yield "# leak the outcome: give that moment as a number, a date or a column."
    yield '# as_of = "..."'


def _directions(schema: Schema, histories: Histories) -> Iterator[str]:
    lines = {}
    for column, values in inputs(histories):
        if is_ordered(column):
            found = association(values, histories.labels)
            direction = found.sign if abs(found.effect) > WEAK_AUC else 0
            why = f"AUC {0.5 + found.effect:.3f} alone" + ("" if direction else ": no clear trend")
        else:
            direction, why = 0, f"{len(column.levels)} levels: {listed(column.levels)}"
        lines[column.name] = f"{_key(column.name)} = {('0', '+1', '-1')[direction]}  # {why}"
    yield ""
    yield "# +1: a rise may never lower the score. -1: it may never raise it. 0: free."
    for section, names in (("series", schema.series), ("static", schema.static)):
        yield from [f"[{section}]", *(lines[name] for name in names), ""] if names else []


def _steps(schema: Schema, histories: Histories, roles: Roles) -> Iterator[str]:
    """Columns are numbered the same way in every series, so all of them vote on which way."""
    if not schema.steps:
        return
    votes = [
        recency(values[:, -len(schema.steps[column.name]) :], histories.labels)
        for column, values in inputs(histories)
        if column.name in schema.steps.keys() - roles.dated and is_ordered(column)
    ]
    strongest = max(votes, key=lambda vote: abs(vote.effect * vote.sign), default=Evidence())
    why = {
        1: "The highest-numbered columns predict best, so they are taken for the latest.",
        -1: "The lowest-numbered columns predict best, so they are taken for the latest.",
        0: "CHECK: the data does not show which end is the latest.",
    }[strongest.sign]
    yield "# Each series' columns, oldest first."
    if votes:
        yield f"# {why}"
    yield "[steps]"
    for name, columns in schema.steps.items():
        yield _entry(name, columns if name in roles.dated else columns[:: strongest.sign or 1])
    yield ""


def _codes(schema: Schema) -> Iterator[str]:
    """Suspected codes are only suggested: a word among numbers may as well be a slip."""
    yield "# Codes that mean a gap, such as balance = [-999]."
    yield "[missing]"
    for name, codes in schema.missing.items():
        yield "# " + _entry(name, codes, "CHECK: found among the numbers")
    yield ""
    yield "# Codes that stand outside an input's order, such as status = [-2]."
    yield "[free]"
    yield ""
    yield '# Text from lowest to highest, for an input with a direction: grade = ["A", "B", "C"].'
    yield "[levels]"
    if schema.outcome and schema.outcome in schema.levels:
        yield _entry(schema.outcome, schema.levels[schema.outcome], "CHECK: the event comes last")


def _left_out(reasons: Mapping[str, str]) -> Iterator[str]:
    if reasons:
        yield "\n# Left out. To use one, add it to [series] or [static]."
        yield from (f"# {_toml(name)}: {reason}" for name, reason in reasons.items())


def _relative(path: str | PathLike[str], folder: str | PathLike[str]) -> str:
    file, base = Path(path).resolve(), Path(folder).resolve()
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()


def _entry(name: str, value: object, why: str = "") -> str:
    return f"{_key(name)} = {_toml(value)}" + (f"  # {why}" if why else "")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object) -> str:
    """Text, numbers and lists are the same in TOML as in JSON, except that DEL is escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
