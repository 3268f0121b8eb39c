"""Which worker does what next."""

import random
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor

from mono_jax.models.base import Model
from mono_jax.runs.executors import Pool, Pools
from mono_jax.runs.jobs import Task


class Schedule:
    """Groups of one compiled shape, shuffled so that the time left is a fair estimate.

    A network is traced and compiled by each worker that meets it, which takes seconds. So it stays
    with the worker that met it first, until another has nothing else to do.
    """

    def __init__(self, tasks: Sequence[Task], pools: Pools) -> None:
        self._pools = pools
        self._homes: dict[Hashable, Executor] = {}
        alike: dict[Hashable, list[Task]] = defaultdict(list)
        for task in tasks:
            alike[task.fit.model, task.fit.data.shape].append(task)
        self._waiting: list[list[Task]] = []
        for same in alike.values():
            width = pools.networks.width if same[0].fit.model.vmaps else 1
            self._waiting += [same[first : first + width] for first in range(0, len(same), width)]
        random.Random(0).shuffle(self._waiting)

    def take(self, worker: Executor) -> list[Task]:
        """The worker's next group, which is empty if there is none."""
        chosen = None
        for index, (task, *_) in enumerate(self._waiting):
            model = task.fit.model
            if worker not in self._pool(model).workers:
                continue
            if not model.program or self._homes.setdefault(model.program, worker) is worker:
                return self._waiting.pop(index)
            chosen = index if chosen is None else chosen
        return [] if chosen is None else self._waiting.pop(chosen)

    def put_back(self, group: list[Task]) -> None:
        """Unfinished fits go first, so that few are ever half done."""
        if group:
            self._waiting.insert(0, group)

    def _pool(self, model: Model) -> Pool:
        return self._pools.networks if model.program else self._pools.others
