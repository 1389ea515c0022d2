"""Self-play of Kalah under the picked recipe: as a plain class, and compiled."""

import time
from pathlib import Path

from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.recipes.files import load_recipe

EXAMPLES = Path(__file__).parents[1] / "examples"
GAMES = ("kalah.py:Kalah", "fast_kalah.py:FastKalah")
STEPS, TURNS = 3072, 5


def player(name):
    algorithm = load_recipe(f"{EXAMPLES}/{name}").make_algorithm()
    actor, weights = algorithm.actor(), Weights(0, algorithm.learner(0, "cpu").weights())
    steady_torch()
    actor.collect(weights, STEPS, 0)

    def games_a_second(seed):
        # Not moves, since the compiled game has passes among them.
        started = time.process_time()
        games = actor.collect(weights, STEPS, seed).records.num_rows
        return games / (time.process_time() - started)

    return games_a_second


if __name__ == "__main__":
    players = list(map(player, GAMES))
    turns = [[play(seed) for play in players] for seed in range(TURNS)]
    plain, compiled = (sorted(rates)[TURNS // 2] for rates in zip(*turns, strict=True))
    print(f"{plain:.0f} games a second, and compiled {compiled:.0f}: {compiled / plain:.1f} times")
