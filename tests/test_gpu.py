"""The GPU's results beside the CPU's. Without one, a stand-in looks for stray tensors.

They need only pytest and the core's dependencies: torch, numba, numpy, pyarrow, safetensors and
pydantic. Those that need more are skipped without it.
"""

import contextlib
import warnings

import numpy as np
import pytest
import torch
from helpers import (
    SMALL,
    SMALL_DAN,
    SMALL_MUZERO,
    assert_same_arrays,
    example,
    make_judge,
    run_ticks,
)
from pretend_gpu import PretendGpu

from sparring.core.learner import Weights
from sparring.core.matches import duel
from sparring.core.policy import View
from sparring.learners.muzero import planner
from sparring.recipes.files import load_recipe

HAS_GPU = torch.cuda.is_available()


@pytest.fixture(autouse=True, params=["real", "pretend"])
def gpu(request):
    if (request.param == "real") != HAS_GPU:
        pytest.skip("there is a real GPU" if HAS_GPU else "there is no CUDA GPU")
    with contextlib.nullcontext() if HAS_GPU else PretendGpu() as pretend:
        yield pretend


@pytest.fixture
def synchronisations(gpu):
    def count(work):
        if gpu:
            before = gpu.synchronisations
            work()
            return gpu.synchronisations - before
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(each.message) for each in caught)

    return count


def test_a_synchronisation_is_noticed(synchronisations):
    there = torch.ones(3, device="cuda") * 2
    assert synchronisations(lambda: there + 1) == 0
    for wait in (there.cpu, there.tolist, lambda: float(there[0]), lambda: there[there > 1]):
        assert synchronisations(wait) > 0


@pytest.mark.parametrize("name", ["connect4", "connect4-alphazero", "othello", "gomoku"])
def test_a_search_of_many_trees_stays_on_the_gpu(name, synchronisations, monkeypatch):
    monkeypatch.setattr(planner, "LEAST_TREES_ON_GPU", 8)
    found, waits = {}, set()
    for simulations, device in ((2, "cuda"), (9, "cuda"), (9, "cpu")):
        settings = [*SMALL_MUZERO, f"learner.test_search.simulations={simulations}"]
        algorithm = load_recipe(name, settings).make_algorithm()
        policy, game = (
            algorithm.policy(algorithm.learner(0, "cpu").export(), device),
            algorithm.game,
        )
        positions, rng = game.start(np.arange(16)), np.random.default_rng(0)
        for _ in range(4):
            moves = (game.legal(positions) * rng.random((16, game.spec.choices))).argmax(axis=1)
            positions = game.advance(positions, moves).positions
        view = View.acting(game.state_at(positions))
        found[device] = policy.probabilities(view)
        if device == "cuda":
            waits.add(synchronisations(lambda: policy.probabilities(view)))  # noqa: B023
    # For the roots, and for the result.
    assert waits == {2}
    assert np.isclose(found["cpu"], found["cuda"]).all(axis=1).mean() > 0.8


@pytest.mark.parametrize(
    ("name", "settings", "updates"),
    [
        ("connect4-alphazero", SMALL_MUZERO, ("learner.replay.ratio", 1, 3)),
        ("connect4", SMALL_MUZERO, ("learner.replay.ratio", 1, 3)),
        ("lanes", [], ("learner.epochs", 1, 3)),
        ("leduc", [*SMALL, "learner.q.target_every=8"], ("learner.q.updates_per_tick", 1, 3)),
        ("leduc", SMALL, ("learner.average.updates_per_tick", 1, 3)),
        (
            "cartpole-dqn",
            ["learner.replay.warm_up=1", "learner.replay.priority=0"],
            ("learner.replay.updates_per_step", 0.01, 0.03),
        ),
        ("mtsp", ["game.points=[10,10]"], ("learner.instances", 4, 2)),
    ],
)
def test_more_updates_wait_no_more_often(name, settings, updates, synchronisations):
    (key, *values), waits, batch = updates, set(), None
    for value in values:
        algorithm = load_recipe(name, [*settings, f"{key}={value}"]).make_algorithm()
        learner = algorithm.learner(0, "cuda")
        batch = batch or algorithm.actor().collect(Weights(0, learner.weights()), 300, 0)
        waits.add(synchronisations(lambda: learner.update([batch], 0)))  # noqa: B023
    assert len(waits) == 1 and min(waits) > 0


@pytest.mark.parametrize(
    ("name", "settings", "column"),
    [
        ("leduc", SMALL, "moves"),
        ("holdem-cluster", SMALL, "moves"),
        ("leduc-ppo", [], "moves"),
        ("lanes", [], "actions"),
        ("cartpole-dqn", [], "actions"),
        ("mtsp", ["game.points=[10,10]", "learner.rollouts=2"], "tours"),
        ("mtsp-dan", SMALL_DAN, "tours"),
    ],
)
def test_self_play_on_the_gpu_plays_the_cpus_games(name, settings, column, synchronisations):
    games = []
    for on_gpu in ("false", "true"):
        algorithm = load_recipe(
            name, [*settings, f"learner.gpu_self_play={on_gpu}"]
        ).make_algorithm()
        actor, weights = (
            algorithm.actor_on("cuda"),
            Weights(0, algorithm.learner(0, "cpu").weights()),
        )
        waits = synchronisations(lambda: games.append(actor.collect(weights, 200, 0)))  # noqa: B023
        assert bool(waits) == (on_gpu == "true")
    cpu, gpu = (batch.records[column].to_pylist() for batch in games)
    assert np.mean([ours == theirs for ours, theirs in zip(cpu, gpu, strict=False)]) > 0.7


def test_a_stray_tensor_is_noticed():
    there = torch.ones(3, device="cuda") * 2
    for mistake in (lambda: there + torch.ones(3), there.numpy):
        with pytest.raises((AssertionError, RuntimeError, TypeError)):
            mistake()


@pytest.mark.parametrize("name", ["tictactoe", "gomoku"])
def test_mixed_precision_has_nearly_the_losses_of_full(name):
    full, mixed = (
        load_recipe(name, [*SMALL_MUZERO, f"learner.fit.mixed_precision={on}"]).make_algorithm()
        for on in ("false", "true")
    )
    learners = full.learner(0, "cpu"), mixed.learner(0, "cuda" if HAS_GPU else "cpu")
    batch = full.actor().collect(Weights(0, learners[0].weights()), 100, 0)
    exact, rounded = (learner.update([batch], 0) for learner in learners)
    assert exact != rounded == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("name", ["leduc", "holdem", "holdem-cluster"])
def test_gpu_learns_like_the_cpu_and_its_checkpoint_opens_there(name):
    algorithm = load_recipe(name, SMALL).make_algorithm()
    on_cpu, on_gpu = (algorithm.learner(0, device) for device in ("cpu", "cuda"))
    losses = [run_ticks(algorithm, learner, range(1), 2000) for learner in (on_cpu, on_gpu)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    on_cpu.load_state_dict(on_gpu.state_dict())
    np.testing.assert_array_equal(on_cpu.weights()["parameters"], on_gpu.weights()["parameters"])
    assert np.isfinite(list(run_ticks(algorithm, on_cpu, range(1, 2), 2000).values())).all()


@pytest.mark.parametrize("name", ["holdem", "holdem-cluster"])
def test_lbr_on_the_gpu_plays_the_same_hands(name):
    algorithm, judge = load_recipe(name, SMALL).make_algorithm(), make_judge(name, "lbr")
    weights = algorithm.learner(0, "cpu").export()
    cpu, gpu = (judge.sample(algorithm.policy(weights, on), 125, 0) for on in ("cpu", "cuda"))
    assert np.isclose(cpu, gpu, rtol=1e-2, atol=1).mean() > 0.95


@pytest.mark.parametrize("name", ["connect4", "connect4-alphazero", "gomoku", "cartpole-muzero"])
def test_muzero_searches_and_learns_on_the_gpu_as_on_the_cpu(name):
    algorithm = load_recipe(name, [*SMALL_MUZERO, "learner.gpu_self_play=true"]).make_algorithm()
    learners = [algorithm.learner(0, device) for device in ("cpu", "cuda")]
    weights = Weights(0, learners[0].weights())
    cpu, gpu = (algorithm.actor_on(on).collect(weights, 600, 0) for on in ("cpu", "cuda"))
    openings = [[moves[:2] for moves in each.records["actions"].to_pylist()] for each in (cpu, gpu)]
    assert np.mean([ours == theirs for ours, theirs in zip(*openings, strict=False)]) > 0.8
    losses = [learner.update([cpu], 0) for learner in learners]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    learners[0].load_state_dict(learners[1].state_dict())
    assert_same_arrays(learners[0].export(), learners[1].export())


@pytest.mark.parametrize(
    "name", ["kalah.py:Kalah", "pig.py:Pig(goal=10)", "liars_dice.py:LiarsDice"]
)
def test_a_game_with_no_recipe_learns_on_the_gpu_as_on_the_cpu(name):
    pytest.importorskip("gymnasium")
    pytest.importorskip("bs4")
    algorithm = load_recipe(example(name), ["learner.fit.batch=64"]).make_algorithm()
    learners = [algorithm.learner(0, device) for device in ("cpu", "cuda")]
    batch = algorithm.actor().collect(Weights(0, learners[0].weights()), 100, 0)
    losses = [learner.update([batch], 0) for learner in learners]
    assert losses[1] == pytest.approx(losses[0], rel=0.1, abs=1e-2)
    policy = algorithm.policy(learners[1].export(), "cuda")
    assert np.isfinite(duel(algorithm.game, policy, algorithm.game.baseline("random"), 1, 0)).all()


@pytest.mark.parametrize(("name", "settings"), [("mtsp", []), ("mtsp-dan", SMALL_DAN)])
def test_routing_samples_and_learns_on_the_gpu_as_on_the_cpu(name, settings):
    algorithm, judge = load_recipe(name, settings).make_algorithm(), make_judge(name, "sampling")
    learners = [algorithm.learner(0, device) for device in ("cpu", "cuda")]
    weights = learners[0].export()
    cpu, gpu = (judge.sample(algorithm.policy(weights, on), 20, 0) for on in ("cpu", "cuda"))
    assert np.isclose(cpu, gpu).mean() > 0.8
    batch = algorithm.actor().collect(Weights(0, learners[0].weights()), 1, 0)
    losses = [learner.update([batch], 0) for learner in learners]
    assert losses[1] == pytest.approx(losses[0], rel=0.05, abs=1e-3)


@pytest.mark.parametrize(
    "name", ["lanes", "cartpole-dqn", "leduc-ppo", "holdem-ppo", "pendulum-ddpg"]
)
def test_ppo_and_its_kin_learn_on_the_gpu_as_on_the_cpu(name):
    if name.startswith("pendulum"):
        if not HAS_GPU:
            pytest.skip("TorchRL asks CUDA itself, which the stand-in cannot answer for")
        pytest.importorskip("gymnasium")
        pytest.importorskip("torchrl")
    algorithm = load_recipe(name).make_algorithm()
    learners = [algorithm.learner(0, device) for device in ("cpu", "cuda")]
    batch = algorithm.actor().collect(Weights(0, learners[0].weights()), 1500, 0)
    losses = [learner.update([batch], 0) for learner in learners]
    assert losses[1] == pytest.approx(losses[0], rel=0.1, abs=1e-2)
    learners[0].load_state_dict(learners[1].state_dict())
    assert_same_arrays(learners[0].export(), learners[1].export())
    policy = algorithm.policy(learners[1].export(), "cuda")
    assert np.isfinite(duel(algorithm.game, policy, policy, 4, 0)).all()
