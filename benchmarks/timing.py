"""What the benchmarks share."""

import os
import statistics
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    """Wall seconds, and the most that this process and its children grew by meanwhile."""

    seconds: float
    megabytes: float


def one_core() -> None:
    """Keeps this process to one core and one thread. Call it before importing NumPy."""
    os.environ.update(dict.fromkeys(("NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    os.environ["JAX_PLATFORMS"] = "cpu"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def seconds(run: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def cost(run: Callable[[], object], every: float = 0.01) -> Cost:
    """One run, with its resident memory sampled `every` so many seconds."""
    samples, done = [_resident()], threading.Event()

    def sample() -> None:
        while not done.wait(every):
            samples.append(_resident())

    threading.Thread(target=sample, daemon=True).start()
    try:
        return Cost(seconds(run), (max(*samples, _resident()) - samples[0]) / 1e6)
    finally:
        done.set()


def _resident() -> int:
    try:
        family = [here := psutil.Process(), *here.children(recursive=True)]
        return sum(process.memory_info().rss for process in family)
    except psutil.NoSuchProcess:
        return _resident()
