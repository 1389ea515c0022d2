"""The total reward of an episode, in a game for one."""

from typing import Any

from sparring.errors import InputError
from sparring.games.stepwise.game import require_stepwise
from sparring.games.stepwise.policy import StepPolicy
from sparring.interfaces import Array, Game, Judge


class EpisodeReturn(Judge):
    chunk = 128

    def __init__(self, game: Game, settings: Any) -> None:
        super().__init__(game, settings)
        self._game = require_stepwise(game, "The judge return")
        if self._game.rules.players > 1:
            raise InputError(f"The judge return is for one player, and {game.name} has two.")

    def sample(self, policy: StepPolicy, count: int, seed: int) -> Array:
        return self._game.returns(policy, count, seed)
