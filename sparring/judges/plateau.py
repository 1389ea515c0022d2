"""Whether training has stopped paying, by the gate's verdicts."""

import hashlib
import json
from dataclasses import dataclass, replace

from sparring.recipes.phases import phase_due
from sparring.recipes.recipe import Recipe

ADVICE = (
    "To go further, add a phase with a larger net, more search or a lower learning rate. More "
    "games for the gate's judges would show smaller gains."
)


@dataclass(frozen=True)
class Plateau:
    """The gate's tests since it last promoted. It is stored with each verdict."""

    # A hash of the settings that were trained with.
    settings: str = ""
    # The model's steps when they began, and at the last of them.
    since: int = 0
    steps: int = 0
    tests: int = 0
    stuck: bool = False
    # Whether the recipe had no later phase.
    last_phase: bool = False

    def after_test(self, recipe: Recipe, steps: int, gained: bool) -> "Plateau":
        """Other settings get a new chance, and so does a line that was rolled back."""
        settings, last_phase = settings_hash(recipe), recipe.phase >= len(recipe.phases)
        if gained or settings != self.settings or steps <= self.steps:
            return Plateau(settings, steps, steps)
        tests, rule = self.tests + 1, recipe.plateau
        stuck = tests >= rule.tests and steps >= self.since * (1 + rule.growth)
        return replace(self, steps=steps, tests=tests, stuck=stuck, last_phase=last_phase)

    def holds_for(self, recipe: Recipe, steps: int) -> bool:
        """Whether a model of so many steps is stuck with this recipe."""
        return self.stuck and steps >= self.steps and self.settings == settings_hash(recipe)

    def __str__(self) -> str:
        return (
            f"Progress has stopped: the gate found no gain in {self.tests} tests, from "
            f"{self.since:,} to {self.steps:,} steps."
        )


def next_recipe(recipe: Recipe, phase_name: str, steps: int, plateau: Plateau) -> Recipe:
    """For a model of so many steps, which has been in that phase."""
    current = recipe.resumed(phase_name, steps)
    following = current.phase + plateau.holds_for(current, steps)
    return recipe.in_phase(max(following, phase_due(recipe.phases, steps)))


def settings_hash(recipe: Recipe) -> str:
    table = recipe.to_table()
    parts = [table[key] for key in ("learner", "league", "judges", "gate")]
    parts += [recipe.phase, recipe.self_play.dataset, recipe.plateau.tests, recipe.plateau.growth]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
