"""Something that can be judged or asked for a move: trained weights, a baseline or a bot."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sparring.bundles.levels import Levels, level_of
from sparring.bundles.playthroughs import Playthroughs
from sparring.core.arrays import Arrays
from sparring.core.own_files import receive
from sparring.core.plugins import find_learner
from sparring.games.opponents import find_opponent
from sparring.recipes.files import adjusted
from sparring.recipes.recipe import Recipe


@dataclass(frozen=True)
class Player:
    label: str
    recipe: Recipe
    weights: Arrays | None = None
    baseline: str = ""
    version: int | None = None
    playthroughs: Playthroughs | None = None
    # The text of a bot's file by its path, for a worker on another machine.
    files: dict[str, str] = field(default_factory=dict)
    # A version's steps, scores and evidence, for its model card.
    facts: dict[str, Any] = field(default_factory=dict)
    levels: Levels | None = None
    # At a level: its number, how much noise that adds, and the player at full strength.
    level: int | None = None
    noise: float = 0.0
    unweakened: "Player | None" = None
    # Lets a worker tell that it has built this player's policy before.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def with_settings(self, settings: Sequence[str]) -> "Player":
        """Each is `dotted.key=value`."""
        if not settings:
            return self
        return replace(self, recipe=adjusted(self.recipe, settings), key=uuid.uuid4().hex)

    def weakened(self, noise: float, settings: Sequence[str]) -> "Player":
        return replace(self.with_settings(settings), noise=noise, key=uuid.uuid4().hex)

    def at_level(self, number: int | None) -> "Player":
        if (number := self.level if number is None else number) is None:
            return self
        level = level_of(self.levels, number, self.label)
        changed = self.weakened(level.noise, level.settings)
        return replace(changed, level=number, unweakened=replace(self, level=None))

    def as_judged_in_training(self) -> "Player":
        return self.with_settings(find_learner(self.recipe.learner.name).judged_with)

    @property
    def slow_games(self) -> int:
        return 0 if self.weights is None else self.recipe.make_algorithm().slow_games

    def policy(self, device: str) -> Any:
        """A `Policy`, of the kind that its game takes."""
        if self.weights is None:
            receive(self.files)
            return find_opponent(self.recipe.make_game(), self.baseline)
        algorithm = self.recipe.make_algorithm()
        policy = algorithm.policy(self.weights, device)
        return algorithm.game.weaken(policy, self.noise) if self.noise else policy
