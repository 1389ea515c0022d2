"""Replay buffers of fixed-width byte rows. Memory is touched only as they fill."""

import numpy as np

from sparring.experience.storage import write_round
from sparring.interfaces import Array, Arrays


class _Buffer:
    def __init__(self, capacity: int, width: int) -> None:
        self._rows = np.zeros((capacity, width), np.uint8)
        self.seen = 0

    def __len__(self) -> int:
        return min(self.seen, len(self._rows))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._rows.take(rng.integers(len(self), size=count), axis=0)

    def save(self) -> Arrays:
        return {"rows": self._rows[: len(self)], "seen": np.array([self.seen])}

    def restore(self, state: Arrays) -> None:
        self.seen = int(state["seen"][0])
        self._rows[: len(self)] = state["rows"]


class CircularBuffer(_Buffer):
    """Holds the newest rows."""

    def add(self, rows: Array) -> None:
        write_round(self._rows, self.seen, rows)
        self.seen += len(rows)


class Reservoir(_Buffer):
    """Holds a uniform sample of all rows ever added.

    Old rows can be made to fade. With `recency`, the nth row is held with a chance in proportion
    to n ** recency. With `min_insert`, a new row gets in at least that often.
    """

    def __init__(
        self, capacity: int, width: int, min_insert: float = 0, recency: float = 0
    ) -> None:
        super().__init__(capacity, width)
        self._min_insert, self._recency = min_insert, recency

    def add(self, rows: Array, rng: np.random.Generator) -> None:
        capacity = len(self._rows)
        numbers = self.seen + np.arange(len(rows))
        odds = np.maximum(capacity, (numbers + 1.0) / (1 + self._recency))
        if self._min_insert:
            odds = np.minimum(odds, capacity / self._min_insert)
        drawn = (rng.random(len(rows)) * odds).astype(np.int64)
        places = np.where(numbers < capacity, numbers, drawn)
        kept = places < capacity
        self._rows[places[kept]] = rows[kept]
        self.seen += len(rows)
