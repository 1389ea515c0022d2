"""The state of many tables of one game, which are stepped together."""

import functools
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.errors import InputError
from sparring.core.spec import Spec

# What a game's `_reset` and `_step` write.
WRITTEN = ("legal", "acting", "rewards", "terminated", "over")


class State(ABC):
    """Its arrays change in place. `rows` are the tables that a call concerns. A table that is over
    waits to be reset, and all begin so."""

    def __init__(self, spec: Spec, count: int) -> None:
        if count < 1:
            raise InputError(f"There must be at least 1 copy, not {count}.")
        self.spec = spec
        self.count = count
        by_seat = count, spec.seats
        self.acting = np.zeros(by_seat, bool)
        # Up to date for seats that are acting, and for those that were truncated.
        self.legal = np.ones((*by_seat, spec.choices), bool)
        # Of the last step, and of all so far.
        self.rewards = np.zeros(by_seat, np.float32)
        self.returns = np.zeros(by_seat)
        # The seat's game has ended by the rules.
        self.terminated = np.zeros(by_seat, bool)
        self.over = np.ones(count, bool)
        self.steps = np.zeros(count, np.int64)

    @abstractmethod
    def _reset(self, rows: Array, seeds: Array) -> None:
        """Starts games, and writes `acting` and `legal`."""

    @abstractmethod
    def _step(self, rows: Array, actions: Array) -> None:
        """Takes legal actions, and writes all of `WRITTEN`."""

    @abstractmethod
    def observe(self, rows: Array, seats: Array) -> Array:
        """What seats [n] see: [n, *spec.shape]. They are acting, or their games have ended."""

    def observe_all(self) -> Array:
        """[count, seats, *spec.shape]. The next step may write over it."""
        return self.observe(*_all_seats(*self.acting.shape)).reshape(
            *self.acting.shape, *self.spec.shape
        )

    @property
    def truncated(self) -> Array:
        """[count, seats]: the game is over, though the seat's has not ended by the rules."""
        return np.asarray(self.over[:, None] & ~self.terminated)

    def reset(self, rows: Array, seeds: Array) -> None:
        """Equal seeds and actions give equal games."""
        self.rewards[rows] = self.returns[rows] = self.steps[rows] = 0
        self.terminated[rows] = self.over[rows] = False
        self._reset(rows, seeds)

    def step(self, rows: Array, actions: Array) -> None:
        """Of `actions` [rows, seats, width], only those of acting seats are read."""
        self._require_legal(rows, actions)
        self._step(rows, actions)
        longest = self.spec.longest
        _count(rows, self.rewards, self.returns, self.steps, self.over, self.acting, longest)

    def results(self) -> Array:
        """Each side's result [count, sides] in finished games. Where there are no rivals, all have
        the mean return."""
        spec = self.spec
        if not spec.has_rivals:
            return self.returns.mean(axis=1, keepdims=True).repeat(spec.sides, axis=1)
        scores = self.returns
        if spec.result == "survivors":
            # A game that ends by its rules ends for all, so its last rewards must tell who won.
            wiped_out = self.terminated.all(axis=1, keepdims=True)
            scores = np.where(wiped_out, self.rewards, ~self.terminated)
        return spec.results(spec.team_means(scores))

    def standings(self) -> Array:
        """[count, sides]: 1 in first place, which may be shared, and -1 behind it. In a draw, where
        all are level, 0."""
        results = self.results()
        first = results == results.max(axis=1, keepdims=True)
        return np.where(first, ~first.all(axis=1, keepdims=True), -1)

    def team_returns(self) -> Array:
        """[count, sides]: the mean over each team's seats."""
        return self.spec.team_means(self.returns)

    def at_limit(self) -> Array:
        """Whether each finished game [count] was truncated at `spec.longest` steps."""
        return np.asarray((self.steps >= self.spec.longest) & self.truncated.any(axis=1))

    def opening_moves(self, rows: Array) -> Array:
        """The choices [rows, seats, choices] from which a random opening is drawn."""
        return self.legal[rows]

    def redeal(self, row: int, seat: int, rng: np.random.Generator) -> bool:
        """Changes what `seat` cannot know, for the test of leaks. False if it does not know how."""
        return False

    def table(self, row: int) -> Any:
        """The `Table` in that row, for a game that is played one object at a time."""
        raise InputError("This game is not made of objects that could be handed to a bot.")

    def close(self) -> None:  # noqa: B027
        """Lets go of processes, windows and the like."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_legal(self, rows: Array, actions: Array) -> None:
        spec = self.spec
        if actions.shape != (len(rows), spec.seats, spec.width):
            wanted = (len(rows), spec.seats, spec.width)
            raise InputError(f"Actions must have the shape {wanted}, not {actions.shape}.")
        at = _first_illegal(rows, actions, self.acting, self.over, self.legal, spec.edges)
        if at >= 0:
            raise InputError(
                f"Copy {rows[at]} cannot take the actions {actions[at].tolist()}: "
                "one is not legal or not finite, or there is no such game in progress."
            )


class BufferedState(State):
    """For a game whose step gives its observations anyway. It writes them to `observations`."""

    def __init__(self, spec: Spec, count: int) -> None:
        super().__init__(spec, count)
        self.observations = np.zeros((count, spec.seats, *spec.shape), spec.dtype)

    def observe(self, rows: Array, seats: Array) -> Array:
        return self.observations[rows, seats]

    def observe_all(self) -> Array:
        return self.observations


@functools.lru_cache(maxsize=8)
def _all_seats(count: int, seats: int) -> tuple[Array, Array]:
    return np.divmod(np.arange(count * seats), seats)


def new_seeds(rng: np.random.Generator, count: int) -> Array:
    """Some games take no seed past 31 bits."""
    return rng.integers(2**31, size=count)


@compiled
def _first_illegal(
    rows: Array, actions: Array, acting: Array, over: Array, legal: Array, edges: Array
) -> int:
    for at in range(len(rows)):
        row = rows[at]
        if not 0 <= row < len(over) or over[row]:
            return at
        for seat in range(actions.shape[1]):
            for head in range(actions.shape[2] if acting[row, seat] else 0):
                action = actions[at, seat, head]
                if not np.isfinite(action):
                    return at
                if len(edges) > 1:
                    if not 0 <= action < edges[head + 1] - edges[head] or action != int(action):
                        return at
                    if not legal[row, seat, edges[head] + int(action)]:
                        return at
    return -1


@compiled
def _count(
    rows: Array,
    rewards: Array,
    returns: Array,
    steps: Array,
    over: Array,
    acting: Array,
    longest: int,
) -> None:
    for row in rows:
        steps[row] += 1
        over[row] |= steps[row] >= longest
        for seat in range(returns.shape[1]):
            returns[row, seat] += rewards[row, seat]
            acting[row, seat] &= not over[row]
