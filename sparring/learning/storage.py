"""Where a replay buffer keeps its rows: in a ring that holds the newest, or in a reservoir."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.core.arrays import Array, Arrays, TrackedRows
from sparring.core.errors import InputError
from sparring.learning.returns import as_array

MAX_ROWS = 2**31


def write_ring(ring: Array, seen: int, rows: Array) -> None:
    """Writes rows after the `seen` that went before, over the oldest."""
    kept = rows[-len(ring) :]
    start = (seen + len(rows) - len(kept)) % len(ring)
    fitting = min(len(kept), len(ring) - start)
    ring[start : start + fitting] = kept[:fitting]
    ring[: len(kept) - fitting] = kept[fitting:]


class Storage(ABC):
    """`seen` counts the rows ever written. In a ring, row n is at n % capacity."""

    def __init__(self, capacity: int) -> None:
        if not 1 <= capacity <= MAX_ROWS:
            raise InputError(f"capacity must be from 1 to {MAX_ROWS:,}, not {capacity!r}.")
        self.capacity = int(capacity)
        self.seen = 0

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @abstractmethod
    def write(self, rows: Mapping[str, Any], rng: np.random.Generator) -> None:
        """All of the columns, which are equally long, or else raises and changes nothing."""

    @abstractmethod
    def read(self, places: Array) -> dict[str, Any]: ...

    @abstractmethod
    def state_dict(self) -> Arrays: ...

    @abstractmethod
    def load_state_dict(self, state: Arrays, seen: int) -> None: ...


class MemoryStorage(Storage):
    """An array for each column, shaped by the first rows. Memory is touched only as it fills."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self._columns: Arrays = {}
        # The rows that have been written since the last checkpoint.
        self.changed = np.zeros(self.capacity, bool)
        self._untracked: set[str] = set()

    def write(self, rows: Mapping[str, Any], rng: np.random.Generator) -> None:
        given = {name: _numbers(name, column) for name, column in rows.items()}
        self._columns = self._columns or {k: self._allocate(v) for k, v in given.items()}
        _require_names(given, self._columns)
        for name, column in given.items():
            held = self._columns[name]
            if column.shape[1:] != held.shape[1:] or not np.can_cast(
                column.dtype, held.dtype, "same_kind"
            ):
                raise InputError(
                    f"{name} holds {held.dtype} {held.shape[1:]}, and cannot take "
                    f"{column.dtype} {column.shape[1:]}."
                )
        count = len(column)
        self._insert(given, count, rng)
        self.seen += count

    def column(self, name: str, tracked: bool = False) -> Array:
        """[capacity, ...], to be read or changed in place. With `tracked`, the caller marks the
        rows that it changes in `changed`."""
        if not tracked:
            self._untracked.add(name)
        return self._columns[name]

    def read(self, places: Array) -> dict[str, Any]:
        return {name: column.take(places, axis=0) for name, column in self._columns.items()}

    def state_dict(self) -> Arrays:
        state: Arrays = {}
        for name, column in self._columns.items():
            state[name] = rows = column[: len(self)].view(TrackedRows)
            rows.changed = None if name in self._untracked else self.changed
        return state

    def load_state_dict(self, state: Arrays, seen: int) -> None:
        self._load(state, min(seen, self.capacity))
        self.seen = seen

    def _insert(self, rows: Arrays, count: int, rng: np.random.Generator) -> None:
        for name, column in rows.items():
            write_ring(self._columns[name], self.seen, column)
        write_ring(self.changed, self.seen, np.ones(count, bool))

    def _load(self, state: Arrays, size: int) -> None:
        columns = {name: self._allocate(column) for name, column in state.items()}
        for name, column in state.items():
            columns[name][:size] = column
        self._columns = columns
        self.changed[:size] = True

    def _allocate(self, like: Array) -> Array:
        return np.zeros((self.capacity, *like.shape[1:]), like.dtype)


class ReservoirStorage(MemoryStorage):
    """A uniform sample of all rows ever written, for a sampler that ignores their order.

    Old rows can be made to fade. With `recency`, the nth row is held with a chance in proportion
    to n ** recency, also while it fills. With `min_insert`, a new row gets in at least that
    often.
    """

    def __init__(self, capacity: int, min_insert: float = 0, recency: float = 0) -> None:
        super().__init__(capacity)
        self._min_insert = min_insert
        self._recency = recency
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def load_state_dict(self, state: Arrays, seen: int) -> None:
        size = max(map(len, state.values()), default=0)
        self._load(state, size)
        self._size = size
        self.seen = seen

    def _insert(self, rows: Arrays, count: int, rng: np.random.Generator) -> None:
        capacity = self.capacity
        due = (self.seen + np.arange(count + 1)) / (1 + self._recency)
        # While it fills, only some rows take a new place. The rest replace one, so that the first
        # and worst play fades from the start.
        grown = np.ceil(due).astype(np.int64)
        sizes = np.minimum(self._size + grown - grown[0], capacity)
        odds = np.where(sizes < capacity, sizes, np.maximum(capacity, due))[1:]
        if self._min_insert:
            odds = np.minimum(odds, capacity / self._min_insert)
        drawn = (rng.random(count) * odds).astype(np.int64)
        places = np.where(sizes[1:] > sizes[:-1], sizes[:-1], drawn)
        kept = places < capacity
        for name, column in rows.items():
            self._columns[name][places[kept]] = column[kept]
        self.changed[places[kept]] = True
        self._size = int(sizes[-1])


class MemmapStorage(MemoryStorage):
    """Columns in files under `folder`, for more than fits in memory. They go when it does."""

    def __init__(self, capacity: int, folder: str | os.PathLike[str] | None = None) -> None:
        super().__init__(capacity)
        if folder is not None and not os.path.isdir(folder):
            raise InputError(f"{os.fspath(folder)} is not a folder.")
        self._folder = folder

    def _allocate(self, like: Array) -> Array:
        with tempfile.TemporaryFile(dir=self._folder) as file:
            mapped = np.memmap(file, like.dtype, "w+", shape=(self.capacity, *like.shape[1:]))
        # A memmap's own indexing is several times slower.
        return mapped.view(np.ndarray)


class ListStorage(Storage):
    """Rows whose shapes differ. A sampled column is stacked where they agree, and else a list."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self._rows: list[Arrays] = []

    def write(self, rows: Mapping[str, Any], rng: np.random.Generator) -> None:
        _require_names(rows, self._rows[0] if self._rows else rows)
        given = [
            {name: _numbers(name, value).copy() for name, value in zip(rows, row, strict=True)}
            for row in zip(*rows.values(), strict=True)
        ]
        for row in given:
            if len(self._rows) < self.capacity:
                self._rows.append(row)
            else:
                self._rows[self.seen % self.capacity] = row
            self.seen += 1

    def read(self, places: Array) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name in self._rows[0]:
            values = [self._rows[place][name] for place in places.ravel()]
            found[name] = [value.copy() for value in values]
            if len({value.shape for value in values}) == 1:
                found[name] = np.reshape(values, (*places.shape, *values[0].shape))
        return found

    def state_dict(self) -> Arrays:
        return {f"{at}/{k}": value for at, row in enumerate(self._rows) for k, value in row.items()}

    def load_state_dict(self, state: Arrays, seen: int) -> None:
        rows: list[Arrays] = [{} for _ in range(min(seen, self.capacity))]
        for key, value in state.items():
            place, _, name = key.partition("/")
            rows[int(place)][name] = value
        self._rows = rows
        self.seen = seen


def _numbers(name: str, given: Any) -> Array:
    try:
        array = as_array(given)
    except ValueError:
        raise InputError(f"The rows of {name} differ in shape. Use a ListStorage.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {array.dtype}.")
    return array


def _require_names(given: Mapping[str, Any], held: Mapping[str, Any]) -> None:
    if given.keys() != held.keys():
        raise InputError(f"The buffer has the columns {sorted(held)}, not {sorted(given)}.")
