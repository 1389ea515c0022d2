"""`sparring check`: is a game fit to be trained on?"""

from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.learner import Weights
from sparring.core.matches import duel
from sparring.core.notation import TextGame
from sparring.core.own_files import describe
from sparring.core.plugins import LEARNERS
from sparring.core.trajectory_records import TrajectoryRecords
from sparring.games.adapters.game import OutsideGame
from sparring.games.check import Checker, check
from sparring.infra import progress
from sparring.learners.muzero.algorithm import why_not_searchable
from sparring.recipes.files import load_recipe
from sparring.recipes.game_names import game_table, names_a_game
from sparring.recipes.recipe import Recipe, read_game

_STEPS_A_GAME = 10


def check_game(target: str, games: int, seed: int) -> dict[str, Any]:
    """`target` is a recipe, or a class as `file.py:Class`."""
    recipe = None
    if names_a_game(target):
        game = read_game({"game": game_table(target)})
    else:
        game = (recipe := load_recipe(target)).make_game()
    checker = check(game, games, seed, lambda n: progress.show("playing at random", n, games))
    passed, notes = _findings(checker)
    if recipe:
        passed += _check_own_records(recipe, games, seed)
        if recipe.learner.name not in LEARNERS and not recipe.self_play.dataset:
            _try_learner(recipe, seed)
            passed.append("a tick of the learner")
    return {
        "game": game.name,
        "games": games,
        "steps": checker.steps,
        "passed": passed,
        "notes": notes,
    }


def _findings(checker: Checker) -> tuple[list[str], list[str]]:
    """The tests that were passed, and notes on the rest."""
    spec, notes = checker.game.spec, []
    tested = {
        "rules": True,
        "masks": checker.masked,
        "numbers": True,
        "endings": True,
        "teams": spec.seats > spec.sides and checker.rewarded,
        "text": isinstance(checker.game, TextGame),
        "seeding": True,
        "leaks": checker.redeals,
    }
    if spec.heads and not checker.masked:
        notes.append("Masks were not tested: none ever ruled an action out.")
    if spec.hidden_information and not checker.redeals:
        notes.append("Leaks were not tested: the game hides information, but cannot redeal it.")
    if checker.cut_off:
        notes.append(f"{checker.cut_off:,} games were cut off, and did not end by the rules.")
    if isinstance(game := checker.game, OutsideGame) and game.adapter.takes_turns:
        if game.copies.obstacle:
            notes.append(f"Bots and search cannot copy it: {game.copies.obstacle}.")
        elif not spec.hidden_information and (obstacle := why_not_searchable(game)):
            notes.append(f"AlphaZero cannot search it, as {obstacle}.")
        tested |= {"copies": not game.copies.obstacle, "symmetries": checker.mirrored}
    if not checker.rewarded:
        notes.append("No game of random play earned any reward.")
    return [test for test, done in tested.items() if done], notes + checker.assumptions()


def _check_own_records(recipe: Recipe, games: int, seed: int) -> list[str]:
    """A learner with records of its own plays by a fast path, which random play does not take.
    So an untrained one plays, twice. Gives the rules that its games kept."""
    algorithm = recipe.make_algorithm()
    name, records = algorithm.game.name, algorithm.records
    if isinstance(records, TrajectoryRecords):
        return []
    weights = Weights(0, algorithm.learner(seed, "cpu").weights())
    first, second = (
        algorithm.actor().collect(weights, games * _STEPS_A_GAME, seed).records for _ in range(2)
    )
    columns = records.audit(first)
    for each in records.checks:
        found = columns[each.column]
        if len(rows := np.flatnonzero(~((found >= each.low) & (found <= each.high)))):
            shown = "".join(f"\n  {line}" for line in records.transcribe(first.slice(rows[0], 1)))
            raise SparringError(f'{name} breaks the rule "{each.rule}".{shown}')
    if not first.equals(second):
        raise SparringError(f"seeding: {name} gave different games for one seed.")
    return [each.rule for each in records.checks]


def _try_learner(recipe: Recipe, seed: int) -> None:
    """All that a run asks of a user's own learner, once and with no service."""
    try:
        algorithm = recipe.make_algorithm()
        learner, game = algorithm.learner(seed, "cpu"), algorithm.game
        weights = Weights(0, learner.weights())
        batch = algorithm.actor().collect(weights, recipe.self_play.steps_per_tick, seed)
        learner.update([batch], seed)
        algorithm.learner(seed, "cpu").load_state_dict(learner.state_dict())
        policy = algorithm.policy(learner.export(), "cpu")
        duel(game, policy, game.baseline(game.reference_baseline), 2, seed)
    except Exception as error:
        raise SparringError(f"The learner failed in its first tick. {describe(error)}") from error
