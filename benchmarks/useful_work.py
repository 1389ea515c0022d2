"""A tick's matrix products beside what one core can multiply: `useful_work.py [RECIPE...]`.

Products in compiled kernels are not counted, so for actors that have their own it is a floor.
"""

import sys

import torch
from scaling import seconds
from torch.utils.flop_counter import FlopCounterMode

from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.recipes.files import load_recipe

MAIN_RECIPES, WARM_TICKS = ("leduc", "holdem", "connect4", "mtsp", "lanes"), 3


def rate(work):
    """Seconds, and operations a second."""
    with FlopCounterMode(display=False) as counter:
        work()
    return (spent := seconds(work)), counter.get_total_flops() / spent


def report(name, limit):
    recipe = load_recipe(name)
    algorithm, steps = recipe.make_algorithm(), recipe.self_play.steps_per_tick
    actor, learner = algorithm.actor(), algorithm.learner(0, "cpu")
    for tick in range(WARM_TICKS):
        weights = Weights(tick, learner.weights())
        learner.update([batch := actor.collect(weights, steps, tick)], tick)
    parts = {
        "actor": rate(lambda: actor.collect(weights, steps, 0)),
        "learner": rate(lambda: learner.update([batch], 0)),
    }
    shown = (
        f"{who} {1000 * spent:5.0f} ms {done / limit:4.0%}" for who, (spent, done) in parts.items()
    )
    print(f"{name:<10}", *shown, sep="   ")


if __name__ == "__main__":
    steady_torch()
    square = torch.rand(1024, 1024)
    limit = rate(lambda: square @ square)[1]
    print(f"One core multiplies at {limit / 1e9:.0f} GFLOPS.")
    for name in sys.argv[1:] or MAIN_RECIPES:
        report(name, limit)
