"""`mono-jax run`, which is also `python launch.py`."""

import argparse
from pathlib import Path
from typing import Any

from mono_jax.errors import InputError


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run an experiment, or resume it",
        description="Runs an experiment and writes its report. A rerun repeats no finished fit.",
        epilog="Any field of the config can be set, as in --config.seeds='(42,43)', "
        "--config.regimes=A,C or --config.training.max_epochs=300.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--config", required=True, help="a bundled name or a path, then maybe :quick or :smoke")
    add("--workdir", type=Path, default=Path("runs"), help="where runs are kept (default: runs)")
    add("--workers", type=int, help="worker processes (default: one per core; 0: none)")
    add("--cluster", metavar="ADDRESS", help="run on this dask scheduler's workers")
    add("--vmap", type=int, help="fits trained together (default: 1 on a CPU, 256 on a GPU)")
    parser.set_defaults(handler=main, overrides=[])


def main(arguments: argparse.Namespace) -> None:
    from mono_jax.settings import load_config

    for name, least in (("workers", 0), ("vmap", 1)):
        if (count := getattr(arguments, name)) is not None and count < least:
            raise InputError(f"--{name} must be at least {least}, not {count}")
    name, config = load_config(arguments.config, arguments.overrides)

    from mono_jax.launcher import launch
    from mono_jax.runs.executors import leave_gpu_to_workers

    leave_gpu_to_workers()
    run = launch(
        config,
        arguments.workdir / name,
        workers=arguments.workers,
        width=arguments.vmap,
        cluster=arguments.cluster,
    )
    print(run.folder / "report.html")
