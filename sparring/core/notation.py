"""Games that can be written as text, and that a person can play by hand."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.core.episode import Episode
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.policy import Policy, View
from sparring.core.state import State

_TYPED_SHOWN = 60


class Notation(Game):
    """Its agents are asked about positions that are written as text."""

    @abstractmethod
    def ask(self, policy: Any, position: str) -> dict[str, float]: ...

    def episode(self, policy: Policy, seat: Any, rng: np.random.Generator) -> Episode:
        raise InputError(f"An agent of {self.name} is asked about positions. Use act.")


class Session(ABC):
    """One game, played a move at a time in the game's notation."""

    moves_are_public = True

    @property
    @abstractmethod
    def seat(self) -> int | None:
        """Whose turn it is. None once the game is over."""

    @abstractmethod
    def advice(self, policy: Any) -> dict[str, float]:
        """The policy's probability for each action of the seat to act."""

    def choose(self, policy: Policy, rng: np.random.Generator) -> str:
        return draw_action(self.advice(policy), policy.greedy, rng)

    def let_move(self, policy: Policy, rng: np.random.Generator, names: Sequence[str]) -> str:
        """Makes the policy's move, and gives what the other players may be told of it."""
        mover = names[self.seat or 0]
        move = self.play(self.choose(policy, rng))
        return f"{mover}: {move}" if self.moves_are_public else f"{mover} has moved."

    @abstractmethod
    def show(self, seat: int, names: Sequence[str]) -> str:
        """The table as `seat` sees it. `names` are the players', by seat."""

    def table(self, seat: int, names: Sequence[str]) -> dict[str, Any]:
        """The same for the page, which draws it by its `kind`."""
        return {"kind": "text", "text": self.show(seat, names)}

    @abstractmethod
    def moves(self) -> list[str]:
        """The legal ones, or in no-limit poker those on the menu."""

    @abstractmethod
    def choices(self) -> str:
        """What may be typed now."""

    @abstractmethod
    def describe(self, action: str) -> str:
        """A legal action in words."""

    @abstractmethod
    def play(self, typed: str) -> str:
        """Makes the move and gives it in words, or raises InputError and changes nothing."""

    @abstractmethod
    def result(self, seat: int) -> float:
        """In the units in which the table is shown."""


class Playable(Game):
    # Only then can it be played by hand.
    takes_turns = True

    def seat_names(self, seat: int) -> list[str]:
        """For a person in that seat."""
        seats = self.spec.seats
        bots = ["bot"] * 2 if seats == 2 else [f"bot {each}" for each in range(seats)]
        return [*bots[:seat], "you", *bots[seat + 1 :]]

    @abstractmethod
    def begin(self, seed: int) -> Session:
        """One game that a person can take part in."""


class TextGame(Notation, Playable):
    """A game of turns whose actions have fixed names. Its methods take a state of one table."""

    action_names: Sequence[str]

    @abstractmethod
    def read_position(self, position: str) -> State:
        """It must not be over. What the seat to act cannot know may be filled in anyhow."""

    @abstractmethod
    def write_position(self, state: Any) -> str:
        """What the seat to act knows."""

    @abstractmethod
    def show(self, state: Any, seat: int, names: Sequence[str]) -> str:
        """The table as `seat` sees it. `names` are the players', by seat."""

    def describe(self, state: Any, action: str) -> str:
        return action

    def table(self, state: Any, seat: int, names: Sequence[str]) -> dict[str, Any]:
        """As `Session.table`."""
        return {"kind": "text", "text": self.show(state, seat, names)}

    def legal_moves(self, state: State) -> list[str]:
        return list(itertools.compress(self.action_names, View.acting(state).legal[0]))

    def choices(self, state: State) -> str:
        return ", ".join(self.legal_moves(state))

    def why_illegal(self, state: State, action: str) -> str:
        return f"{action} cannot be played there"

    def make_move(self, state: State, action: str) -> None:
        """Or says why it cannot be made, and changes nothing."""
        number = int(state.steps[0]) + 1
        if state.over[0]:
            raise InputError(f"The game is over before move {number}.")
        if action not in self.action_names:
            shown = action[:_TYPED_SHOWN]
            raise InputError(f'"{shown}" is not a move. Play {self.choices(state)}.')
        index = self.action_names.index(action)
        if not View.acting(state).legal[0, index]:
            raise InputError(f"Move {number} is illegal: {self.why_illegal(state, action)}.")
        state.step(np.arange(1), np.full((1, self.spec.seats, 1), index))

    def ask(self, policy: Policy, position: str) -> dict[str, float]:
        return named_probabilities(policy, self.read_position(position), self.action_names)[0]

    def begin(self, seed: int) -> Session:
        return _TextSession(self, self.init(np.array([seed])))


def draw_action(probabilities: dict[str, float], greedy: bool, rng: np.random.Generator) -> str:
    if greedy:
        return max(probabilities, key=probabilities.__getitem__)
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]


def named_probabilities(
    policy: Policy, state: State, names: Sequence[str]
) -> list[dict[str, float]]:
    """Of the legal actions at each table."""
    view = View.acting(state)
    weights = np.asarray(policy.probabilities(view), np.float64)
    weights = (weights / weights.sum(axis=1, keepdims=True)).tolist()
    return [
        dict(itertools.compress(zip(names, row, strict=True), legal))
        for row, legal in zip(weights, view.legal, strict=True)
    ]


class _TextSession(Session):
    def __init__(self, game: TextGame, state: State) -> None:
        self._game = game
        self._state = state

    @property
    def seat(self) -> int | None:
        return None if self._state.over[0] else int(self._state.acting[0].argmax())

    def position(self) -> str:
        return self._game.write_position(self._state)

    def advice(self, policy: Policy) -> dict[str, float]:
        return self._game.ask(policy, self.position())

    def show(self, seat: int, names: Sequence[str]) -> str:
        return self._game.show(self._state, seat, names)

    def table(self, seat: int, names: Sequence[str]) -> dict[str, Any]:
        return self._game.table(self._state, seat, names)

    def moves(self) -> list[str]:
        return self._game.legal_moves(self._state)

    def choices(self) -> str:
        return self._game.choices(self._state)

    def describe(self, action: str) -> str:
        return self._game.describe(self._state, action)

    def play(self, typed: str) -> str:
        action = typed.strip().lower()
        words = self.describe(action) if action in self._game.action_names else ""
        self._game.make_move(self._state, action)
        return words

    def result(self, seat: int) -> float:
        return float(self._state.returns[0, seat])
