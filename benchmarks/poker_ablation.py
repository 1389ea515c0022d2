"""Hold'em learners, and NFSP without each of its additions, after equal processor time on one core.

`poker_ablation.py [SECONDS]`. Scores are in mbb/g, from one seed of training.
"""

import sys
import time

import numpy as np

from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.core.matches import duel
from sparring.judges.scores import standard_error
from sparring.recipes.files import load_recipe
from sparring.recipes.recipe import read_judge

TRIALS = {
    "holdem": ("holdem", []),
    "ranks and suits for cards": ("holdem", ["game.cards=raw"]),
    "nets for each seat": ("holdem", ["learner.net.shared_seats=false"]),
    "dealt run-outs": ("holdem", ["learner.q.all_in_samples=0"]),
    "a uniform average": ("holdem", ["learner.average.recency=0"]),
    "a greedy response": ("holdem", ["learner.temperature.start=0"]),
    "holdem-ppo": ("holdem-ppo", []),
    "holdem-best": ("holdem-best", ["learner.search.iterations=0"]),
}


def trained(recipe, seconds):
    algorithm, steps = recipe.make_algorithm(), recipe.self_play.steps_per_tick
    actor, learner, tick, end = algorithm.actor(), algorithm.learner(0, "cpu"), 0, np.inf
    steady_torch()
    while time.process_time() < end:
        learner.update([actor.collect(Weights(tick, learner.weights()), steps, tick)], tick)
        # The first tick may have had to compile.
        tick, end = tick + 1, min(end, time.process_time() + seconds)
    return algorithm.policy(learner.export(), "cpu")


def interval(samples):
    return f"{samples.mean():8,.0f} ± {1.96 * standard_error(samples):<5,.0f}"


if __name__ == "__main__":
    print(f"{'':<28}{'against holdem':>16}{'lbr':>16}{'lbr-preflop':>16}")
    first = None
    for label, (name, settings) in TRIALS.items():
        recipe = load_recipe(name, settings)
        policy = trained(recipe, float(sys.argv[1]) if sys.argv[1:] else 75)
        first = first or policy
        scores = [duel(recipe.make_game(), policy, first, 50_000, 0)]
        for kind in ("lbr", "lbr-preflop"):
            judge = recipe.make_judge(read_judge(kind, {})[1])
            scores.append(np.concatenate([judge.sample(policy, 125, seed) for seed in range(8)]))
        print(f"{label:<28}{''.join(map(interval, scores))}", flush=True)
