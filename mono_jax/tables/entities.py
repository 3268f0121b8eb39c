"""What is kept for each entity while a table's chunks go by."""

import tempfile
import weakref
from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float, Int, Shaped

from mono_jax.tables.source import Cells

SPILL_BYTES = 32 * 2**20


class Numbering:
    """Numbers a column's distinct values from 0, in order of first appearance."""

    def __init__(self) -> None:
        # Categories are a hash table that lasts from chunk to chunk, while a series uses them.
        self._keeper = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._numbers = np.empty(0, dtype=np.int64)
        self._values: list[pl.Series] = []
        self._rows: list[pl.Series] = []
        self.count = 0

    def add(self, cells: Cells) -> Int[np.ndarray, " row"]:
        """Each cell's number, or −1 for an empty cell."""
        starts = cells.values.ne_missing(cells.values.shift()).scatter(0, True)
        cells = cells.where(starts)  # an id's rows usually come together, and are looked up once
        text = cells.text()
        codes = (text.cast(self._keeper.dtype).to_physical() + 1).fill_null(0)
        slots = codes.to_numpy()
        self._numbers = _grown(self._numbers, int(slots.max()) + 1, -1)
        new = np.flatnonzero((self._numbers[slots] < 0) & (slots > 0))
        new = new[codes.gather(new).is_first_distinct().to_numpy()]
        self._numbers[slots[new]] = np.arange(self.count, self.count + len(new))
        self.count += len(new)
        self._values.append((text if cells.is_text else cells.values).gather(new))
        self._rows.append(cells.rows.gather(new))
        return self._numbers[slots][np.cumsum(starts.to_numpy()) - 1]

    @property
    def values(self) -> pl.Series:
        """The distinct values, of the type that they came in."""
        return pl.concat(self._values)

    @property
    def rows(self) -> pl.Series:
        """The row in which each first appeared."""
        return pl.concat(self._rows)


class Constant:
    """A column with one value for each entity. Any of the entity's rows may leave it empty."""

    def __init__(self, advice: str = "") -> None:
        self.advice = advice
        self._values = np.empty(0)
        self._rows = np.empty(0, dtype=np.uint32)

    def add(
        self, entities: Int[np.ndarray, " row"], values: Float[np.ndarray, " row"], cells: Cells
    ) -> None:
        """Takes the first value of each entity, and refuses a row that differs from it."""
        size = int(entities.max()) + 1
        self._values, self._rows = _grown(self._values, size, np.nan), _grown(self._rows, size, 0)
        seen = ~np.isnan(values)
        new = np.flatnonzero(seen & np.isnan(self._values[entities]))
        new = new[pl.Series(entities[new]).is_first_distinct().to_numpy()]
        self._values[entities[new]] = values[new]
        self._rows[entities[new]] = cells.rows.to_numpy()[new]
        if (changed := seen & (values != self._values[entities])).any():
            first = self._rows[entities[changed.argmax()]]
            cells.refuse(changed, f"differs from row {first}, which has the same id{self.advice}")

    def values(self, count: int) -> Float[np.ndarray, " entity"]:
        """The value of each of the table's `count` entities, or NaN."""
        return self._values[:count]


class Spool:
    """Rows of numbers, put in by chunk and taken out by range of entities.

    Each chunk is sorted by entity, so a range is one stretch of each chunk. Past `SPILL_BYTES` the
    chunks move to an unnamed temporary file, and memory holds four bytes for each row.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(SPILL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunks: list[tuple[int, Int[np.ndarray, " row"]]] = []
        self._width = 0

    def add(self, entities: Int[np.ndarray, " row"], columns: Sequence[np.ndarray]) -> None:
        """Stores a chunk. Every chunk has the same columns."""
        grouped = np.all(entities[1:] >= entities[:-1])
        order = slice(None) if grouped else order_of(entities)
        self._chunks.append((self._file.tell(), entities[order].astype(np.int32)))
        self._width = len(columns)
        for column in columns:
            self._file.write(np.ascontiguousarray(column[order], dtype=np.float64).data)

    def sizes(self, count: int) -> Int[np.ndarray, " entity"]:
        """The number of rows of each entity."""
        return np.bincount(np.concatenate([chunk for _, chunk in self._chunks]), minlength=count)

    def take(
        self, start: int, stop: int
    ) -> tuple[Int[np.ndarray, " row"], Float[np.ndarray, "column row"]]:
        """The rows of entities `start` to `stop`, in no stated order, and the entity of each."""
        bounds = np.array([start, stop], dtype=np.int32)
        spans = [chunk.searchsorted(bounds).tolist() for _, chunk in self._chunks]
        entities = np.empty(sum(high - low for low, high in spans), dtype=np.int64)
        columns, filled = np.empty((self._width, len(entities))), 0
        for (offset, chunk), (low, high) in zip(self._chunks, spans, strict=True):
            rows = slice(filled, filled := filled + high - low)
            entities[rows] = chunk[low:high]
            for k in range(self._width if high > low else 0):
                self._file.seek(offset + 8 * (k * len(chunk) + low))
                self._file.readinto(columns[k, rows].data)
        return entities, columns


def order_of(keys: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """A stable `argsort` of keys from 0 up. Sorting with the index in the low bits is faster."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (2**bits - 1)


def _grown(array: Shaped[np.ndarray, " n"], size: int, fill: float) -> Shaped[np.ndarray, " m"]:
    """At least doubles an array that is too short, so that growing costs linear time."""
    if size <= len(array):
        return array
    return np.pad(array, (0, max(size - len(array), len(array))), constant_values=fill)
