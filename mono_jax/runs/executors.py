"""Where jobs run: one single-threaded process per core, and one more for a GPU."""

import contextlib
import importlib.util
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Any, NamedTuple

import loky
import platformdirs
from loky.backend.context import LokyContext

from mono_jax.errors import RunError

GPU_WIDTH = 256
CACHE_BYTES = 2**30

# Threads slow models this small, so parallelism comes from processes.
_ONE_THREAD = dict.fromkeys(("NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_CPU = _ONE_THREAD | {"JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false"}
# loky takes compiled code for a leak, and would restart a worker for every 300 MB of it.
_WORKER = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
# Memory on demand, since a notebook that launches may hold most of the GPU itself.
_GPU = {"JAX_DEFAULT_MATMUL_PRECISION": "highest", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@dataclass(frozen=True, eq=False)
class Pool:
    """An executor for each worker, and how many fits each job may vmap."""

    workers: Sequence[futures.Executor]
    width: int = 1


class Pools(NamedTuple):
    """The pool for the models that vmap, and the pool for the rest. They may be the same."""

    networks: Pool
    others: Pool


class Here(futures.Executor):
    """Runs each job as it is submitted, where a debugger and Ctrl-C can reach it."""

    def submit(self, fn: Callable, /, *args: Any, **kwargs: Any) -> futures.Future:
        (future := futures.Future[Any]()).set_result(fn(*args, **kwargs))
        return future


def leave_gpu_to_workers() -> None:
    """Keeps this process on the CPU. For commands only: a notebook may want the GPU itself."""
    import jax

    jax.config.update("jax_platforms", "cpu")


@contextlib.contextmanager
def local_pools(workers: int | None = None, width: int | None = None) -> Iterator[Pools]:
    """Worker processes on this machine. None outlives the block, or this process.

    Args:
        workers: By default, one for each core. With 0, jobs run in this process.
        width: How many fits to vmap. By default `GPU_WIDTH` on a GPU. On a CPU it is one: there a
            wider group is hardly faster per fit, and waits for its slowest member.
    """
    if workers == 0:
        yield Pools(here := Pool([Here()], width or 1), here)
        return
    with contextlib.ExitStack() as stack:
        cores = [stack.enter_context(_process(_CPU)) for _ in range(workers or loky.cpu_count())]
        networks = others = Pool(cores, width or 1)
        try:
            if importlib.util.find_spec("jax_plugins"):
                device = stack.enter_context(_process(_GPU))
                if device.submit(_backend).result() != "cpu":
                    networks = Pool([device], width or GPU_WIDTH)
            yield Pools(networks, others)
        except futures.BrokenExecutor as error:
            raise RunError(
                "a worker died, perhaps for lack of memory. Finished fits are stored; "
                "run again to resume, with fewer --workers if it recurs"
            ) from error


@contextlib.contextmanager
def _process(environment: dict[str, str]) -> Iterator[futures.Executor]:
    executor = loky.ProcessPoolExecutor(
        max_workers=1,
        context=LokyContext(),  # By name, it would be whichever copy of loky was imported last.
        env=_WORKER | environment | _cache(),
        initializer=_follow,
        initargs=(os.getpid(),),
    )
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _cache() -> dict[str, str]:
    """Settings for JAX's compilation cache. Whoever can write to it can run code as this user."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return {}
    folder = platformdirs.user_cache_path("mono-jax") / "xla"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return {}
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return {}
    return {
        "JAX_COMPILATION_CACHE_DIR": str(folder),
        "JAX_COMPILATION_CACHE_MAX_SIZE": str(CACHE_BYTES),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def _follow(parent: int) -> None:
    """Leaves Ctrl-C to the parent, and exits when the parent is gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _backend() -> str:
    import jax

    return jax.default_backend()
