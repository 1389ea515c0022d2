"""`sparring check`: is a game fit to be trained on?"""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.errors import SparringError
from sparring.games.envs.check import Checker
from sparring.games.envs.from_rules import as_environments
from sparring.games.envs.game import EnvGame
from sparring.games.stepwise.game import Stepwise
from sparring.infra import progress
from sparring.interfaces import Weights
from sparring.own_files import anchored, file_of
from sparring.plugins import find_game
from sparring.recipes.files import load_recipe
from sparring.recipes.recipe import Recipe

_STEPS_A_GAME = 10


def check_game(target: str, games: int, seed: int) -> dict[str, Any]:
    """`target` is a recipe, or a class as `file.py:Class`."""
    recipe = None
    if file_of(target) or target.endswith(".py"):
        kind = find_game(name := anchored(target, Path()))
        game = kind(name, kind.Settings())
    else:
        game = (recipe := load_recipe(target)).make_game()
    if recipe and not isinstance(game, EnvGame | Stepwise):
        return _check_records(recipe, games, seed)
    game = as_environments(game, "Without a recipe, check")
    checker = Checker(game, seed)
    if faults := checker.run(games, lambda done: progress.show("playing at random", done, games)):
        raise SparringError("\n".join([f"{game.name} has faults.", *map(str, faults)]))
    passed, notes = ["rules", "masks", "numbers", "endings", "seeding"], []
    if checker.redeals:
        passed.append("leaks")
    elif game.traits.hidden_information:
        notes.append("Leaks were not tested: the game hides information, but cannot redeal it.")
    if checker.cut_off:
        notes.append(f"{checker.cut_off:,} games were cut off, and did not end by the rules.")
    return {
        "game": game.name,
        "games": games,
        "steps": checker.steps,
        "passed": passed,
        "notes": notes,
    }


def _check_records(recipe: Recipe, games: int, seed: int) -> dict[str, Any]:
    """For a game that only its own learners can play: an untrained one does, twice."""
    algorithm = recipe.make_algorithm()
    game, weights = algorithm.recorded_game, Weights(0, algorithm.learner(seed, "cpu").weights())
    first, second = (
        algorithm.actor().collect(weights, games * _STEPS_A_GAME, seed).records for _ in range(2)
    )
    columns = game.audit(first)
    for check in game.checks:
        found = columns[check.column]
        if len(rows := np.flatnonzero(~((found >= check.low) & (found <= check.high)))):
            shown = "".join(f"\n  {line}" for line in game.transcribe(first.slice(rows[0], 1)))
            raise SparringError(f'{game.name} breaks the rule "{check.rule}".{shown}')
    if not first.equals(second):
        raise SparringError(f"seeding: {game.name} gave different games for one seed.")
    return {
        "game": game.name,
        "games": first.num_rows,
        "steps": int(first["steps"].to_numpy().sum()),
        "passed": [*(check.rule for check in game.checks), "seeding"],
        "notes": ["Leaks were not tested."] * game.traits.hidden_information,
    }
