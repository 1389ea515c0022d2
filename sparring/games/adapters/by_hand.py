"""A game of turns that is played one move at a time: by a person, or by the user's program."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.core.episode import Episode
from sparring.core.errors import InputError
from sparring.core.notation import Session
from sparring.core.policy import Policy, View
from sparring.core.state import State
from sparring.games.adapters.faults import Table, fault
from sparring.games.adapters.turn_game import TurnGame, call_optional

_TYPED_SHOWN = 60


class TurnEpisode(Episode):
    def act(self, observation: Any, legal: Any = None) -> Any:
        """Given the `TurnGame` itself, an agent that searches does so, in copies of it."""
        if not isinstance(game := observation, TurnGame):
            return super().act(observation, legal)
        if (mover := game.to_move()) != self._seat:
            whose = "The game is over" if mover is None else f"It is the turn of player {mover}"
            raise InputError(f"{whose}, and this is seat {self._seat}.")
        if (game.players, game.actions) != (self._spec.seats, self._spec.choices):
            raise InputError(f"{type(game).__name__} is not the game that this agent plays.")
        mask = np.isin(np.arange(game.actions), list(game.legal()))
        view = self._view(game.observe(mover), mask)
        view.tables = [Table(game)]
        return self._act(view)


class TurnSession(Session):
    def __init__(self, state: State) -> None:
        self._state = state
        self._memory: dict[int, Any] = {}
        # A move may be a secret, such as a card that is passed face down.
        self.moves_are_public = not state.spec.hidden_information

    @property
    def seat(self) -> int | None:
        return None if self._state.over[0] else int(self._state.acting[0].argmax())

    def advice(self, policy: Policy) -> dict[str, float]:
        view, names = View.acting(self._state), self._names()
        if policy.memory_size or (found := policy.probabilities(view)) is None:
            return {names[self._decide(policy, np.random.default_rng(0))[0]]: 1.0}
        return {name: float(found[0, action] / found[0].sum()) for action, name in names.items()}

    def choose(self, policy: Policy, rng: np.random.Generator) -> str:
        action, self._memory[self._state.acting[0].argmax()] = self._decide(policy, rng)
        return self._names()[action]

    def show(self, seat: int, names: Sequence[str]) -> str:
        return self._text("show", seat)

    def moves(self) -> list[str]:
        return list(self._names().values())

    def choices(self) -> str:
        return ", ".join(self.moves())

    def describe(self, action: str) -> str:
        return action

    def play(self, typed: str) -> str:
        names, typed = self._names(), " ".join(typed.split())
        found = [action for action, name in names.items() if name == typed]
        found = found or [each for each, name in names.items() if name.lower() == typed.lower()]
        if len(found) != 1:
            raise InputError(f'"{typed[:_TYPED_SHOWN]}" is not a move here. Play {self.choices()}.')
        self._state.step(np.arange(1), np.full((1, self._state.spec.seats, 1), found[0]))
        return names[found[0]]

    def result(self, seat: int) -> float:
        state, team = self._state, self._state.spec.teams[seat]
        return float(state.results()[0, team] if state.spec.has_rivals else state.returns[0, seat])

    def _decide(self, policy: Policy, rng: np.random.Generator) -> tuple[int, Any]:
        view = View.acting(self._state)
        memory = self._memory.get(view.seats[0], np.zeros((1, policy.memory_size), np.float32))
        decision = policy.act(view, memory, self._state.spec.noise(rng, 1))
        return int(decision.actions[0, 0]), decision.memory

    def _text(self, method: str, about: int) -> str:
        table = self._state.table(0)
        try:
            return str(call_optional(table.game, method, about))
        except Exception as error:
            raise fault(f"The game's {method}", error, table.where()) from error

    def _names(self) -> dict[int, str]:
        """Of the legal actions. Those that share a name are told apart by their numbers."""
        game = self._state.table(0).game
        names = {
            int(each): " ".join(self._text("action_name", each).split())
            for each in sorted(game.legal())
        }
        taken = list(names.values())
        return {a: name if taken.count(name) == 1 else f"{name} #{a}" for a, name in names.items()}
