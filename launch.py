"""Runs an experiment: `python launch.py --config=configs/e10.py:quick`."""

import sys

from mono_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
