"""How poker policies are called, and the scripted ones."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, distinct_rows, sample_rows
from sparring.core.policy import Decision, Policy, View, playable
from sparring.core.weakened import softened
from sparring.games.poker import cards, engine
from sparring.games.poker.rules import Rules
from sparring.games.poker.state import RAISE_TO, PokerState

# Moves, or the cards of a board.
History = tuple[int, ...]


class Ranges(NamedTuple):
    """A policy's play with every holding, on some boards.

    Holdings that the policy cannot tell apart form a group: `group_of` [boards, holes].
    `query(histories [q, moves], board_of [q])` gives `probabilities` [rows, actions] and
    `starts` [q]; in query q, a holding plays by row `starts[q] + group_of[board_of[q], hole]`.
    """

    group_of: Array
    query: Callable[[Array, Array], tuple[Array, Array]]


class PokerPolicy(Policy):
    """Chooses from the menu of its own `rules`, and is shown no cards but its own."""

    # An answer can take a large part of a second.
    searches = False

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    @abstractmethod
    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        """[n, actions] for the seat to act after `histories`, with `holes` on `boards`."""

    def probabilities(self, view: View) -> Array:
        assert isinstance(view.state, PokerState)
        return self.strategy(*view.state.known(view.rows, view.seats))

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        assert isinstance(view.state, PokerState)
        menus = view.state.tables.menus(view.rows, self.rules)
        weights = playable(self.probabilities(view), menus != engine.NO_MOVE)
        actions = sample_rows(weights, noise[:, 0])
        moves = menus[np.arange(len(menus)), actions]
        actions = np.where(moves > 0, RAISE_TO + moves, actions)
        return Decision(actions[:, None], np.zeros(len(moves)), memory, {"policy": weights})

    def legal(self, histories: Array) -> Array:
        tables = engine.replay(self.rules, histories)
        return engine.menus_at(self.rules, tables, np.arange(len(tables))) != engine.NO_MOVE

    def menu_after(self, history: History) -> Array:
        tables = engine.replay(self.rules, as_rows(history))
        return engine.menus_at(self.rules, tables, np.arange(1))[0]

    def ranges(self, boards: Array) -> Ranges:
        holes = cards.all_holes(self.rules)
        count = len(holes)

        def query(histories: Array, board_of: Array) -> tuple[Array, Array]:
            probabilities = self.strategy(
                histories.repeat(count, axis=0),
                np.tile(holes, (len(histories), 1)),
                boards[board_of].repeat(count, axis=0),
            )
            return probabilities, count * np.arange(len(histories))

        return Ranges(np.tile(np.arange(count), (len(boards), 1)), query)


class PublicPolicy(PokerPolicy):
    """Works out the play of all holdings together, one public state at a time."""

    @abstractmethod
    def play_of_all(self, history: History, board: History) -> Array:
        """[all holes, actions]"""

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        first, inverse = distinct_rows(np.hstack([histories, boards]))
        plays = self._plays(histories[first], boards[first])
        return np.asarray(plays[inverse, cards.hole_indices(self.rules, holes)])

    def ranges(self, boards: Array) -> Ranges:
        count = len(cards.all_holes(self.rules))

        def query(histories: Array, board_of: Array) -> tuple[Array, Array]:
            plays = self._plays(histories, boards[board_of])
            return plays.reshape(-1, plays.shape[2]), count * np.arange(len(histories))

        return Ranges(np.tile(np.arange(count), (len(boards), 1)), query)

    def table_after(self, history: History) -> engine.Table:
        return engine.replay(self.rules, as_rows(history))[0]

    def board_after(self, history: History, board: History) -> History:
        """The part of a later board that was face up then."""
        return board[: self.rules["board_cards"][self.table_after(history)["street"]]]

    def _plays(self, histories: Array, boards: Array) -> Array:
        return np.array(
            [
                self.play_of_all(tuple(filter(None, moves)), tuple(c for c in board if c >= 0))
                for moves, board in zip(histories.tolist(), boards.tolist(), strict=True)
            ]
        )


def as_rows(history: History) -> Array:
    return np.array([[*history, engine.NO_MOVE]], np.int32)


def play_of_all(policy: PokerPolicy, history: History, board: History) -> Array:
    """Any policy's [all holes, actions]."""
    boards = np.full((1, policy.rules["board_cards"].max()), cards.HIDDEN, np.int8)
    boards[0, : len(board)] = board
    group_of, query = policy.ranges(boards)
    probabilities, starts = query(as_rows(history), np.zeros(1, np.int64))
    return np.asarray(probabilities[starts[0] + group_of[0]])


class Scripted(PokerPolicy):
    """Ignores its cards. `weigh` turns legal masks [n, actions] into weights."""

    def __init__(self, rules: Rules, weigh: Callable[[Array], Array]) -> None:
        super().__init__(rules)
        self._weigh = weigh

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        return self._play(histories)

    def ranges(self, boards: Array) -> Ranges:
        one_group = np.zeros((len(boards), len(cards.all_holes(self.rules))), np.int64)
        return Ranges(one_group, lambda moves, _: (self._play(moves), np.arange(len(moves))))

    def _play(self, histories: Array) -> Array:
        weights = self._weigh(self.legal(histories)).astype(np.float32)
        return weights / weights.sum(axis=1, keepdims=True)


class TemperedPoker(PokerPolicy):
    def __init__(self, policy: PokerPolicy, noise: float) -> None:
        super().__init__(policy.rules)
        self._policy = policy
        self._noise = noise

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        weights = self._policy.strategy(histories, holes, boards)
        return softened(weights, self.legal(histories), self._noise, greedy=False)


class FromObservations(PokerPolicy):
    """Lets a policy that reads observations, as PPO's and DQN's do, give ranges and meet other
    bet sets."""

    def __init__(
        self, rules: Rules, features: Callable[[Array, Array, Array], Array], policy: Policy
    ) -> None:
        super().__init__(rules)
        self._features = features
        self._policy = policy

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        seats = engine.replay(self.rules, histories)["seat"].astype(np.int64)
        view = View.of(self._features(histories, holes, boards), self.legal(histories), seats)
        weights = np.asarray(self._policy.probabilities(view), np.float32)
        if self._policy.greedy:
            return np.eye(weights.shape[1], dtype=np.float32)[weights.argmax(axis=1)]
        return weights


def _first_legal(legal: Array, begin: int) -> Array:
    """The first legal action from `begin` on, or else the call."""
    offered = legal[:, begin:]
    action = np.where(offered.any(axis=1), begin + offered.argmax(axis=1), engine.CALL_ACTION)
    return np.arange(legal.shape[1]) == action[:, None]


BASELINES: dict[str, Callable[[Array], Array]] = {
    "uniform": lambda legal: legal,
    "always-call": lambda legal: _first_legal(legal, engine.CALL_ACTION),
    "always-raise": lambda legal: _first_legal(legal, engine.FIRST_RAISE),
    "always-fold": lambda legal: _first_legal(legal, engine.FOLD_ACTION),
}
