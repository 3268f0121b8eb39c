import contextlib
import json
import subprocess
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from mono_jax.errors import RunError
from mono_jax.launcher import launch
from mono_jax.runs.cluster import cluster_pools
from mono_jax.settings import load_config

NARROW = ("--config.regimes=A", "--config.arms=practice_gbm,union_gbm", "--config.seeds=1,2,3,4")
LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


@contextlib.contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_cluster_survives_a_killed_worker_and_gives_the_local_results(tmp_path, run_config):
    _, config = load_config("e10:smoke", NARROW)
    file = tmp_path / "scheduler.json"
    with dask(tmp_path, "scheduler", "--port=0", f"--scheduler-file={file}"):
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        worker = ("worker", address, "--nthreads=1", "--no-nanny")
        with (
            dask(tmp_path, *worker) as doomed,
            dask(tmp_path, *worker),
            ThreadPoolExecutor() as here,
        ):
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            launched = here.submit(launch, config, tmp_path / "runs" / "e10", cluster=address)
            wait_for(lambda: launched.done() or list(tmp_path.glob("runs/store/*/fit.json")))
            assert not launched.done()
            doomed.kill()
            results = launched.result().results
    assert results.equals(run_config("e10:smoke", *NARROW).results)


def test_lost_scheduler_is_explained():
    with (
        LocalCluster(n_workers=1, processes=False, dashboard_address=None) as local,
        pytest.raises(RunError, match="lost its scheduler"),
        cluster_pools(local.scheduler_address),
    ):
        raise CancelledError
