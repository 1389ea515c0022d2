"""Search in copies of a game that is written in Python."""

import numpy as np
import pytest
from helpers import algorithm_of, example, make_game, trained, turn_game

from sparring.cli.check import check_game
from sparring.core.errors import InputError, SparringError
from sparring.core.matches import duel, returns
from sparring.core.policy import View
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.symmetries import board_cells
from sparring.games.opponents import find_opponent
from sparring.search.copies import CopiesModel, LeafEvaluator
from sparring.search.mcts import SearchSettings, search

SMALL = "learner.net.width=16", "learner.fit.batch=64", "learner.test_search.simulations=16"
AHEAD = ["RolledAhead", "ShuffledFromASeed", "RolledAfterAMove"]
GAMBLES = ["Gamble", "NestedRng", "PythonRng", "LegacyRng", "OwnCopy", "Redealt"]


def searched(source, value, settings, seeds=(0,)):
    """From each seed's start, with `value(game)` for each side in place of a net."""
    game = make_game(source)
    view = View.acting(game.init(np.array(seeds)))

    def evaluate(values, teams, legal):
        return np.where(legal, 0, -np.inf).astype(np.float32), np.float32(values)

    leaves = LeafEvaluator(lambda copy, seat: value(copy), evaluate)
    model = CopiesModel(game, leaves, view.tables, settings, 1.0, Chance(0))
    roots = evaluate([value(table.game) for table in view.tables], view.teams, view.legal)
    return search(model, *roots, settings, movers=view.teams)


@pytest.mark.parametrize("name", GAMBLES)
@pytest.mark.parametrize("simulations", [2, 9, 60])
def test_a_die_is_worth_its_mean_whatever_it_will_really_show(name, simulations):
    # What is left is taken to be worth 3.5 a turn, which is right for a player who always rolls.
    settings = SearchSettings(simulations, value_scale=100, exploration=0.01)
    found = searched(turn_game(name), lambda game: [3.5 * game.left], settings, range(12))
    assert (found.moves == 1).all()
    assert np.ptp(found.values) == 0
    assert found.values[0, 0] == pytest.approx(7, abs=1e-5 if simulations == 2 else 0.3)


def test_each_of_three_players_maximises_its_own_result():
    # To reach 4: after a 2 the next player wins. After a 1 it cannot, and the third one does.
    settings = SearchSettings(300, "puct", exploration=0.5)
    found = searched(turn_game("Race(goal=4)"), lambda game: [0, 0, 0], settings)
    assert found.values[0, 0] == pytest.approx(-0.5, abs=0.1)
    assert found.values.sum() == pytest.approx(0, abs=1e-5)
    found = searched(turn_game("Race(goal=2)"), lambda game: [0, 0, 0], settings)
    assert found.moves[0] == 1 and found.values[0] == pytest.approx([1, -0.5, -0.5], abs=0.05)


def test_an_extra_turn_counts_for_the_player_who_has_it():
    def stores(game):
        return np.array([1, -1]) * (game.pits[6] - game.pits[13]) / 10

    # Pit c ends in the store, and only then can the first player store two seeds in a row.
    found = searched(example("kalah.py:Kalah"), stores, SearchSettings(60, "puct", 0.1))
    assert found.moves[0] == 2


@pytest.mark.parametrize("name", GAMBLES)
def test_neither_mcts_nor_a_bot_foresees_the_dice(name):
    # Foresight would earn 4 a turn, by taking the 3 before each low roll.
    game = make_game(turn_game(name))
    for player in ("mcts(simulations=12)", turn_game("Seer")):
        assert returns(game, find_opponent(game, player), 400, 0).mean() < 7.4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "draws luck that no player sees") for name in AHEAD),
        ("RngInAFunction", "changes the game"),
    ],
)
def test_a_game_whose_copies_would_know_its_luck_is_not_searched(name, cause):
    with pytest.raises(InputError, match=cause):
        algorithm_of(turn_game(name), "muzero", model="rules")
    with pytest.raises(InputError, match="mcts cannot play"):
        find_opponent(make_game(turn_game(name)), "mcts")
    assert cause in " ".join(check_game(turn_game(name), 3, 0)["notes"])


def test_a_random_start_that_all_can_see_is_no_hidden_luck():
    assert make_game(turn_game("RandomStart")).copies == ("", False, False, False, False)


def test_a_copy_keeps_shared_parts_shared_and_leaves_the_game_alone():
    game = make_game(turn_game("Race")).example()
    game.rows = [[1], [2]]
    game.first, game.itself = game.rows[0], game
    twin = Chance(0).detach(game)
    twin.first.append(3)
    assert (twin.rows, game.rows, twin.itself is twin) == ([[1, 3], [2]], [[1], [2]], True)


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (turn_game("Race(players=4, goal=9, partners=True)"), []),
        (turn_game("Race(players=5, goal=12)"), ["game.max_steps=7"]),
        (turn_game("Race"), ["game.teams=one"]),
        (turn_game("Race"), ["game.result=return"]),
        (turn_game("Gamble"), ["game.max_steps=1"]),
        (turn_game("Corner"), ["learner.reanalyse.ratio=1", "learner.reanalyse.policies=false"]),
        (turn_game("FlatCorner"), ["learner.replay.priority=1"]),
        ("openspiel:pig(winscore=8, players=3)", []),
        ("pettingzoo:classic/tictactoe-v3", ["game.hidden_information=false"]),
    ],
)
def test_alphazero_trains_at_any_table(source, settings):
    algorithm, policy = trained(source, 2, 40, *SMALL, *settings)
    assert algorithm.settings.model == "rules"
    assert np.isfinite(duel(algorithm.game, policy, algorithm.game.baseline("random"), 2, 0)).all()


def test_alphazero_learns_values_for_the_right_side():
    # The first player wins a race to 8 by adding 2, and leaving a multiple of 3.
    algorithm, policy = trained(turn_game("Race(players=2, goal=8)"), 12, 400, *SMALL)
    state = algorithm.game.init(np.array([0]))
    for winning in (1, 0):
        view = View.acting(state)
        values = policy.planner.plan(algorithm.positions.frames(view, 0), SearchSettings(0)).values
        assert values[0, 0] > 0.3 and values[0, 1] < -0.3
        state.step(np.arange(1), np.full((1, 2, 1), winning))
    view = View.acting(algorithm.game.init(np.array([0])))
    assert policy.probabilities(View.of(view.observations, view.legal, view.teams))[0, 1] > 0.8


def test_a_turned_position_has_its_legal_moves_turned_too():
    positions = (algorithm := trained(turn_game("Corner"), 0, 0)[0]).positions
    state = algorithm.game.init(np.array([0]))
    state.step(np.arange(1), np.full((1, 2, 1), 1))
    turned = positions.transform(
        positions.frames(View.acting(state), 0).positions[:, 0].repeat(4, axis=0), np.arange(4)
    )
    empty = positions.features(turned)[..., 0].reshape(4, 16) == 0
    assert (empty == positions.legal(turned)).all()
    assert (~empty).argmax(axis=1).tolist() == [1, 8, 14, 7]


def test_check_tries_symmetries_against_the_rules():
    assert "symmetries" in check_game(turn_game("Corner"), 3, 0)["passed"]
    with pytest.raises(SparringError, match="symmetry 1 does not keep the rules"):
        check_game(turn_game("OneCorner"), 3, 0)


def test_a_stated_board_shape_makes_planes_of_a_flat_observation():
    cells = board_cells(make_game(turn_game("FlatCorner")).example())
    assert cells.shape == (4, 4, 2) and cells[1, 2].tolist() == [6, 22]


@pytest.mark.parametrize(
    "source", ["tictactoe", example("kalah.py:Kalah"), "openspiel:kuhn_poker(players=3)"]
)
def test_plain_mcts_beats_random_play(source):
    game = make_game(source)
    count = 150 if "kuhn" in source else 6
    results = duel(game, find_opponent(game, "mcts(50)"), game.baseline("random"), count, 0)
    assert results.mean() > 0.2
