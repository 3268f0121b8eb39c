"""Real launches, killed in real ways. Each leaves no process, and resumes to the same results."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from mono_jax import open_run
from mono_jax.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

LAUNCH = Path(__file__).parents[1] / "launch.py"
NARROW = ("--config.regimes=A,C,D", "--config.arms=practice_gbm,union_gbm", "--config.seeds=1,2,3")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(workdir):
    return {path: path.stat().st_mtime_ns for path in workdir.glob("store/[0-9a-f]*/fit.json")}


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interrupted(workdir, interrupt, delay):
    """Launches, lets one more fit finish, and interrupts. Returns the exit status and last line."""
    command = [sys.executable, LAUNCH, "--config=e10:smoke", f"--workdir={workdir}", *NARROW]
    before = finished(workdir)
    with psutil.Popen(
        [*command, "--workers=1"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_until(lambda: len(finished(workdir)) > len(before))
        children = process.children(recursive=True)
        time.sleep(delay)
        interrupt(process, children)
        _, printed = process.communicate(timeout=120)
    wait_until(lambda: all(map(is_gone, children)))
    assert before.items() <= finished(workdir).items()
    return process.returncode, printed


def test_launch_survives_each_kind_of_interruption_in_turn(tmp_path, run_config):
    rng = random.Random(0)
    for _ in range(3):
        status, _ = interrupted(tmp_path, lambda launch, _: launch.kill(), 0.05 * rng.random())
        assert status == -signal.SIGKILL

    # A terminal sends Ctrl-C to every process of the job.
    status, printed = interrupted(tmp_path, lambda job, _: os.killpg(job.pid, signal.SIGINT), 0)
    assert (status, "Traceback" in printed) == (130, False)
    assert "run the same command" in printed

    def kill_worker(_, children):
        max(children, key=lambda child: child.memory_info().rss).kill()

    status, printed = interrupted(tmp_path, kill_worker, 0)
    assert (status, "Traceback" in printed) == (1, False)
    assert "a worker died" in printed

    kept = finished(tmp_path)
    assert main(["run", "--config=e10:smoke", f"--workdir={tmp_path}", *NARROW, "--workers=0"]) == 0
    assert kept.items() < finished(tmp_path).items()
    assert open_run(tmp_path / "e10-smoke").results.equals(run_config("e10:smoke", *NARROW).results)
