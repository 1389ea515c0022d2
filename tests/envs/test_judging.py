"""Who plays against whom in an outside game, for how long, and for what."""

import numpy as np
import pyspiel
import pytest
from helpers import algorithm_of, outside_game, own_game, run_ticks
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.bundles.bundle import Bundle
from sparring.cli.check import check_game
from sparring.core.errors import InputError, SparringError
from sparring.core.learner import Weights
from sparring.core.matches import contest, duel, returns
from sparring.core.policy import RandomPolicy
from sparring.games.check import Checker
from sparring.games.rivalry import why_not_allies
from sparring.recipes.files import load_recipe
from sparring.registry.evidence import match_text
from sparring.runs.request import Request
from sparring.runs.scoring import compare


class Always(RandomPolicy):
    def __init__(self, game, action, greedy=False):
        super().__init__(game.spec)
        self._action, self.greedy = action, greedy

    def act(self, view, memory, noise):
        decision = super().act(view, memory, noise)
        decision.actions[:] = self._action
        return decision


def game_of(name, **more):
    name = outside_game(name) if name[0].isupper() else name
    return algorithm_of({"name": name, **more}, "ppo").game


def recipe_file(folder, name, rest=""):
    game = f'[game]\nname = "{outside_game(name)}"\n{rest}'
    text = f'[learner]\nname = "ppo"\n[judges.champion]\n{game}'
    (path := folder / "mine.toml").write_text(text)
    return str(path)


@pytest.mark.parametrize(
    ("name", "pay", "teams"),
    [
        ("Table", "zero-sum", (0, 1, 2, 3)),
        ("Table", "one prize", (0, 1, 2, 3)),
        ("Table", "prize and common cost", (0, 1, 2, 3)),
        ("Table", "rare win", (0, 1, 2, 3)),
        ("Table", "partners", (0, 1, 0, 1)),
        ("Trio", "zero-sum", (0, 1, 2)),
        ("Trio", "one prize", (0, 1, 2)),
    ],
)
def test_rivals_with_one_name_are_told_by_their_rewards(name, pay, teams):
    game = game_of(name, options={"pay": pay})
    assert game.spec.teams == teams
    assert Checker(game, 0).run(100) == []
    assert duel(game, Always(game, 2), Always(game, 0), 40, 0).mean() > 0


def test_rivals_with_the_names_of_two_teams_are_refused(tmp_path):
    recipe = recipe_file(tmp_path, "Colours", 'options = {pay = "partners"}')
    with pytest.raises(SparringError, match="red_0, red_1 are one team by their names"):
        check_game(recipe, 100, 0)
    with pytest.raises(SparringError, match="red_0, red_1 are one team by their names"):
        Request(recipe)


@pytest.mark.parametrize("pay", ["shared", "own"])
def test_allies_pass_and_are_judged_on_their_return(pay):
    game = game_of("Table", options={"pay": pay})
    assert Checker(game, 0).run(100) == []
    assert duel(game, Always(game, 2), Always(game, 0), 3, 0).tolist() == [2] * 3


def test_allies_with_rewards_of_their_own_are_seldom_doubted():
    rng, doubts = np.random.default_rng(0), 0
    for _ in range(2000):
        shape = rng.choice([4, 8, 30, 100]), rng.integers(2, 12)
        returns = rng.poisson(rng.choice([0.05, 1, 5]), shape) - 0.01
        doubts += bool(why_not_allies(returns, rng.normal(size=shape), guessed=True, alone=True))
    assert doubts <= 20


def test_listed_teams_make_partners_of_any_agents():
    game = game_of("Table", options={"pay": "partners"}, teams=[0, 1, 0, 1])
    assert Checker(game, 0).run(20) == []
    assert duel(game, Always(game, 2), Always(game, 0), 3, 0).tolist() == [1] * 3
    with pytest.raises(InputError, match="for each of the 4 agents"):
        game_of("Table", teams=[0, 1])


def test_a_stated_team_is_refused_only_if_it_can_gain_nothing():
    assert Checker(game_of("Table", options={"pay": "one prize"}, teams="one"), 0).run(20) == []
    (fault,) = Checker(game_of("Table", options={"pay": "zero-sum"}, teams="one"), 0).run(20)
    assert "add up to 0" in fault.problem


@pytest.mark.parametrize(
    ("payoffs", "rivals"),
    [
        ([[0, -1], [1, 0]], True),
        ([[0.5, 0], [1, 0.5]], True),
        ([[-0.05, -1], [1, 0]], True),
        ([[3, 0], [5, 1]], False),
        ([[2, 0], [1, 1]], False),
        ([[1, 0], [0, 1]], False),
        ([[0, 0], [1, 1]], False),
        # These two could be either, and the return is a true measure for both.
        ([[0, 0], [1, 0]], False),
        ([[0, 0], [0, 0]], False),
    ],
)
def test_two_players_are_rivals_only_if_their_rewards_say_so(payoffs, rivals):
    game = game_of("Matrix", options={"payoffs": payoffs})
    assert (game.has_winners, game.spec.has_rivals) == (rivals, rivals)
    assert game_of("Matrix", options={"payoffs": payoffs}, teams=[0, 1]).has_winners


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(-9, 9), min_size=4, max_size=4))
def test_without_rivals_each_is_scored_by_its_return_against_both(numbers):
    payoffs = np.reshape(numbers, (2, 2))
    game = game_of("Matrix", options={"payoffs": payoffs.tolist()}, result="return")
    first, second = Always(game, 0, greedy=True), Always(game, 1, greedy=True)
    assert set(returns(game, first, 3, 0)) == {payoffs[0, 0]}
    assert set(duel(game, first, second, 3, 0)) == {payoffs[0].mean() - payoffs[1].mean()}


def test_spite_is_worse_though_it_leads():
    game = game_of("Matrix", options={"payoffs": [[10, 0], [1, 1]]})
    assert (duel(game, Always(game, 1), Always(game, 0), 3, 0) < 0).all()


@pytest.mark.parametrize("id", ["lewis_signaling", "matrix_sh", "sheriff"])
def test_random_play_returns_what_openspiel_expects(id):
    game, peer = game_of("openspiel", id=id), pyspiel.load_game_as_turn_based(id)
    exact = pyspiel.expected_returns(
        peer.new_initial_state(), pyspiel.UniformRandomPolicy(peer), -1, True
    )
    earned = returns(game, game.baseline("random"), 1000, 0)
    assert earned.mean() == pytest.approx(np.mean(exact), abs=4 * earned.std() / 1000**0.5)


def test_players_who_learn_to_signal_are_better_than_random():
    game = {"name": "openspiel", "id": "lewis_signaling"}
    algorithm = algorithm_of(game, "ppo", fit={"rate": 0.005})
    run_ticks(algorithm, learner := algorithm.learner(0, "cpu"), range(15), 500)
    game, policy = algorithm.game, algorithm.policy(learner.export(), "cpu")
    assert returns(game, policy, 300, 0).mean() > 0.55
    assert duel(game, policy, game.baseline("random"), 300, 0).mean() > 0.1


@pytest.mark.parametrize("id", ["knights_archers_zombies-v11", "cooperative_pong-v6"])
def test_pettingzoos_allies_are_no_rivals(id):
    game = game_of("pettingzoo", id=f"butterfly/{id}", max_steps=150)
    assert not game.spec.has_rivals
    assert not game.has_winners


def test_muzero_is_not_trained_to_beat_an_ally(tmp_path):
    recipe = recipe_file(tmp_path, "Matrix")
    with pytest.raises(InputError, match="MuZero plays to beat the other player"):
        load_recipe(recipe, ["learner.name=muzero"])


@pytest.mark.parametrize(
    ("id", "stake"), [("kuhn_poker", 2), ("sheriff", 12), ("cliff_walking", 199), ("hex", 1)]
)
def test_stated_bounds_are_the_stake(id, stake):
    assert game_of("openspiel", id=id).stake == stake


@pytest.mark.parametrize("id", ["negotiation", "stones_and_gems"])
def test_a_game_that_draws_its_own_luck_follows_the_seed(id):
    game = game_of("openspiel", id=id, max_steps=30)
    assert Checker(game, 0).run(3) == []
    if id == "negotiation":
        envs = game.new_state(3)
        envs.reset(np.arange(3), np.array([1, 2, 1]))
        assert [np.array_equal(envs.observations[0], each) for each in envs.observations[1:]] == [
            False,
            True,
        ]


@pytest.mark.parametrize("id", ["2048", "backgammon"])
def test_openspiel_states_its_own_limit(id):
    assert game_of("openspiel", id=id).spec.longest == pyspiel.load_game(id).max_game_length()


@pytest.mark.parametrize("name", ["Marathon", "LongTurns"])
def test_a_game_that_is_won_at_step_1500_is_won(name):
    game = game_of(name)
    played = contest(game, Always(game, 1), Always(game, 0), (0, 1), 1, 0)
    assert played["result"].tolist() == [[1, 1]]
    assert not played["cut"].any()


def test_a_game_that_cuts_itself_off_runs_until_it_does():
    game = game_of("LongWalk")
    assert returns(game, game.baseline("random"), 1, 0).tolist() == [1200]


def test_a_match_says_how_many_games_were_cut_off(tmp_path):
    recipe = load_recipe(recipe_file(tmp_path, "Marathon", "max_steps = 5\nteams = [0, 1]"))
    Bundle(recipe, recipe.make_algorithm().learner(0, "cpu").export()).write(tmp_path / "agent")
    match = compare(str(tmp_path / "agent"), str(tmp_path / "agent"), games=2)
    assert match["cut_off"] == 2
    assert "2 were cut off unfinished" in match_text(match)


def test_check_refuses_to_draw_games_at_a_limit_that_nobody_chose():
    with pytest.raises(SparringError, match="had not ended after 1,000 steps"):
        check_game(outside_game("Standoff"), 1, 0)


def test_a_game_for_one_that_never_ends_is_cut_off_and_says_so():
    assert "is cut off at 1,000 steps" in check_game(outside_game("Treadmill"), 1, 0)["notes"][-1]


def test_muzero_plays_and_reads_a_long_game():
    small = {"net": {"width": 4, "representation_blocks": 0}, "search": {"simulations": 2}}
    algorithm = algorithm_of(outside_game("LongTurns"), "muzero", **small)
    weights = Weights(0, algorithm.learner(0, "cpu").weights())
    (games,) = algorithm.records.read_games(algorithm.actor().collect(weights, 1, 0).records)
    assert (games.lengths.tolist(), games.terminated.tolist()) == ([1500], [True])


@pytest.mark.parametrize("name", ["Leaks", "Unseeded", "Stuck"])
def test_a_run_refuses_a_game_that_check_rejects(name, tmp_path, home):
    with pytest.raises(SparringError, match="has faults"):
        Request(recipe_file(tmp_path, "Matrix"), settings=[f"game.name={own_game(name)}"])
