"""The work that a worker does. It touches no store, so any machine can do it."""

import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mono_jax.errors import InputError
from mono_jax.models.base import Fitted, Member
from mono_jax.runs.keys import require_same
from mono_jax.runs.specs import Fit, Measure, Record


class Task(NamedTuple):
    """A fit and its missing measures, by key.

    Attributes:
        code: The digest of each module that went into those keys.
        state: Nothing yet, a paused state, or the fitted model if only measures are missing.
    """

    key: str
    fit: Fit
    measures: Mapping[str, Measure]
    code: Mapping[str, str]
    state: Fitted | bytes | None = None


class Progress(NamedTuple):
    """What became of a task. Whatever was finished before an `error` is still here."""

    state: Fitted | bytes | None
    records: Mapping[str, Record]
    error: str | None = None


def work(tasks: Sequence[Task], seconds: float) -> list[Progress]:
    """Advances tasks of one model for about `seconds`, and measures those that finish."""
    try:
        members = [Member(task.fit.data.load(task.fit.seed), task.fit.seed) for task in tasks]
        states = [task.state for task in tasks]
        unfinished = {
            index: members[index]._replace(paused=state)
            for index, state in enumerate(states)
            if not isinstance(state, Fitted)
        }
        advanced = tasks[0].fit.model.advance(list(unfinished.values()), seconds)
    except InputError:
        raise
    except Exception:
        if len(tasks) == 1:
            return [Progress(None, {}, traceback.format_exc())]
        return [each for task in tasks for each in work([task], seconds / len(tasks))]
    for index, state in zip(unfinished, advanced, strict=True):
        states[index] = state
    return list(map(_measure, tasks, members, states))


def work_elsewhere(tasks: Sequence[Task], seconds: float) -> list[Progress]:
    """`work`, in a process that imports its own copy of the code."""
    for task in tasks:
        require_same(task.code)
    return work(tasks, seconds)


def _measure(task: Task, member: Member, state: Fitted | bytes | None) -> Progress:
    records: dict[str, Record] = {}
    if isinstance(state, Fitted) and not state.summary.diverged:
        try:
            for key, measure in task.measures.items():
                records[key] = measure(state, member.splits, member.seed)
        except Exception:
            return Progress(state, records, traceback.format_exc())
    return Progress(state, records)
