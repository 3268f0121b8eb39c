"""Makes whatever the trials ask for and the store lacks."""

import functools
import random
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from concurrent import futures
from typing import NamedTuple

from tqdm import tqdm

from mono_jax.errors import RunError
from mono_jax.models.base import Fitted
from mono_jax.runs import keys
from mono_jax.runs.executors import Pool, Pools
from mono_jax.runs.jobs import Progress, Task, work
from mono_jax.runs.specs import Cell, Trial
from mono_jax.runs.store import Store

CHECKPOINT_SECONDS = 120.0


class Entry(NamedTuple):
    """A trial, with keys of the store in place of its specs."""

    cell: Cell
    replicate: int
    fit: str
    measures: dict[str, str]


def plan(trials: Iterable[Trial], store: Store) -> tuple[list[Entry], list[Task]]:
    """The trials' entries, and one task for each distinct fit that has work left."""
    key = functools.cache(keys.key)
    entries, tasks = [], {}
    for cell, replicate, fit, measures in trials:
        entry = Entry(cell, replicate, key(fit), {name: key(m) for name, m in measures.items()})
        entries.append(entry)
        stored = store.fit(entry.fit)
        missing = {key(m): m for m in measures.values() if not store.has_record(entry.fit, key(m))}
        if not stored or (missing and not stored.summary.diverged):
            earlier = tasks[entry.fit].measures if entry.fit in tasks else {}
            tasks[entry.fit] = Task(entry.fit, fit, {**earlier, **missing})
    return entries, list(tasks.values())


def execute(
    tasks: Sequence[Task], store: Store, pools: Pools, seconds: float = CHECKPOINT_SECONDS
) -> None:
    """Runs the tasks, and stores each result as it arrives.

    A group comes back after `seconds` at most. Its unfinished fits are checkpointed and sent out
    again without the finished ones. A fit that raises does not stop the others.
    """
    queues = _queues(tasks, pools)
    running: dict[futures.Future, tuple[Pool, list[Task]]] = {}
    errors = []
    with tqdm(total=len(tasks), unit="fit", smoothing=0, mininterval=1) as bar:
        while running or any(queues.values()):
            for pool, queue in queues.items():
                # One spare job each, so that no worker waits while results are stored.
                while queue and sum(p is pool for p, _ in running.values()) < 2 * pool.workers:
                    group = [_resumed(task, store) for task in queue.popleft()]
                    running[pool.executor.submit(work, group, seconds)] = pool, group
            future = next(futures.as_completed(running))
            pool, group = running.pop(future)
            paused = []
            for task, progress in zip(group, future.result(), strict=True):
                _keep(task, progress, store)
                errors += [progress.error] if progress.error else []
                paused += [task] if isinstance(progress.state, bytes) else []
            if paused:
                queues[pool].appendleft(paused)
            bar.update(len(group) - len(paused))
    if errors:
        raise RunError(
            f"{len(errors)} of {len(tasks)} fits raised an error. The others are stored, and a "
            f"rerun tries only these. The first was:\n{errors[0]}"
        )


def _queues(tasks: Sequence[Task], pools: Pools) -> dict[Pool, deque[list[Task]]]:
    """Groups of one compiled shape, in a shuffled order.

    Shuffling makes the time left a fair estimate, and keeps workers from compiling the same
    function at the same moment.
    """
    alike: dict[Hashable, list[Task]] = defaultdict(list)
    for task in tasks:
        alike[task.fit.model, task.fit.data.shape].append(task)
    groups = []
    for same in alike.values():
        vmaps = same[0].fit.model.vmaps
        pool = pools.networks if vmaps else pools.others
        width = pool.width if vmaps else 1
        groups += [(pool, same[first : first + width]) for first in range(0, len(same), width)]
    random.Random(0).shuffle(groups)
    return {pool: deque(group for owner, group in groups if owner is pool) for pool in pools}


def _resumed(task: Task, store: Store) -> Task:
    if stored := store.fit(task.key):
        return task._replace(state=task.fit.model.load(stored.folder / "model", stored.summary))
    return task._replace(state=store.paused(task.key))


def _keep(task: Task, progress: Progress, store: Store) -> None:
    if isinstance(progress.state, bytes):
        store.put_paused(task.key, progress.state)
    elif progress.state is not None and not isinstance(task.state, Fitted):
        store.put_fit(task.key, task.fit, progress.state)
    for measure, record in progress.records.items():
        store.put_record(task.key, measure, record)
