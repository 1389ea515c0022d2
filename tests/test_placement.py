"""Which work gets a GPU. Ray's is only declared, and the learners meet through gloo."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SMALL

from sparring.bundles.bundle import Bundle
from sparring.bundles.player import Player
from sparring.core.errors import InputError
from sparring.infra.workers.placement import Demand, Machine, demand_of, plan
from sparring.recipes.files import load_recipe
from sparring.runs import scoring

TESTS = Path(__file__).parent


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "PYTHONPATH": str(TESTS)}
    environment["SPARRING_HOME"] = str(tmp_path_factory.mktemp("placement"))
    command = [sys.executable, "-P", TESTS / "logical_gpu.py"]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


@pytest.mark.slow
def test_auto_takes_no_gpu_for_a_learner_that_uses_none(seen):
    assert (seen["holdem"], seen["holdem-best"]) == (0.3333, 0)


@pytest.mark.slow
def test_judges_hold_the_gpu_unless_the_device_is_cpu(seen):
    assert (seen["auto"], seen["cpu"]) == (1, 0)


@pytest.mark.slow
def test_busy_gpu_is_done_without_or_named_as_the_cause(seen):
    assert seen["busy, auto"] == 0
    assert "Other work holds the Ray cluster's GPUs" in seen["busy, cuda"]


@pytest.mark.slow
def test_learners_error_is_raised_while_another_waits_in_a_collective(seen):
    assert "MemoryError: no room" in seen["failure"]
    assert seen["first still waits"] and seen["group is whole"]


def test_judges_in_a_cluster_share_its_gpus_only_when_told_to():
    assert plan(Demand(4, must_use_gpu=True), Machine(8, 2, 3)).actor["num_gpus"] == 0.5
    assert "num_gpus" not in plan(Demand(4), Machine(8, 2, 3)).actor


@pytest.mark.parametrize(
    ("name", "cores", "actors", "threads"),
    [
        ("connect4-alphazero", 2, 1, 1),
        ("connect4-alphazero", 16, 7, 7),
        ("connect4-alphazero", 64, 48, 8),
        ("holdem-best", 2, 2, 1),
        ("holdem-best", 16, 14, 1),
    ],
)
def test_a_recipe_is_sized_from_the_machine(name, cores, actors, threads):
    recipe = load_recipe(name)
    found = plan(demand_of(recipe, 1), Machine(cores))
    assert (found.actors, found.threads) == (actors, threads)
    playing = recipe.self_play
    assert playing.steps_for(1) == playing.steps_per_tick
    assert playing.steps_for(actors) // actors >= playing.steps_per_tick // playing.sized_for


@pytest.mark.parametrize("cores", [18, 64, 256])
def test_two_default_runs_fit_a_shared_cluster_and_a_small_run_stays_small(cores):
    demand, cluster = demand_of(load_recipe("holdem"), 1), Machine(cores, nodes=4, is_shared=True)
    assert cores / 3 < plan(demand, cluster).cpus(1) <= cores / 2
    small = plan(demand._replace(actors=2), cluster)
    assert (small.actors, small.recorders, small.judges) == (2, 2, 2)


def test_actors_fit_the_memory_and_a_gpu_needs_no_threads():
    demand = demand_of(load_recipe("connect4"), 1)
    assert plan(demand, Machine(16, memory=6 << 30)).actors == 5
    assert plan(demand, Machine(16, gpus=1)).threads == 1
    with pytest.raises(InputError, match=r"compute\.threads is 9, and there are 2 CPUs"):
        plan(demand._replace(threads=9), Machine(2))


@pytest.fixture
def agent(tmp_path):
    def trained_on(device):
        recipe = load_recipe("kuhn", [*SMALL, f"compute.device={device}"])
        (folder := tmp_path / device).mkdir()
        Bundle(recipe, recipe.make_algorithm().learner(0, "cpu").export()).write(folder)
        return str(folder)

    return trained_on


@pytest.mark.parametrize(
    "score",
    [
        lambda agent, *settings: scoring.evaluate(agent, ["exploitability"], settings=settings),
        lambda agent, *settings: scoring.compare(agent, "kuhn:uniform", 20, settings=settings),
    ],
    ids=["evaluate", "compare"],
)
def test_scoring_goes_by_the_agents_device(score, agent, monkeypatch):
    asked, build = [], Player.policy
    monkeypatch.setattr(
        Player, "policy", lambda own, device: asked.append(device) or build(own, "cpu")
    )
    wants_gpu = agent("cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match=r"no GPU on this machine.*--set compute\.device=auto"):
        score(wants_gpu)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    for arguments, device in (([], "cuda"), (["compute.device=cpu"], "cpu")):
        asked.clear()
        score(wants_gpu, *arguments)
        assert set(asked) == {device}
