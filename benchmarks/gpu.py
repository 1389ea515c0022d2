"""Each kind of work on the GPU, beside one core of the CPU. It needs only the core's dependencies.

`gpu.py cpu` races the CPU against itself, which checks this script where there is no GPU.
"""

import sys
import time

import torch

from sparring.devices import steady_torch
from sparring.interfaces import Weights
from sparring.recipes.files import load_recipe
from sparring.recipes.recipe import read_judge

SECONDS = 2
LEARNERS = {
    "holdem-cluster": ["learner.average.buffer=100000"],
    "connect4": [],
    "gomoku": [],
    "gomoku, mixed precision": ["learner.fit.mixed_precision=true"],
    "mtsp": [],
    "lanes": [],
}
JUDGES = {"holdem-cluster": "lbr", "mtsp": "sampling"}


def milliseconds(work):
    work(0)
    started, calls = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < SECONDS:
        work(calls := calls + 1)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
    return 1000 * seconds / calls


def race(label, make_work):
    cpu, gpu = (milliseconds(make_work(device)) for device in ("cpu", DEVICE))
    print(f"{label:<40}{cpu:8.1f} ms on cpu{gpu:8.1f} ms on {DEVICE}{cpu / gpu:6.1f} times")


def learning(label, settings):
    recipe = load_recipe(label.partition(",")[0], settings)
    algorithm = recipe.make_algorithm()
    weights = Weights(0, algorithm.learner(0, "cpu").weights())
    batch = algorithm.actor().collect(weights, recipe.self_play.steps_per_tick, 0)

    def make_work(device):
        learner = algorithm.learner(0, device)
        return lambda seed: learner.update([batch], seed)

    race(f"Learn a tick: {label}", make_work)


def searching(name):
    recipe = load_recipe(name, ["learner.gpu_self_play=true"])
    algorithm = recipe.make_algorithm()
    weights = Weights(0, algorithm.learner(0, "cpu").weights())

    def make_work(device):
        actor = algorithm.actor_on(device)
        return lambda seed: actor.collect(weights, recipe.self_play.steps_per_tick, seed)

    race(f"Search a tick: {name}", make_work)


def judging(name, kind):
    recipe = load_recipe(name, LEARNERS[name])
    algorithm, judge = recipe.make_algorithm(), recipe.make_judge(read_judge(kind, {})[1])

    def make_work(device):
        policy = algorithm.policy(algorithm.learner(0, "cpu").export(), device)
        return lambda _: judge.sample(policy, judge.chunk, 0)

    race(f"A chunk of {kind}: {name}", make_work)


if __name__ == "__main__":
    DEVICE = sys.argv[1] if sys.argv[1:] else "cuda"
    if DEVICE == "cuda" and not torch.cuda.is_available():
        sys.exit("Torch can use no GPU here.")
    steady_torch()
    for each in LEARNERS.items():
        learning(*each)
    searching("connect4")
    for each in JUDGES.items():
        judging(*each)
