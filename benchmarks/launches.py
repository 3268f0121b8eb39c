"""Times whole launches, each in a new process: from cold, rerun, and on one and two dask workers.

    python benchmarks/launches.py [WORKDIR]

Given a workdir that holds a finished paper-scale E10, it times that rerun too, which is nearly all
report. The paper has no public code, so these have no peer. Memory is that of all processes.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import LocalCluster
from timing import cost

LAUNCH = Path(__file__).parents[1] / "launch.py"
SHARED_OUT = (
    "--config=e10",
    "--config.regimes=B,E,G,K",
    "--config.arms=practice_gbm,steelman_gbm,raw_lags_gbm",
)


def launch(name: str, workdir: str | Path, *arguments: str) -> float:
    command = [sys.executable, str(LAUNCH), f"--workdir={workdir}", *arguments]
    spent = cost(lambda: subprocess.run(command, check=True, capture_output=True), every=0.25)
    print(f"{name:36}{spent.seconds:9.1f}{spent.megabytes:7.0f}", flush=True)
    return spent.seconds


def main(scratch: Path) -> None:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(scratch / "cache")
    print(f"{'':36}{'seconds':>9}{'MB':>7}")
    launch("e10:quick, from cold", scratch, "--config=e10:quick")
    launch("e10:quick, rerun", scratch, "--config=e10:quick")
    for workdir in sys.argv[1:]:
        launch("e10, rerun", workdir, "--config=e10")
    times = []
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "dashboard_address": None, "env": {"NPROC": "1"}}
        with LocalCluster(n_workers=workers, **options) as cluster:
            name, address = f"60 GBMs on {workers} of dask's workers", cluster.scheduler_address
            times.append(launch(name, scratch / str(workers), *SHARED_OUT, f"--cluster={address}"))
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
