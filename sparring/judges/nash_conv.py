"""Exact NashConv of a small OpenSpiel game: what best responses gain, summed over the players."""

import functools
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.policy import Policy, View, playable
from sparring.games.adapters.adapter import library
from sparring.games.adapters.from_openspiel import OpenSpielCopy
from sparring.games.adapters.game import OpenSpielGame

MAX_HISTORIES = 400_000
_PROBES = 200


class NashConv(Judge):
    higher_is_better = False
    exact = True
    own_unit = "reward a game"

    def __init__(self, game: Game, settings: Any) -> None:
        super().__init__(game, settings)
        if not is_small(game):
            raise InputError(
                "nashconv is for OpenSpiel's games of turns with information states, up to about "
                f"{MAX_HISTORIES:,} histories and one frame, and {game.name} is not one. The judge "
                "learned-response gives a lower bound."
            )
        self._adapter: OpenSpielCopy = game.adapter  # type: ignore[attr-defined]

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        names, view = _information_states(self._adapter)
        if policy.memory_size or (found := policy.probabilities(view)) is None:
            raise InputError("nashconv needs an agent that gives probabilities, and has no memory.")
        weights = playable(found, view.legal).astype(np.float64)
        if policy.greedy:
            weights = np.arange(weights.shape[1]) == weights.argmax(axis=1, keepdims=True)
        weights = weights / weights.sum(axis=1, keepdims=True)
        table = {
            name: [(action, row[action]) for action in np.flatnonzero(legal).tolist()]
            for name, row, legal in zip(names, weights.tolist(), view.legal, strict=True)
        }
        return np.array([library("pyspiel", "open-spiel").nash_conv(self._adapter.game, table)])


def is_small(game: Game) -> bool:
    if not isinstance(game, OpenSpielGame) or game.settings.frames > 1:
        return False
    adapter: Any = game.adapter
    if not (adapter.takes_turns and adapter.game.get_type().provides_information_state_string):
        return False
    return _estimate_histories(adapter) <= MAX_HISTORIES


@functools.cache
def _estimate_histories(adapter: OpenSpielCopy) -> float:
    """Knuth's estimate of a tree's size, from random paths through it."""
    rng, total = np.random.default_rng(0), 0.0
    for _ in range(_PROBES):
        state, width = adapter.game.new_initial_state(), 1.0
        while not state.is_terminal() and total <= _PROBES * MAX_HISTORIES:
            actions = state.legal_actions()
            width *= len(actions)
            total += width
            state.apply_action(actions[rng.integers(len(actions))])
    return total / _PROBES


@functools.cache
def _information_states(adapter: OpenSpielCopy) -> tuple[list[str], View]:
    """Their names, and a view of one history in each."""
    found: dict[str, Any] = {}
    waiting = [adapter.game.new_initial_state()]
    while waiting:
        state = waiting.pop()
        if state.is_player_node():
            found.setdefault(state.information_state_string(), state)
        waiting += map(state.child, state.legal_actions())
    return list(found), adapter.view_of(list(found.values()))
