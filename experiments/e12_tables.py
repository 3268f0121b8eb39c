"""The four usual monotone benchmarks, in the splits of Runje and Shankaranarayana (2023)."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mono_jax.data.folds import digest
from mono_jax.data.histories import Column, Histories, Splits
from mono_jax.errors import InputError, require_known

OUTCOME = "ground_truth"


class Task(NamedTuple):
    """A set's constrained columns, its usual metric, and mononet's best figure tuned on train."""

    directions: dict[str, int]
    metric: str
    mononet: float

    @property
    def regression(self) -> bool:
        return self.metric != "accuracy"


_PRIORS = ("priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count")
TASKS = {
    "auto": Task(dict.fromkeys(("Displacement", "Horsepower", "Weight"), -1), "mse", 9.78),
    "heart": Task(dict.fromkeys(("trestbps", "chol"), 1), "accuracy", 0.836),
    "compas": Task(dict.fromkeys(_PRIORS, 1), "accuracy", 0.684),
    "blog": Task({f"feature_{index}": 1 for index in range(8)}, "rmse", 0.173),
}


@dataclass(frozen=True)
class Benchmark:
    """`<name>-train.csv` and `<name>-test.csv`, perhaps compressed, known by their content."""

    name: str
    paths: tuple[str, ...] = dataclasses.field(compare=False)
    digests: tuple[str, ...]

    @classmethod
    def open(cls, folder: str, name: str) -> Self:
        require_known("table", [name], TASKS)
        paths = []
        for part in ("train", "test"):
            if not (found := sorted(Path(folder).resolve().glob(f"{name}-{part}.csv*"))):
                raise InputError(f"{folder} has no {name}-{part}.csv")
            paths.append(str(found[0]))
        benchmark = cls(name, tuple(paths), tuple(map(digest, paths)))
        benchmark.load(0)  # so that a fault is found before any training
        return benchmark

    @property
    def shape(self) -> Self:
        return self

    @functools.cached_property
    def splits(self) -> Splits:
        """Once read, the rows travel with this to the workers."""
        train, test = map(self._read, self.paths, self.digests)
        return Splits(train, train[:0], test)

    def load(self, seed: int) -> Splits:
        return self.splits

    def _read(self, path: str, expected: str) -> Histories:
        if digest(path) != expected:
            raise InputError(f"{path} has changed since this fit was made")
        try:
            frame, directions = pd.read_csv(path, dtype=np.float64), TASKS[self.name].directions
        except ValueError as error:
            raise InputError(f"{path} is not a table of numbers: {error}".strip()) from None
        if lacking := {OUTCOME, *directions} - set(frame):
            raise InputError(f"{path} has no column {min(lacking)!r}")
        outcome = frame.pop(OUTCOME).to_numpy()
        columns = tuple(Column(each, directions.get(each, 0)) for each in frame)
        return Histories.from_table(frame.to_numpy(), columns, outcome)
