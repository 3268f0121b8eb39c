"""`mono-jax compare`."""

import argparse
from typing import Any

from mono_jax.commands import options


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        help="test the scorer against its rivals, and write the validator's report",
        description="Tests the scorer, the exposure RNN and LightGBM on the same held-out "
        "entities, and writes one HTML file. A rerun repeats no finished fit.",
        allow_abbrev=False,
    )
    options.add_config(parser)
    add = parser.add_argument
    add("--segments", type=_names, default=(), metavar="A,B", help="more columns to report by")
    add("--arms", type=_names, metavar="A,B", help="the scorer's rivals (default: all four)")
    add("--workdir", default="runs", help="where runs are kept (default: runs)")
    add("--workers", type=int, help="worker processes (default: one for each core)")
    add = parser.add_argument_group(
        "the split", "By default, five stratified folds that keep the config's groups whole."
    ).add_argument
    add("--folds", metavar="N|COLUMN", help="a number of folds, or the column that names them")
    add(
        "--out-of-time",
        nargs="?",
        const=True,
        default=False,
        metavar="COLUMN",
        help="test on the latest entities, by this column or else by when each is scored",
    )
    add("--cutoff", help="the number or date at which that test begins (default: the last fifth)")
    parser.set_defaults(handler=main)


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.runs.executors import leave_gpu_to_workers
    from mono_jax.workflow.comparison import compare

    leave_gpu_to_workers()
    folds = arguments.folds
    run = compare(
        arguments.config,
        data=arguments.data,
        folds=int(folds) if folds and folds.isdecimal() else folds,
        out_of_time=arguments.out_of_time,
        cutoff=arguments.cutoff,
        segments=arguments.segments,
        arms=arguments.arms,
        workdir=arguments.workdir,
        workers=arguments.workers,
    )
    print(run.folder / "report.html")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
