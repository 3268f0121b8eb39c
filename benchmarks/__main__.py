"""Runs each benchmark in its own process: `python benchmarks`. Needs the `benchmark` extra."""

import subprocess
import sys
from pathlib import Path

NAMES = ("epoch", "networks", "residual", "numerics", "scorer", "workflow", "launches")

if __name__ == "__main__":
    for name in NAMES:
        print(f"\n== {name}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
