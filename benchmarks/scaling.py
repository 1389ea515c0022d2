"""Projects a run's speed on more cores, from what a tick costs each part on this machine.

`scaling.py [RECIPE...]`. Workers, threads and the tick's size are those that a run would choose.
The learner's threads follow Amdahl's law, as fitted to its times with one thread and with two.
"""

import dataclasses
import sys
import time

import pyarrow as pa
import ray

from sparring.core.audits import Audit
from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.core.records import RecordsDigest, count_steps, from_parquet, to_parquet, with_origin
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.infra.workers.placement import Machine, demand_of, plan
from sparring.recipes.files import load_recipe

MAIN_RECIPES = "leduc", "holdem", "holdem-best", "connect4-alphazero", "mtsp", "lanes"
CORES, WARM_TICKS, LEAST_SECONDS = (2, 16), 3, 1


def seconds(work):
    """The shortest of the calls that fit in about a second, and of two at least."""
    times = []
    while len(times) < 2 or sum(times) < LEAST_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


class Echo:
    def __init__(self, batch):
        self._batch = batch

    def collect(self, weights):
        return self._batch


def call_seconds(batch, weights):
    """The driver's processor time to send one call and take in its answer."""
    echo, shared = ray.remote(Echo).remote(batch), ray.put(weights)
    ray.get(echo.collect.remote(shared))
    started = time.process_time()
    for _ in range(4):
        ray.get([echo.collect.remote(shared) for _ in range(8)])
    spent = (time.process_time() - started) / 32
    ray.kill(echo)
    return spent


def learner_seconds(learner, batches, threads):
    def update_with(count):
        steady_torch(count)
        return seconds(lambda: (learner.update(batches, 0), learner.weights()))

    two, one = update_with(2) if threads > 1 else 0, update_with(1)
    parallel = min(max(2 * (1 - two / one), 0), 1)
    return one * (1 - parallel + parallel / threads)


def steps_a_second(recipe, algorithm, actor, learner, weights, cores):
    placed = plan(demand_of(recipe, 1), Machine(cores))
    steps = recipe.self_play.steps_for(placed.actors) // placed.actors
    part = with_origin(actor.collect(weights, steps, 0), 0, 0)
    records = pa.concat_tables([part.records] * placed.actors)
    costs = {
        "an actor": seconds(lambda: actor.collect(weights, steps, 0)),
        "the learner": learner_seconds(learner, [part] * placed.actors, placed.threads),
        "writing": seconds(lambda: RecordsDigest().update(from_parquet(to_parquet(records), ""))),
        "auditing": seconds(lambda: Audit().add_games(algorithm.records, records, None, True)),
        "the driver": (placed.actors + 2) * call_seconds(part, weights),
    }
    work = sum(costs.values()) + (placed.actors - 1) * costs["an actor"]
    costs["auditing"] /= max(1, placed.recorders - 1)
    # With no lag, play and learning take turns.
    turns = costs["an actor"] + costs["the learner"] if recipe.self_play.lag == 0 else 0
    speed = count_steps(records) / max(turns, work / cores, *costs.values())
    each = "  ".join(f"{who} {1000 * cost:,.0f}" for who, cost in costs.items())
    print(f"  {cores} cores, {placed.actors} actors, {placed.threads} threads. In ms: {each}")
    return speed


def project(name):
    recipe = load_recipe(name)
    algorithm, tick = recipe.make_algorithm(), recipe.self_play.steps_per_tick
    actor, learner = algorithm.actor(), algorithm.learner(0, "cpu")
    steady_torch()
    for number in range(WARM_TICKS):
        weights = Weights(number, learner.weights())
        learner.update([with_origin(actor.collect(weights, tick, number), 0, number)], number)
    weights = dataclasses.replace(weights, tick=WARM_TICKS)
    print(name)
    few, many = (steps_a_second(recipe, algorithm, actor, learner, weights, n) for n in CORES)
    print(f"  From {few:,.0f} to {many:,.0f} steps/s: {many / few:.1f} times", flush=True)


if __name__ == "__main__":
    with ray_cluster():
        for name in sys.argv[1:] or MAIN_RECIPES:
            project(name)
