"""The recipes' own play, learning and judging. They need only the core's dependencies."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch

from sparring.bench.case import Case, Work
from sparring.bundles.player import Player
from sparring.core.learner import Algorithm, Weights
from sparring.core.matches import duel
from sparring.core.records import Batch, count_steps, to_parquet
from sparring.games.routing.instances import Instances, numbered_points
from sparring.recipes.files import load_recipe
from sparring.recipes.recipe import read_judge

# A recipe, and the steps of the tick that is timed.
_TICKS = {
    "leduc": 36_000,
    "holdem": 16_384,
    "holdem-cluster": 2048,
    "holdem-best": 500,
    "connect4": 256,
    "mtsp": 4000,
    "lanes": 8192,
}
_POINTS, _AGENTS = 50, 5


def _finished(call: Callable[[], object], device: str) -> Callable[[], object]:
    """A GPU's work is only queued."""

    def waited_for() -> None:
        call()
        torch.cuda.synchronize()

    return call if device == "cpu" else waited_for


def _steps(batch: Batch) -> int:
    return count_steps(batch.records)


def _untrained(name: str, *settings: str) -> tuple[Algorithm, Weights]:
    algorithm = load_recipe(name, settings).make_algorithm()
    return algorithm, Weights(0, algorithm.learner(0, "cpu").weights())


def playing(name: str, device: str, stack: ExitStack) -> Work:
    settings = [] if device == "cpu" else ["learner.gpu_self_play=true"]
    algorithm, weights = _untrained(name, *settings)
    collect = partial(algorithm.actor_on(device).collect, weights, _TICKS[name], 0)
    return Work(lambda: to_parquet(collect().records), _steps(collect()))


def learning(name: str, device: str, settings: tuple[str, ...], stack: ExitStack) -> Work:
    algorithm, weights = _untrained(name, *settings)
    batch = algorithm.actor().collect(weights, _TICKS[name], 0)
    learner = algorithm.learner(0, device)
    return Work(_finished(lambda: learner.update([batch], 0), device))


def _policy(name: str, device: str) -> Any:
    recipe = load_recipe(name)
    weights = recipe.make_algorithm().learner(0, "cpu").export()
    return Player(name, recipe, weights).as_judged_in_training().policy(device)


def judging(name: str, kind: str, device: str, stack: ExitStack) -> Work:
    judge = load_recipe(name).make_judge(read_judge(kind, {})[1])
    policy = _policy(name, device)
    return Work(lambda: judge.sample(policy, 50, 0), 100)


def aivat(stack: ExitStack) -> Work:
    game, policy = load_recipe("holdem").make_game(), _policy("holdem-best", "cpu")
    return Work(lambda: duel(game, policy, policy, 50, 0, "aivat"), 100)


def decoding(samples: int, device: str, stack: ExitStack) -> Work:
    count = max(4, 64 // samples)
    policy = _policy("mtsp", device)
    instances = Instances(numbered_points(0, count, _POINTS), _AGENTS)
    return Work(lambda: policy.longest(instances, samples), count * samples)


def first_routes_by_or_tools(stack: ExitStack) -> Work:
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    points = numbered_points(0, 1, _POINTS)[0]
    matrix = np.rint(1000 * np.linalg.norm(points[:, None] - points, axis=2)).astype(int).tolist()
    search = pywrapcp.DefaultRoutingSearchParameters()
    search.first_solution_strategy = routing_enums_pb2.FirstSolutionStrategy.PATH_CHEAPEST_ARC
    search.solution_limit = 1

    def solve() -> object:
        model = pywrapcp.RoutingModel(pywrapcp.RoutingIndexManager(_POINTS, _AGENTS, 0))
        model.SetArcCostEvaluatorOfAllVehicles(legs := model.RegisterTransitMatrix(matrix))
        model.AddDimension(legs, 0, 1500 * _POINTS, True, "length")
        model.GetDimensionOrDie("length").SetGlobalSpanCostCoefficient(100)
        return model.SolveWithParameters(search)

    return Work(solve)


def ppo(stack: ExitStack) -> Work:
    (algorithm, weights), steps = _untrained("cartpole-ppo"), 2048
    actor, learner = algorithm.actor(), algorithm.learner(0, "cpu")
    collect = partial(actor.collect, weights, steps, 0)
    return Work(lambda: learner.update([collect()], 0), _steps(collect()))


def ppo_of_stable_baselines(seed: int = 0) -> Any:
    """With the settings of `cartpole-ppo`."""
    from stable_baselines3 import PPO

    own = (recipe := load_recipe("cartpole-ppo")).learner.settings
    return PPO(
        "MlpPolicy",
        "CartPole-v1",
        n_steps=recipe.self_play.steps_per_tick,
        batch_size=own.fit.batch,
        n_epochs=own.epochs,
        learning_rate=own.fit.rate,
        gamma=own.discount,
        gae_lambda=own.gae_lambda,
        clip_range=own.clip,
        ent_coef=own.entropy,
        max_grad_norm=own.fit.max_gradient_norm,
        policy_kwargs={"net_arch": list(own.net.layers)},
        seed=seed,
        device="cpu",
    )


def _peers_ppo(stack: ExitStack) -> Work:
    model = ppo_of_stable_baselines()
    return Work(lambda: model.learn(model.n_steps, reset_num_timesteps=False), model.n_steps)


def cases_on(device: str) -> dict[str, Case]:
    on_cpu, nets = device == "cpu", [name for name in _TICKS if name != "holdem-best"]
    cases = {}
    for name in _TICKS if on_cpu else nets:
        cases[f"play/{name}"] = Case(partial(playing, name, device), "steps")
        cases[f"learn/{name}"] = Case(partial(learning, name, device, ()), "ticks")
    for kind in ("lbr", "lbr-preflop"):
        cases[f"judge/{kind}"] = Case(partial(judging, "holdem", kind, device), "hands")
    or_tools = {"OR-Tools' first solution": first_routes_by_or_tools}
    cases["decode/greedy"] = Case(partial(decoding, 1, device), "solutions", dict(or_tools))
    cases["decode/sampling"] = Case(partial(decoding, 64, device), "solutions")
    if not on_cpu:
        mixed = partial(learning, "connect4", device, ("learner.fit.mixed_precision=true",))
        cases["learn/connect4-mixed"] = Case(mixed, "ticks")
        return {f"{name}-{device}": case for name, case in cases.items()}
    return cases | {
        "judge/lbr-table": Case(partial(judging, "holdem-best", "lbr", device), "hands"),
        "judge/aivat": Case(aivat, "hands"),
        "train/cartpole-ppo": Case(ppo, "steps", {"Stable-Baselines3": _peers_ppo}),
    }
