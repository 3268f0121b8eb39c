"""A user's table, cut into folds, as the runner's source of rows."""

import dataclasses
import functools
import hashlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mono_jax.data.dealing import units
from mono_jax.data.files import read_table
from mono_jax.data.histories import Histories, Splits
from mono_jax.data.schema import Schema
from mono_jax.data.splits import LEFT_OUT, Folds, Named, Split
from mono_jax.data.tables import resolve, to_histories
from mono_jax.errors import InputError
from mono_jax.tables.source import Table, is_readable

VALIDATION_SHARE = 0.2


class Contents(NamedTuple):
    """A table that has been read, with its resolved schema."""

    histories: Histories
    fold: Folds
    schema: Schema


@dataclass(frozen=True)
class FoldedTable:
    """A file or frame, known by its content. Once read, its rows travel with it to the workers."""

    path: str | None = dataclasses.field(compare=False)
    digest: str
    schema: Schema
    split: Split
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None

    @classmethod
    def open(cls, data: Any, schema: Schema, split: Split | str, **reading: str | None) -> Self:
        """Reads the data at once, so that a fault in it is found before any training.

        Args:
            split: A rule, or the column that names the folds.
            reading: The keywords of `read_table`.
        """
        rule = Named(split) if isinstance(split, str) else split
        source = read_table(data, schema, **reading)
        if isinstance(data, str | PathLike):
            table = cls(str(Path(data).resolve()), digest(data), schema, rule, **reading)
        else:
            table = cls(None, _frame_digest(source), schema, rule, **reading)
        vars(table)["contents"] = table._contents(source)
        for index in table.folds:
            for side, rows in (("to test", table.tested(index)), ("to train", table.others(index))):
                histories = table.contents.histories
                if len(np.unique(histories.labels[rows & (histories.weights > 0)])) < 2:
                    raise InputError(
                        f"{source.name}: fold {index + 1} of {len(table.folds)} leaves only one "
                        f"outcome {side} on; use fewer folds, or another split"
                    )
        return table

    @property
    def name(self) -> str:
        """What a report calls it."""
        return "the frame" if self.path is None else Path(self.path).name

    @functools.cached_property
    def contents(self) -> Contents:
        """In a run that was stored and opened again, these are read from the file once more."""
        if self.path is None:
            raise InputError("this fit was made from a frame, and a run keeps no copy of it")
        if digest(self.path) != self.digest:
            raise InputError(f"{self.path} has changed since this fit was made")
        reading = {"sheet": self.sheet, "decimal": self.decimal, "dates": self.dates}
        return self._contents(read_table(self.path, self.schema, **reading))

    @property
    def folds(self) -> range:
        return range(self.contents.fold.max() + 1)

    def tested(self, index: int) -> np.ndarray:
        """Whether each entity is in this fold."""
        return self.contents.fold == index

    def others(self, index: int) -> np.ndarray:
        """Whether each entity may be learned from when this fold is tested."""
        return ~self.tested(index) & (self.contents.fold != LEFT_OUT)

    def _contents(self, source: Table) -> Contents:
        schema = resolve(self.schema, source)
        histories = to_histories(source, schema)
        return Contents(histories, self.split(source, schema, histories), schema)


@dataclass(frozen=True)
class Fold:
    """Tests on one fold, and trains and validates on the others.

    Attributes:
        validates: False for a model that validates itself, and so takes all of the others.
    """

    table: FoldedTable
    index: int
    validates: bool = True

    @property
    def shape(self) -> FoldedTable:
        return self.table

    def load(self, seed: int) -> Splits:
        histories = self.table.contents.histories
        others = histories[self.table.others(self.index)]
        train, validation = hold_out(others, seed) if self.validates else (others, others[:0])
        return Splits(train, validation, histories[self.table.tested(self.index)])


@dataclass(frozen=True)
class Whole:
    """Trains on every entity. They are also its test rows, which suits an audit but no metric."""

    table: FoldedTable

    @property
    def shape(self) -> FoldedTable:
        return self.table

    def load(self, seed: int) -> Splits:
        histories = self.table.contents.histories
        return Splits(histories, histories[:0], histories)


def hold_out(histories: Histories, seed: int) -> tuple[Histories, Histories]:
    """Training rows, and a random fifth for validation. A group stays on one side."""
    unit = units(histories)
    rank = np.random.default_rng(seed).permutation(unit.max() + 1)
    held = rank[unit] < VALIDATION_SHARE * len(rank)
    if held.all():
        raise InputError("a fold has only one group to learn from, and none to validate on")
    return histories[~held], histories[held]


def _frame_digest(source: Table) -> str:
    readable = [name for name, kind in source.body.collect_schema().items() if is_readable(kind)]
    settings = repr((source.header, source.decimal, source.dates))
    text = settings + source.body.select(readable).collect().write_csv()
    return hashlib.sha256(text.encode()).hexdigest()


def digest(path: str | PathLike[str]) -> str:
    """A file's SHA-256."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
