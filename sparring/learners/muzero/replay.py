"""The newest positions, game after game. Each game is followed by a row for its last state."""

import numpy as np

from sparring.core.arrays import Array, Arrays, ragged_indices
from sparring.core.copyable import Frames, Positions
from sparring.learners.muzero.records import SearchedGames
from sparring.learners.muzero.settings import ReplaySettings
from sparring.learning.replay import ReplayBuffer
from sparring.learning.samplers import SumTree
from sparring.learning.storage import MemoryStorage

# Keeps every position within reach, and every importance weight finite.
_LEAST_ERROR = 1e-3
_SMALLEST_WINDOW = 20_000


class Replay:
    """Samples a window of a replay buffer. Rows are numbered from the first ever added."""

    def __init__(self, positions: Positions, settings: ReplaySettings, history: int) -> None:
        self._settings = settings
        self._history = history
        blank = positions.blank
        layout = [
            ("policy", "f4", positions.spec.choices),
            ("value", "f4", positions.value_shape),  # by search; 0 where the game has ended
            ("reward", "f4", positions.value_shape),
            ("move", "i2"),
            ("left", "i2"),  # rows of this game that follow
            ("age", "i2"),  # rows of this game that go before
            ("explored", "?"),
            ("ended", "?"),
            ("state", blank.dtype, blank.shape),
        ]
        row_type = np.dtype(layout, align=True)
        self._storage = storage = MemoryStorage(settings.positions)
        self._buffer = ReplayBuffer(storage)
        # Writing no rows shapes the columns.
        storage.write(_columns(np.zeros(0, row_type), np.zeros(0, np.float32)), self._buffer.rng)
        self.rows = storage.column("rows", tracked=True).view(row_type)[:, 0]
        # Below 0 for rows that are not to be trained on: last states, and openings.
        self._errors = storage.column("errors", tracked=not settings.priority)
        self._oldest = 0

    @property
    def seen(self) -> int:
        return self._storage.seen

    def add(self, games: SearchedGames) -> None:
        lengths, targets = games.lengths, games.targets
        ends = np.cumsum(lengths)
        steps = np.add.reduceat(targets.searched, ends - lengths, dtype=np.int64)
        # Of an opening, only what the stacked observations reach is kept.
        kept = np.minimum(lengths, steps + self._history)
        decisions = ragged_indices(ends - kept, kept)
        lasts = np.cumsum(kept + 1) - 1
        moved = ragged_indices(lasts - kept, kept)
        rows = np.zeros(lasts[-1] + 1, self.rows.dtype)
        columns = {
            "state": games.positions,
            "move": games.moves,
            "reward": games.rewards,
            "policy": targets.policies,
            "value": targets.values,
            "explored": targets.explored,
        }
        for name, column in columns.items():
            rows[name][moved] = column[decisions]
        rows["state"][lasts] = games.last_positions
        rows["value"][lasts] = games.last_values
        rows["ended"][lasts] = games.terminated
        rows["age"] = ragged_indices(np.zeros_like(kept), kept + 1)
        rows["left"] = kept.repeat(kept + 1) - rows["age"]
        errors = np.full(len(rows), -1, np.float32)
        # A new position counts as one of the worst known, until it has been trained on.
        errors[moved[targets.searched[decisions]]] = self._high_error()
        self._append(rows, errors)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The numbers [count] of decisions, and importance weights whose mean is 1."""
        settings, numbers = self._settings, self._window()
        if not settings.priority:
            return self.sample_uniformly(count, rng), np.ones(count, np.float32)
        errors = self._errors[self.places(np.arange(numbers.start, numbers.stop))]
        odds = np.where(errors < 0, 0, np.maximum(errors, _LEAST_ERROR) ** settings.priority)
        drawn = SumTree(odds).draw(count, rng)
        weights = odds[drawn] ** -settings.correction
        return numbers.start + drawn, (weights / weights.mean()).astype(np.float32)

    def sample_uniformly(self, count: int, rng: np.random.Generator) -> Array:
        numbers, drawn = self._window(), np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = rng.integers(numbers.start, numbers.stop, size=2 * (count - len(drawn)))
            drawn = np.concatenate([drawn, tried[self._errors[self.places(tried)] >= 0]])
        return drawn[:count]

    def update_priorities(self, numbers: Array, errors: Array) -> None:
        self._errors[self.places(numbers)] = np.nan_to_num(np.abs(errors), posinf=0)

    def refresh(self, numbers: Array, column: str, values: Array) -> None:
        self.rows[column][self.places(numbers)] = values
        self._storage.changed[self.places(numbers)] = True

    def places(self, numbers: Array) -> Array:
        return numbers % len(self.rows)

    def frames(self, numbers: Array) -> Frames:
        ages = self.rows["age"][self.places(numbers), None]
        back = np.arange(self._history + 1)
        places = self.places(numbers[:, None] - np.minimum(back, ages))
        moves = np.where(back[1:] > ages, -1, self.rows["move"][places[:, 1:]])
        return Frames(self.rows["state"][places], moves)

    def state_dict(self) -> Arrays:
        counts = {"seen": np.array([self.seen]), "oldest": np.array([self._oldest])}
        return self._storage.state_dict() | counts

    def load_state_dict(self, state: Arrays) -> None:
        rows, errors, seen = state["rows"], state["errors"], int(state["seen"][0])
        # Checkpoints of format 1 have the rows in order, and later ones as they lie in the ring.
        if "oldest" in state:
            held = np.arange(int(state["oldest"][0]), seen) % max(1, len(rows))
            rows, errors = rows[held], errors[held]
        self._storage.seen = self._oldest = seen - len(rows)
        self._append(np.ascontiguousarray(rows).view(self.rows.dtype).ravel(), errors)

    def _append(self, rows: Array, errors: Array) -> None:
        self._buffer.extend(_columns(rows, errors))
        self._oldest = max(self._oldest, self.seen - len(self.rows))

    def _first_wanted(self) -> int:
        wanted = max(int(self._settings.recent * self.seen), _SMALLEST_WINDOW)
        return max(self._oldest, self.seen - wanted - self._history)

    def _window(self) -> range:
        """Without the first rows, if their past has been written over."""
        first = self._first_wanted()
        return range(first + self._history if first else 0, self.seen)

    def _high_error(self) -> float:
        numbers = self._window()
        if not (self._settings.priority and numbers):
            return 1.0
        errors = self._errors[self.places(np.arange(numbers.start, numbers.stop, 7))]
        return max(float(np.quantile(errors, 0.95)), _LEAST_ERROR)


def _columns(rows: Array, errors: Array) -> Arrays:
    return {"rows": rows.view(np.uint8).reshape(len(rows), rows.itemsize), "errors": errors}
