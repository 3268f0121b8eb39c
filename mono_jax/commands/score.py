"""`mono-jax score`."""

import argparse
from typing import Any

from mono_jax.commands import options


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "score",
        help="score a table with a saved model",
        description="Writes each entity's id, log-odds, probability, points and reasons.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", help="the file that fit wrote")
    add("data", help="a table with the columns that the model reads")
    kinds = ".csv, .csv.gz, .parquet or .xlsx"
    add("--out", default="scores.csv", metavar="FILE", help=f"{kinds} (default: scores.csv)")
    add("--reasons", type=int, default=3, metavar="N", help="reasons for each score (default: 3)")
    add("--drift", metavar="FILE", help="also write the drift from the training data here")
    add("--verbatim", action="store_true", help="in CSV, leave ids that look like formulas alone")
    options.add_scale(parser)
    options.add_reading(parser)
    parser.set_defaults(handler=main)


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.workflow.scoring import score

    entities, drift = score(
        arguments.model,
        arguments.data,
        arguments.out,
        reasons=arguments.reasons,
        scale=options.scale(arguments),
        drift=arguments.drift,
        verbatim=arguments.verbatim,
        **options.reading(arguments),
    )
    print(f"{arguments.out}: {entities:,} entities")
    if drift is not None:
        alerts = drift.select("input", "alert").drop_nulls().rows()
        print(f"{arguments.drift}: the PSI of the score is {drift['psi'][0]:.3f}")
        for name, alert in alerts:
            print(f"  {name}: {alert}")
