"""`mono-jax fit`."""

import argparse
from typing import Any

from mono_jax.commands import options

SHOWN_TERMS = 12


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "fit",
        help="fit a monotone score to a config's table",
        description="Checks the declared directions and time order against the data, fits the "
        "scorer to all of it, and saves the model.",
        allow_abbrev=False,
    )
    options.add_config(parser)
    parser.add_argument("--out", default="model.json", metavar="FILE", help="(default: model.json)")
    parser.set_defaults(handler=main)


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.workflow.fitting import fit

    model = fit(arguments.config, arguments.out, data=arguments.data)
    print(f"{arguments.out}: {len(model.terms)} terms. The largest, by their spread in log-odds:")
    print(model.describe(SHOWN_TERMS))
