"""A user's table, cut into the cross-validation folds that one of its columns gives."""

import dataclasses
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mono_jax.data.files import read_table
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.schema import Schema
from mono_jax.data.tables import entity_column, resolve, to_histories
from mono_jax.errors import InputError

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class FoldedTable:
    """A file, known by its content. Once read, its rows travel with it to the workers."""

    path: str = dataclasses.field(compare=False)
    digest: str
    schema: Schema
    fold_column: str

    @classmethod
    def open(cls, path: str, schema: Schema, fold_column: str) -> Self:
        """Reads the file at once, so that a fault in it is found before any training."""
        table = cls(str(Path(path).resolve()), _digest(path), schema, fold_column)
        if len(table.folds) < 2:
            raise InputError(f"{path}: column {fold_column!r} must name at least two folds")
        return table

    @functools.cached_property
    def contents(self) -> tuple[Histories, np.ndarray]:
        """The histories, and each one's fold, numbered from zero in sorted order."""
        if _digest(self.path) != self.digest:
            raise InputError(f"{self.path} has changed since this fit was made")
        frame = read_table(self.path, self.schema)
        schema = resolve(self.schema, frame)
        names = entity_column(frame, schema, self.fold_column)
        return to_histories(frame, schema), np.unique(names, return_inverse=True)[1]

    @property
    def folds(self) -> range:
        return range(self.contents[1].max() + 1)


@dataclass(frozen=True)
class Fold:
    """Tests on one fold, and trains and validates on the others."""

    table: FoldedTable
    index: int

    @property
    def shape(self) -> FoldedTable:
        return self.table

    def load(self, seed: int) -> Splits:
        histories, fold = self.table.contents
        return Splits(*hold_out(histories[fold != self.index], seed), histories[fold == self.index])


def hold_out(histories: Histories, seed: int) -> tuple[Histories, Histories]:
    """Training rows, and a random fifth for validation. A group stays on one side."""
    unit = np.arange(len(histories))
    if histories.group is not None:
        unit = np.unique(histories.group, return_inverse=True)[1]
    rank = np.random.default_rng(seed).permutation(unit.max() + 1)
    held = rank[unit] < VALIDATION_SHARE * len(rank)
    return histories[~held], histories[held]


def _digest(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
