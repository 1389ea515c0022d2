"""Any number of players and teams, from a TurnGame, PettingZoo or OpenSpiel."""

import numpy as np
import pyspiel
import pytest
from helpers import example, make_game, turn_game
from hypothesis import given
from hypothesis import strategies as st
from optimal_pig import solve

from sparring.core.errors import InputError
from sparring.core.matches import duel
from sparring.core.spec import Spec
from sparring.games.check import check
from sparring.games.opponents import find_opponent
from sparring.runs import scoring

ROW = np.arange(1)


@pytest.mark.parametrize(
    ("source", "teams", "result"),
    [
        (turn_game("Race(players=1)"), (0,), "win"),
        (turn_game("Race"), (0, 1, 2), "win"),
        (turn_game("Race(players=8, goal=30)"), tuple(range(8)), "win"),
        (turn_game("Race(players=4, goal=9, partners=True)"), (0, 1, 0, 1), "win"),
        (turn_game("OftenDrawn(players=8, goal=40)"), tuple(range(8)), "win"),
        (turn_game("Points"), (0, 1, 2), "win"),
        (turn_game("OwnNames(players=2)"), (0, 1), "win"),
        (turn_game("StatedTeams"), (0, 1, 1), "win"),
        (turn_game("FirstToSayOne"), (0, 1, 2), "win"),
        ("openspiel:kuhn_poker(players=3)", (0, 1, 2), "reward"),
        ("openspiel:hearts", (0, 1, 2, 3), "return"),
        ("openspiel:euchre", (0, 1, 0, 1), "reward"),
    ],
)
def test_teams_and_rivalry_are_found_and_equal_players_draw(source, teams, result):
    game = make_game(source)
    assert (game.spec.teams, game.spec.result) == (teams, result)
    check(game, 3, 0)
    assert np.allclose(duel(game, game.baseline("random"), game.baseline("random"), 3, 0), 0)


def test_more_than_eight_players_are_refused():
    with pytest.raises(InputError, match="players = 1 to 8"):
        make_game(turn_game("Race(players=9)"))


@given(st.lists(st.integers(-2, 2), min_size=2, max_size=8), st.sampled_from(["win", "reward"]))
def test_results_add_up_to_nothing_and_keep_the_order(scores, result):
    spec = Spec((1,), teams=tuple(range(len(scores))), result=result)
    (results,) = spec.results(np.array([scores], float))
    assert results.sum() == pytest.approx(0, abs=1e-9)
    assert (np.argsort(results, kind="stable") == np.argsort(scores, kind="stable")).all()


def test_compare_gives_each_seat_in_turn_and_counts_first_places():
    ones, twos = (f"{turn_game('Race')}:{turn_game(f'Always({n})')}" for n in (0, 1))
    game = make_game(turn_game("Race"))
    game.opening = 0, 0
    first, second = (find_opponent(game, turn_game(f"Always({n})")) for n in (1, 0))
    # Twos win from seat 0 (2 1 1 2) and seat 1 (1 2 1 1 2), and lose from seat 2 (1 1 2 1 1).
    assert duel(game, first, second, 1, 0) == pytest.approx([(1 + 1 - 0.5) / 3])
    found = scoring.compare(twos, ones, games=60)
    assert found["wins"] + found["losses"] == found["games"] == 60
    assert found["mean"] == pytest.approx((found["wins"] - found["losses"] / 2) / 60)
    assert scoring.compare(twos, ones, games=5, seat=2)["games"] == 5
    with pytest.raises(InputError, match="from 0 to 2"):
        scoring.compare(twos, ones, seat=3)


def test_where_one_player_loses_all_the_others_win():
    at_random = example("liars_dice.py:LiarsDice:random")
    found = scoring.compare(at_random, at_random, games=40)
    assert (found["wins"], found["draws"], found["losses"]) == (30, 0, 10)


@pytest.mark.parametrize("seed", range(20))
def test_both_kalahs_are_openspiels_mancala(seed):
    plain, fast = (
        make_game(example(name)) for name in ("kalah.py:Kalah", "fast_kalah.py:FastKalah")
    )
    slow, quick = plain.example(), fast.init(np.array([0]))
    truth, rng = pyspiel.load_game("mancala").new_initial_state(), np.random.default_rng(seed)
    while not truth.is_terminal():
        assert slow.to_move() == truth.current_player() == quick.acting[0].argmax()
        assert slow.legal() == [(action - 1) % 7 for action in truth.legal_actions()]
        assert slow.legal() == np.flatnonzero(quick.legal[0, slow.to_move()]).tolist()
        truth.apply_action(action := rng.choice(truth.legal_actions()))
        slow.play((action - 1) % 7)
        quick.move(ROW, np.array([(action - 1) % 7]))
        if not quick.over[0] and quick.legal[0, quick.acting[0].argmax(), 6]:
            quick.move(ROW, np.array([6]))
    assert slow.to_move() is None and quick.over[0]
    assert np.sign(slow.scores()).tolist() == truth.returns() == quick.returns[0].tolist()


def test_optimal_pig_has_the_published_first_player_edge():
    # Neller and Presser, 2004.
    assert solve(100)[0][0, 0, 0] == pytest.approx(0.5306, abs=1e-4)
