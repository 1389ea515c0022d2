"""Games that search can copy: nothing is hidden, and a position is a row of numbers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.game import Game
from sparring.core.policy import DiscretePolicy, Policy, View
from sparring.core.spec import Spec
from sparring.core.state import State


class Frames(NamedTuple):
    """Positions with their recent past, newest first."""

    positions: Array  # [n, 1 + past, width]
    actions: Array  # [n, past]: the one that left each earlier position; -1 before the game began
    # Where search plays in copies of the games themselves: those, and the team [n] to move.
    tables: list[Any] | None = None
    teams: Array | None = None

    def take(self, rows: Any) -> "Frames":
        """`rows` is a slice, or without tables an array."""
        return Frames._make(None if each is None else each[rows] for each in self)


class Transition(NamedTuple):
    positions: Array
    rewards: Array  # [n] float32, to the player who moved
    terminated: Array  # [n]


class Positions(ABC):
    """Positions [n, width], as the player to move sees them. They are what a search keeps."""

    spec: Spec
    # One position, for its shape and type.
    blank: Array
    # About as many steps as a game between good players takes.
    typical_steps: int
    # The largest size of one reward. Between two players only a game's last step has one.
    reward_bound: float = 1.0
    # Each action as planes that can be laid on the features: [actions, rows, columns, planes].
    action_planes: Array
    # Under symmetry s, action a stands for `action_maps[s, a]`. The first changes nothing, and on
    # a board the second swaps left and right.
    action_maps: Array
    # With (sides,), values and rewards are vectors. Otherwise a value is to the player to move.
    value_shape: tuple[int, ...] = ()
    # The largest size of a value, where the game states it.
    value_bound: float | None = None

    @property
    def alternate(self) -> bool:
        """Whether a value changes its sign at each move."""
        return self.spec.seats == 2 and not self.value_shape

    @abstractmethod
    def frames(self, view: View, past: int) -> Frames: ...

    def roots(self, view: View, past: int) -> Frames:
        """With all that a search from there needs."""
        return self.frames(view, past)

    @abstractmethod
    def legal(self, positions: Array) -> Array:
        """[n, actions] bool"""

    @abstractmethod
    def features(self, positions: Array) -> Array:
        """[n, rows, columns, planes] float32. Without a board there is one row and one column."""

    def transform(self, positions: Array, symmetries: Array) -> Array:
        """Each position [n] under one of the symmetries [n]."""
        return positions


class Copyable(Game, Positions):
    """For one player, or two who strictly alternate and whose gains are each other's losses. A
    forced pass is a move."""

    @abstractmethod
    def start(self, seeds: Array) -> Array:
        """The first positions [n, width]."""

    @abstractmethod
    def advance(self, positions: Array, actions: Array) -> Transition:
        """The actions [n] are legal."""

    def is_start(self, positions: Array) -> Array:
        """Whether a game can begin so [n]."""
        return np.asarray((positions == self.start(np.zeros(1, np.int64))).all(axis=1))

    def opening_moves(self, positions: Array) -> Array:
        """Moves [n, actions] that leave a game worth playing."""
        allowed = self.legal(positions)
        rows, actions = np.nonzero(allowed)
        allowed[rows, actions] = ~self.advance(positions[rows], actions.copy()).terminated
        return allowed

    def new_state(self, count: int) -> "CopyableState":
        return CopyableState(self, count)

    def state_at(self, positions: Array) -> "CopyableState":
        """Games that begin in these positions."""
        state = self.new_state(len(positions))
        state.over[:] = False
        state.place(np.arange(len(positions)), positions)
        return state

    def frames(self, view: View, past: int) -> Frames:
        assert isinstance(view.state, CopyableState)
        return view.state.frames(view.rows, past)

    def positions(self, view: View) -> Array:
        assert isinstance(view.state, CopyableState)
        return view.state.now(view.rows)

    def adapt(self, policy: Policy) -> Policy:
        return _OwnFeatures(self, policy)

    @property
    def actions_shown(self) -> int:
        return self.spec.longest


class SolvesEndgames(Copyable):
    """For two players. Near its end, it can be searched to the last move."""

    # With more moves left, a position takes too long.
    most_solved: int

    @abstractmethod
    def moves_left(self, positions: Array) -> Array:
        """At most so many [n], apart from passes."""

    @abstractmethod
    def solve(self, positions: Array, discount: float = 1) -> Array:
        """What each move [n, actions] wins under perfect play. An illegal one has NaN, and so may
        one that is not among the best. Each move after it discounts that."""


class CopyableState(State):
    """It keeps every position and move, since a net may be shown the recent ones."""

    def __init__(self, game: Copyable, count: int) -> None:
        super().__init__(game.spec, count)
        self._game = game
        blank, longest = game.blank, game.spec.longest
        self.positions = np.zeros((count, longest + 1, len(blank)), blank.dtype)
        self.moves = np.zeros((count, longest), np.int16)

    def now(self, rows: Array) -> Array:
        return self.positions[rows, self.steps[rows]]

    def frames(self, rows: Array, past: int) -> Frames:
        times = self.steps[rows, None] - np.arange(past + 1)
        known = np.maximum(times, 0)
        actions = np.where(times[:, 1:] < 0, -1, self.moves[rows[:, None], known[:, 1:]])
        return Frames(self.positions[rows[:, None], known], actions)

    def observe(self, rows: Array, seats: Array) -> Array:
        seen = _last_seen(rows, seats, self.spec.seats, self.steps, self.positions)
        return self._game.features(seen).reshape(len(rows), *self.spec.shape)

    def opening_moves(self, rows: Array) -> Array:
        return self._game.opening_moves(self.now(rows))[:, None].repeat(self.spec.seats, axis=1)

    def place(self, rows: Array, positions: Array) -> None:
        """Gives games that have just been reset these starts."""
        self.positions[rows, 0] = positions
        self.legal[rows, 0] = self._game.legal(positions)
        self.acting[rows] = np.arange(self.spec.seats) == 0

    def move(self, rows: Array, moves: Array) -> None:
        """`step`, with one action [rows] for whoever is to move."""
        self.step(rows, moves[:, None, None].repeat(self.spec.seats, axis=1))

    def take(self, rows: Array) -> Self:
        """Copies of these tables."""
        return self.concatenate([self], rows)

    @classmethod
    def concatenate(cls, parts: Sequence[Self], rows: Array | slice = slice(None)) -> Self:
        whole = copy.copy(parts[0])
        for name, value in vars(parts[0]).items():
            if isinstance(value, np.ndarray):
                setattr(whole, name, np.concatenate([vars(part)[name] for part in parts])[rows])
        whole.count = len(whole.over)
        return whole

    def _reset(self, rows: Array, seeds: Array) -> None:
        self.place(rows, self._game.start(seeds))

    def _step(self, rows: Array, actions: Array) -> None:
        before, moves = _make_moves(rows, actions, self.steps, self.positions, self.moves)
        after, rewards, terminated = self._game.advance(before, moves)
        written = self.legal, self.acting, self.rewards, self.terminated, self.over
        legal = self._game.legal(after)
        _hand_over(rows, self.steps, after, rewards, terminated, legal, self.positions, *written)


@compiled
def _last_seen(rows: Array, seats: Array, players: int, steps: Array, positions: Array) -> Array:
    """A position is the mover's view, so a seat that is waiting is shown its own last one."""
    seen = np.empty((len(rows), positions.shape[2]), positions.dtype)
    for at, row in enumerate(rows):
        step = max(steps[row] - (steps[row] % players != seats[at]), 0)
        for column in range(positions.shape[2]):
            seen[at, column] = positions[row, step, column]
    return seen


@compiled
def _make_moves(
    rows: Array, actions: Array, steps: Array, positions: Array, history: Array
) -> tuple[Array, Array]:
    """Notes each mover's action. Gives the positions, and those actions."""
    before = np.empty((len(rows), positions.shape[2]), positions.dtype)
    moves = np.empty(len(rows), np.int64)
    for at, row in enumerate(rows):
        step = steps[row]
        moves[at] = actions[at, step % actions.shape[1], 0]
        history[row, step] = moves[at]
        for column in range(positions.shape[2]):
            before[at, column] = positions[row, step, column]
    return before, moves


@compiled
def _hand_over(
    rows: Array,
    steps: Array,
    after: Array,
    earned: Array,
    ended: Array,
    allowed: Array,
    positions: Array,
    legal: Array,
    acting: Array,
    rewards: Array,
    terminated: Array,
    over: Array,
) -> None:
    seats = acting.shape[1]
    for at, row in enumerate(rows):
        step = steps[row] + 1
        for column in range(positions.shape[2]):
            positions[row, step, column] = after[at, column]
        for action in range(legal.shape[2]):
            legal[row, step % seats, action] = allowed[at, action]
        over[row] = ended[at]
        for seat in range(seats):
            acting[row, seat] = seat == step % seats
            rewards[row, seat] = earned[at] if seat == steps[row] % seats else -earned[at]
            terminated[row, seat] = ended[at]


class _OwnFeatures(DiscretePolicy):
    """Shows a net the features that it was trained on, whichever the table's own game has."""

    def __init__(self, game: Copyable, policy: Policy) -> None:
        self._game = game
        self._policy = policy
        self.greedy = policy.greedy

    def probabilities(self, view: View) -> Array:
        features = self._game.features(self._game.positions(view))
        own = View.of(features.reshape(-1, *self._game.spec.shape), view.legal, view.teams)
        return np.asarray(self._policy.probabilities(own))
