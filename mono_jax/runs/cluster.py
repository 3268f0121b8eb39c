"""Runs jobs on a `dask.distributed` cluster. Its workers need this package, and no shared disk."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

from mono_jax.errors import InputError
from mono_jax.runs import keys
from mono_jax.runs.executors import Pool, Pools

WAIT_SECONDS = 15


@contextlib.contextmanager
def cluster_pools(address: str, width: int | None = None) -> Iterator[Pools]:
    """The threads that the cluster has now. Dask itself repeats the job of a worker that dies."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs dask; install this package's `cluster` extra") from None
    with contextlib.ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=WAIT_SECONDS))
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"no scheduler with workers at {address}: {error}") from None
        executor = _SameCode(client.get_executor(pure=False))
        pool = Pool([executor] * sum(client.nthreads().values()), width or 1)
        yield Pools(pool, pool)


class _SameCode(futures.Executor):
    """Refuses workers with other code, whose fits would be stored under this code's keys."""

    def __init__(self, executor: futures.Executor) -> None:
        self._executor = executor

    def submit(self, fn: Callable, /, *args: Any, **kwargs: Any) -> futures.Future:
        job = functools.partial(fn, *args, **kwargs)
        return self._executor.submit(_run_if_same, keys.installation(), job)


def _run_if_same(installation: str, job: Callable[[], Any]) -> Any:
    if keys.installation() != installation:
        raise InputError(
            "a worker has other code, or other versions of the numerical libraries, than this "
            "machine; install the same everywhere and restart the workers"
        )
    return job()
