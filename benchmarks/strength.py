"""Scores a MuZero or AlphaZero agent beside its controls: no solver, no search, no training.

Usage: strength.py AGENT [SOLVED_POSITIONS_FILE]
"""

import dataclasses
import sys

from sparring.bundles.player import Player
from sparring.judges.sampling import Duel, EvaluationJob, plan_chunks
from sparring.recipes.recipe import read_judge
from sparring.registry.players import find_player
from sparring.runs.scoring import InProcess

GAMES, EPISODES, SEED = 1000, 100, 1


def figures(player: Player, file: str) -> dict[str, float]:
    recipe, game, panel = player.recipe, player.recipe.make_game(), InProcess()

    def judged(name: str, games: int = 1, **settings: str) -> float:
        part = read_judge(name, settings)[1]
        chunks = plan_chunks(recipe.make_judge(part), games, SEED)
        return panel.sample(EvaluationJob(recipe, part, player), chunks, name).mean()

    if game.spec.seats == 1:
        return {"return": judged("return", EPISODES)}
    job = EvaluationJob(recipe, None, player, Player("expert", recipe, baseline="expert"), (0, 1))
    results = panel.sample(job, plan_chunks(Duel(game, None), GAMES, SEED), "expert")["result"]
    found = {"% won against expert": 100 * (results > 0).mean()}
    found["% lost"] = 100 * (results < 0).mean()
    if file or game.name == "tictactoe":
        found["% kept"] = judged("solved", file=file)
    if game.name == "tictactoe":
        found["lines lost"] = judged("lost-lines")
    return found


if __name__ == "__main__":
    trained = find_player(sys.argv[1])
    recipe, replace = trained.recipe, dataclasses.replace
    untrained = recipe.make_algorithm().learner(SEED, "cpu").export()
    controls = [replace(trained, label="untrained", weights=untrained, key="untrained")]
    for setting in ("simulations", "endgame"):
        if getattr(recipe.learner.settings.test_search, setting):
            without = trained.with_settings([f"learner.test_search.{setting}=0"])
            controls.append(replace(without, label=f"no {setting}"))
    for player in (trained, *controls):
        found = figures(player, "".join(sys.argv[2:3]))
        print(f"{player.label}:", ", ".join(f"{value:.1f} {name}" for name, value in found.items()))
