"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mono_jax.workflow.points import Scale


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a TOML file, as init drafts it, or a bundled name")
    parser.add_argument("--data", metavar="FILE", help="a file to take in place of the config's")


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("needed only if a file is ambiguous").add_argument
    add("--sheet", help="the sheet of a workbook")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year")


def reading(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `read_table`."""
    return {name: getattr(arguments, name) for name in ("sheet", "decimal", "dates")}


def add_scale(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("points, of which more are safer").add_argument
    add("--base", type=float, help="the points at the odds below (default: 600)")
    add("--odds", type=float, help="odds against the event, to 1 (default: 50)")
    add("--pdo", type=float, help="the points that double those odds (default: 20)")


def scale(arguments: argparse.Namespace) -> "Scale":
    from mono_jax.workflow.points import Scale

    given = {name: getattr(arguments, name) for name in ("base", "odds", "pdo")}
    return Scale(**{name: value for name, value in given.items() if value is not None})
