import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pyspiel
import pytest
from helpers import algorithm_of, broken_rules, own_game, run_ticks

import sparring
from sparring.bundles.bundle import Bundle
from sparring.cli.check import check_game
from sparring.core.errors import InputError, SparringError
from sparring.core.learner import Weights
from sparring.core.matches import duel
from sparring.games.check import Checker
from sparring.recipes.files import load_recipe

ROOT = Path(__file__).parents[2]
SMALL_SEARCH = {
    "net": {"width": 32},
    "search": {"simulations": 4},
    "test_search": {"simulations": 4},
}
BATTLE = {"id": "magent2.environments.battle_v4", "options": {"map_size": 12, "max_cycles": 8}}


def gym(id, **more):
    return {"name": "gymnasium", "id": id, **more}


def spiel(id, **more):
    return {"name": "openspiel", "id": id, **more}


def zoo(id, **more):
    return {"name": "pettingzoo", "id": f"classic/{id}", **more}


def first_batch(algorithm, steps=60):
    learner = algorithm.learner(0, "cpu")
    return learner, algorithm.actor().collect(Weights(0, learner.weights()), steps, 0)


@pytest.mark.parametrize(
    ("game", "learner"),
    [
        (gym("CartPole-v1", pixels=True, picture_size=48, frames=2, max_steps=6), "ppo"),
        (gym("Blackjack-v1"), "dqn"),
        (gym("Taxi-v4", max_steps=20), "a2c"),
        (gym("CartPole-v1"), "muzero"),
        ({"name": "pettingzoo", **BATTLE, "result": "survivors"}, "ppo"),
        (zoo("tictactoe-v3"), "dqn"),
        (zoo("tictactoe-v3", hidden_information=False), "muzero"),
        (spiel("leduc_poker"), "ppo"),
        (spiel("goofspiel", options={"num_cards": 3}), "reinforce"),
        (spiel("breakthrough", options={"rows": 6, "columns": 6}), "muzero"),
        ("connect4", "ppo"),
    ],
)
def test_a_pairing_that_fits_is_checked_played_learned_and_judged(game, learner):
    search = SMALL_SEARCH | {"targets": {"discount": 0.99}, "fit": {"batch": 16}}
    algorithm = algorithm_of(game, learner, **search if learner == "muzero" else {})
    assert Checker(algorithm.game, 0).run(2) == []
    learning, batch = first_batch(algorithm)
    assert not broken_rules(algorithm.records, batch.records)
    assert np.isfinite(list(learning.update([batch], 0).values())).all()
    policy = algorithm.policy(learning.export(), "cpu")
    assert not duel(algorithm.game, policy, policy, 2, 0).any()


@pytest.mark.parametrize(
    ("game", "learner", "cause"),
    [
        (gym("Pendulum-v1"), "dqn", "has continuous actions"),
        (gym("Pendulum-v1"), "muzero", "has continuous actions"),
        (gym("CartPole-v1"), "sac", "needs continuous actions"),
        (spiel("kuhn_poker"), "muzero", "has hidden information"),
        (spiel("goofspiel"), "muzero", "simultaneous moves"),
        (spiel("kuhn_poker", options={"players": 9}), "ppo", "9 teams, and the limit is 8"),
        (spiel("breakthru"), "ppo", "Did you mean breakthrough"),
        (gym("Pendulum-v1", options={"gravity": 1}), "ppo", "cannot be made.*gravity"),
        ("gymnasium", "ppo", "needs game.id"),
        ("lanes", "dqn", "several action heads"),
        ("mtsp", "ppo", "instances of many sizes. Use router"),
        ("kuhn3", "muzero", "hidden information, more than two sides"),
        (own_game("Missing"), "ppo", 'no class "Missing"'),
        ("nowhere.py:Game", "ppo", "There is no file nowhere.py"),
        ("collections:Counter", "ppo", "not a subclass of sparring.TurnGame"),
    ],
)
def test_a_misfit_is_refused_by_its_trait(game, learner, cause):
    with pytest.raises(InputError, match=cause):
        algorithm_of(game, learner)


def test_greedy_players_of_a_short_game_get_to_move():
    algorithm = algorithm_of(spiel("kuhn_poker"), "dqn")
    first, second = (algorithm.policy(algorithm.learner(s, "cpu").export(), "cpu") for s in (0, 1))
    assert duel(algorithm.game, first, second, 100, 0).any()


@pytest.mark.parametrize(
    ("legal", "allowed"),
    [(np.arange(2), "01"), ([0, 1], "01"), (np.int8([0, 1]), "1"), ([True, False], "0")],
)
def test_a_mask_of_two_is_told_from_a_list_of_two(legal, allowed):
    game = algorithm_of(own_game("HighCard"), "ppo").game
    episode = game.episode(game.baseline("random"), 0, np.random.default_rng(0))
    assert "".join(episode.choices([1, 0], legal)) == allowed


def test_muzero_refuses_an_extra_turn():
    with pytest.raises(InputError, match="moved twice in a row"):
        first_batch(algorithm_of(own_game("ExtraTurn"), "muzero", **SMALL_SEARCH))


def test_records_hold_what_gymnasium_gives_for_their_seed_and_actions():
    algorithm, peer = (
        algorithm_of(gym("Pendulum-v1", max_steps=9), "ppo"),
        gymnasium.make("Pendulum-v1"),
    )
    records = first_batch(algorithm, 1)[1].records
    trajectories, _ = algorithm.records.read_learners([records])
    first, _ = peer.reset(seed=records["seed"][0].as_py())
    observations, rewards, *_ = zip(
        *(peer.step(2 * a.clip(-1, 1)) for a in trajectories.actions), strict=True
    )
    np.testing.assert_allclose(trajectories.observations, [first, *observations], atol=1e-5)
    np.testing.assert_allclose(trajectories.rewards, rewards, atol=1e-4)
    assert (trajectories.lengths.tolist(), trajectories.terminated.tolist()) == ([9], [False])


def test_random_play_in_kuhn_poker_earns_its_exact_value():
    algorithm = algorithm_of(spiel("kuhn_poker"), "ppo")
    records = first_batch(algorithm, 12_000)[1].records
    game = pyspiel.load_game("kuhn_poker")
    exact = pyspiel.expected_returns(
        game.new_initial_state(), pyspiel.UniformRandomPolicy(game), -1, True
    )
    assert records["outcome"].to_numpy().mean() == pytest.approx(exact[0], abs=0.06)
    trajectories, teams = algorithm.records.read_learners([records])
    totals = np.add.reduceat(
        trajectories.rewards, np.cumsum(trajectories.lengths) - trajectories.lengths
    )
    np.testing.assert_array_equal(totals * (1 - 2 * teams), records["outcome"].to_numpy().repeat(2))


@pytest.mark.parametrize(
    ("name", "report"),
    [
        ("Leaks", r"leaks: entry 1 of player 0's observation .*\n.*after the moves \d \d$"),
        ("Unseeded", r"seeding: .*\n.*before the first move"),
        ("Remembers", r"seeding: .*left from the last game"),
        ("Endless", r"endings: it had not ended after 1,000 steps.*\n.*\(970 earlier\)"),
        ("BadMask", r"rules: IndexError.*own_games.py, line \d+\)\n.*after the moves 1 1$"),
        ("Stuck", r"rules: legal must list one or more.*\n.*after the moves 0 0$"),
    ],
)
def test_check_finds_the_fault_and_shows_its_moves(name, report):
    with pytest.raises(SparringError, match=report):
        check_game(own_game(name), 2 if name == "Endless" else 60, 0)


@pytest.mark.parametrize("game", [own_game("HighCard"), "lanes", "kuhn3"])
def test_check_passes_a_sound_game(game):
    assert {"seeding", "leaks"} <= set(check_game(game, 20, 0)["passed"])


def test_check_says_what_it_could_not_test():
    assert check_game(own_game("Sealed"), 20, 0)["notes"][-1].startswith("Leaks were not tested")


def test_the_guide_shows_the_example_as_it_is():
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/own-game.md").read_text(), re.DOTALL)
    assert {(ROOT / "examples" / name).read_text() for name in ("kalah.py",)} <= set(blocks)


def test_a_recipe_takes_its_file_to_a_process_that_cannot_read_it(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "my games")
    sent = pickle.dumps(load_recipe(str(folder / "nim.toml")))
    shutil.rmtree(folder)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).make_game().spec.shape)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], input=sent, cwd=tmp_path)
        == b"(21,)\n"
    )


def test_an_agent_learns_nim_and_plays_it_in_the_users_own_loop(tmp_path):
    recipe = load_recipe(str(ROOT / "examples/nim.toml"), ["learner.fit.rate=0.005"])
    learner = (algorithm := recipe.make_algorithm()).learner(0, "cpu")
    run_ticks(algorithm, learner, range(25), 1500)
    Bundle(recipe, learner.export()).write(tmp_path)
    agent = sparring.load(tmp_path, seed=0)
    for stones in (2, 3, 5, 6, 7, 9):
        assert agent.policy(json.dumps(np.eye(21)[stones].tolist()))[str(stones % 4 - 1)] > 0.6
    for legal in ([1], range(1, 2), np.array([0, 1, 0], np.int8), [False, True, False]):
        assert agent.begin(seat=1).act(np.eye(21)[5], legal) == 1
    for wrong, cause in [(([1, 2],), "not an observation"), ((np.eye(21)[5], [3]), "from 0 to 2")]:
        with pytest.raises(InputError, match=cause):
            agent.begin().act(*wrong)
