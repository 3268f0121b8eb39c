"""`mono-jax export`."""

import argparse
from typing import Any

from mono_jax.commands import options


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a saved model as SQL or as a points table",
        description="Writes a query that gives the same log-odds and points as score, bit for "
        "bit, or a table from which points can be added up by hand.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", help="the file that fit wrote")
    kinds = ".sql for a query; .csv or .xlsx for a points table"
    add("--out", default="model.sql", metavar="FILE", help=f"{kinds} (default: model.sql)")
    add("--table", default="histories", help="the table or view to score (default: histories)")
    add("--dialect", default="sqlite", choices=("sqlite", "duckdb"), help="(default: sqlite)")
    options.add_scale(parser)
    parser.set_defaults(handler=main)


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.workflow.exporting import export

    query = {"table": arguments.table, "dialect": arguments.dialect}
    print(export(arguments.model, arguments.out, scale=options.scale(arguments), **query))
