"""Runs jobs on a `dask.distributed` cluster. Its workers need this package, and no shared disk."""

import contextlib
from collections.abc import Iterator
from concurrent import futures

from mono_jax.errors import InputError, RunError
from mono_jax.runs.executors import Pool, Pools

WAIT_SECONDS = 15


@contextlib.contextmanager
def cluster_pools(address: str, width: int | None = None) -> Iterator[Pools]:
    """The threads that the cluster has now. Dask itself repeats the job of a worker that dies."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a cluster needs dask; install this package's `cluster` extra") from None
    with contextlib.ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=WAIT_SECONDS))
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"no scheduler with workers at {address}: {error}") from None
        pool = Pool([client.get_executor(pure=False)] * sum(client.nthreads().values()), width or 1)
        try:
            yield Pools(pool, pool)
        except (KilledWorker, futures.CancelledError) as error:
            raise RunError(
                f"the cluster at {address} lost its scheduler, or a job killed several workers. "
                "Finished fits are stored; see the cluster's logs, and run again to resume"
            ) from error
