"""Measures what a tick costs each part, and projects where more actors stop helping.

`scaling.py [RECIPE...]`. The parts are taken to have a core each, and the network to cost nothing.
"""

import dataclasses
import sys
import time

import pyarrow as pa
import ray

from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.core.records import RecordsDigest, from_parquet, to_parquet, with_origin
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.recipes.files import load_recipe
from sparring.runs.validation import check_games

ACTORS, WARM_TICKS = (1, 16, 100, 1000), 20


def seconds(work, repeats=5):
    """Processor time, of all threads."""
    work()
    started = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - started) / repeats


class Echo:
    def __init__(self, batch):
        self._batch = batch

    def collect(self, weights):
        return self._batch


def driver_seconds(batch, weights):
    """To send one actor's call, and take in its answer."""
    echo, shared = ray.remote(Echo).remote(batch), ray.put(weights)
    spent = seconds(lambda: ray.get([echo.collect.remote(shared) for _ in range(8)])) / 8
    ray.kill(echo)
    return spent


def checking_seconds(game, batches):
    """To write and validate a step."""
    records = pa.concat_tables(batch.records for batch in batches)

    def check():
        read = from_parquet(to_parquet(records), "")
        RecordsDigest().update(read)
        check_games(game, read, None, may_repeat=False)

    return seconds(check, 2) / records["steps"].to_numpy().sum()


def project(name):
    recipe = load_recipe(name)
    algorithm, tick = recipe.make_algorithm(), recipe.self_play.steps_per_tick
    actor, learner, batches = algorithm.actor(), algorithm.learner(0, "cpu"), []
    steady_torch()
    for number in range(WARM_TICKS):
        weights = Weights(number, learner.weights())
        batches.append(with_origin(actor.collect(weights, tick, number), 0, number))
        learner.update(batches[-1:], number)
    checking = checking_seconds(algorithm.records, batches) * tick
    weights = dataclasses.replace(weights, tick=WARM_TICKS)
    for actors in ACTORS:
        steps = max(1, tick // actors)
        part = with_origin(actor.collect(weights, steps, 0), 0, 0)
        costs = {
            "an actor": seconds(lambda steps=steps: actor.collect(weights, steps, 0)),
            "the learner": seconds(
                lambda parts=[part] * actors: (learner.update(parts, 0), learner.weights()), 2
            ),
            "the driver": actors * driver_seconds(part, weights) + checking,
        }
        # With no lag, play and learning take turns.
        turns = costs["an actor"] + costs["the learner"] if recipe.self_play.lag == 0 else 0
        each = "  ".join(f"{who} {1000 * cost:8,.0f} ms" for who, cost in costs.items())
        print(f"{name:<15}{actors:5}  {each}  {tick / max(turns, *costs.values()):9,.0f} steps/s")


if __name__ == "__main__":
    with ray_cluster():
        for name in sys.argv[1:] or ("holdem", "holdem-best", "connect4"):
            project(name)
