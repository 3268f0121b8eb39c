"""Makes whatever the trials ask for and the store lacks."""

from collections.abc import Iterable, Sequence
from concurrent import futures
from typing import NamedTuple

from tqdm import tqdm

from mono_jax.errors import RunError
from mono_jax.models.base import Fitted
from mono_jax.runs.executors import Here, Pools
from mono_jax.runs.jobs import Progress, Task, work, work_elsewhere
from mono_jax.runs.keys import Keys
from mono_jax.runs.schedule import Schedule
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
    key = Keys()
    entries = []
    tasks: dict[str, Task] = {}
    for cell, replicate, fit, measures in trials:
        entry = Entry(cell, replicate, key(fit), {name: key(m) for name, m in measures.items()})
        entries.append(entry)
        if stored := store.fit(entry.fit):
            store.follow_files(stored, fit)
        missing = {key(m): m for m in measures.values() if not store.has_record(entry.fit, key(m))}
        if not stored or (missing and not stored.summary.diverged):
            earlier = tasks[entry.fit].measures if entry.fit in tasks else {}
            wanted = {**earlier, **missing}
            tasks[entry.fit] = Task(entry.fit, fit, wanted, key.modules([fit, *wanted.values()]))
    return entries, list(tasks.values())


def execute(
    tasks: Sequence[Task], store: Store, pools: Pools, seconds: float = CHECKPOINT_SECONDS
) -> None:
    """Runs the tasks, and stores each result as it arrives.

    A group comes back after `seconds` at most. Its unfinished fits are checkpointed and sent out
    again without the finished ones. A fit that raises does not stop the others.
    """
    schedule = Schedule(tasks, pools)
    # One spare job each, so that no worker waits while results are stored.
    idle = [worker for pool in set(pools) for worker in pool.workers] * 2
    running: dict[futures.Future, tuple[futures.Executor, list[Task]]] = {}
    errors = []
    with tqdm(total=len(tasks), unit="fit", smoothing=0, mininterval=1) as bar:
        while True:
            for worker in list(idle):
                if group := [_resumed(task, store) for task in schedule.take(worker)]:
                    job = work if isinstance(worker, Here) else work_elsewhere
                    running[worker.submit(job, group, seconds)] = worker, group
                    idle.remove(worker)
            if not running:
                break
            future = next(futures.as_completed(running))
            worker, group = running.pop(future)
            idle.append(worker)
            paused = []
            for task, progress in zip(group, future.result(), strict=True):
                _keep(task, progress, store)
                errors += [progress.error] if progress.error else []
                paused += [task] if isinstance(progress.state, bytes) else []
            schedule.put_back(paused)
            bar.update(len(group) - len(paused))
    if errors:
        raise RunError(
            f"{len(errors)} of {len(tasks)} fits raised an error. The others are stored, and a "
            f"rerun tries only these. The first was:\n{errors[0]}"
        )


def _resumed(task: Task, store: Store) -> Task:
    if stored := store.fit(task.key):
        return task._replace(state=stored.load(task.fit.model))
    return task._replace(state=store.paused(task.key))


def _keep(task: Task, progress: Progress, store: Store) -> None:
    if isinstance(progress.state, bytes):
        store.put_paused(task.key, progress.state)
    elif progress.state is not None and not isinstance(task.state, Fitted):
        store.put_fit(task.key, task.fit, progress.state)
    for measure, record in progress.records.items():
        store.put_record(task.key, measure, record)
