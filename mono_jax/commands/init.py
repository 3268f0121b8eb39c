"""`mono-jax init`."""

import argparse
import sys
from typing import Any

from mono_jax.commands import options


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "init",
        help="draft a config from a table",
        description="Proposes a table's outcome, series, time order and directions, in a config "
        "for you to confirm. It never replaces a config.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("data", help="a CSV, Parquet or Excel file, wide or long")
    add("--out", metavar="FILE", help="the config (default: the data's name, with .toml)")
    add("--outcome", metavar="COLUMN", help="the column to predict (default: a guess)")
    options.add_reading(parser)
    parser.set_defaults(handler=main)


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.workflow.draft import init

    path = init(
        arguments.data, arguments.out, outcome=arguments.outcome, **options.reading(arguments)
    )
    print("Confirm each line of this draft, then give it to fit or compare:", file=sys.stderr)
    print(path)
