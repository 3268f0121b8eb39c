"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence

from mono_jax.commands import compare, export, fit, init, run, score
from mono_jax.errors import InputError, RunError

COMMANDS = (init, fit, score, compare, export, run)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="mono-jax", description="Scores that can never fall when a risk input rises."
    )
    commands = parser.add_subparsers(required=True, metavar="command")
    for command in COMMANDS:
        command.register(commands)
    arguments, extra = parser.parse_known_args(argv)
    try:
        unknown = [] if "overrides" in arguments else extra
        if unknown:
            raise InputError(f"unknown argument {unknown[0]}")
        arguments.overrides = extra
        arguments.handler(arguments)
    except InputError as error:
        return _fail(error, 2)
    except (RunError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted. Finished work is kept; run the same command to go on", 130)
    return 0


def _fail(message: object, status: int) -> int:
    print(f"mono-jax: {message}", file=sys.stderr)
    return status
