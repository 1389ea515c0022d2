"""A user's own bots, and faults that are named with what repeats them."""

import re
import signal

import numpy as np
import pytest
from helpers import example, make_game, trained, turn_game
from turn_games import Breaks, Race

import sparring
from sparring.cli.check import check_game
from sparring.core.errors import InputError, SparringError
from sparring.core.learner import Opponent, Weights
from sparring.core.matches import duel
from sparring.core.policy import View
from sparring.core.trajectory_records import BOT
from sparring.games.opponents import find_opponent
from sparring.recipes.files import load_recipe
from sparring.runs import scoring

RACE, KALAH = turn_game("Race"), example("kalah.py:Kalah")
SMALL = {
    "ppo": ["learner.name=ppo", "learner.fit.batch=64"],
    "muzero": ["learner.net.width=16", "learner.fit.batch=64"],
}


def seed_and_moves(error):
    seed, moves = re.search(r"with seed (\d+), after the moves ([\d ]+)", str(error.value)).groups()
    return int(seed), list(map(int, moves.split()))


def test_a_bot_plays_the_game_that_it_is_named_beside(monkeypatch):
    monkeypatch.chdir(example(""))
    deep = "bots.py:Minimax(depth=3)"
    assert scoring.compare(deep, "kalah.py:Kalah:random", 60)["verdict"] == "better"
    assert scoring.compare("kalah.py:Kalah:bots.py:Minimax(1)", deep, 60)["verdict"] == "worse"
    judge = ["judges.bot.kind=match", f"judges.bot.opponent={deep}"]
    found = scoring.evaluate("kalah.py:Kalah:random", ["bot"], 20, settings=judge)
    assert found["scores"]["bot"]["high"] < 0


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (turn_game("Always"), turn_game("Vandal"), "plays the game of the agent"),
        (turn_game("Always"), "tictactoe:random", "needs a TurnGame"),
        (turn_game("Always(open('x'))"), f"{RACE}:random", "must be numbers, quoted text or lists"),
        (turn_game("Always(depth=1)"), f"{RACE}:random", "unexpected keyword argument 'depth'"),
        (turn_game("Net"), f"{RACE}:random", "needs a method act"),
        (turn_game("Alwys"), f"{RACE}:random", "Did you mean Always"),
        ("nowhere.py:Bot", f"{RACE}:random", "There is no file"),
        ("kuhn:mcts", "kuhn:uniform", "cannot be copied"),
        (f"{RACE}:mcts(simulations=0)", f"{RACE}:random", "at least 1"),
    ],
)
def test_a_bot_that_cannot_be_had_is_refused_with_the_cause(first, second, cause):
    with pytest.raises(InputError, match=cause):
        scoring.compare(first, second, 3)


def test_a_bot_cannot_harm_the_game():
    game = make_game(RACE)
    vandal, plain = (find_opponent(game, turn_game(name)) for name in ("Vandal", "Always"))
    assert not duel(game, vandal, plain, 5, 0).any()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Raises", r"ZeroDivisionError.*\(turn_games.py, line \d+\)"),
        ("Always(2)", r"it played 2, and the legal actions are the numbers \[0, 1\]"),
        ("Always(True)", "it played True"),
        ("Always(None)", "it played None"),
        ("Stalls", r"no move in 0.2 s.*line \d+"),
    ],
)
def test_a_faulty_bot_is_named_with_its_seed(name, cause):
    game, before = make_game(RACE), signal.getsignal(signal.SIGALRM)
    with pytest.raises(
        InputError, match=rf"The bot turn_games.py:{name[:6]}.* failed: .*{cause}"
    ) as e:
        duel(game, game.baseline("random"), find_opponent(game, turn_game(name)), 20, 0)
    assert "with seed" in str(e.value)
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[0]) == (
        before,
        0,
    )
    if name == "Raises":
        assert sum(move + 1 for move in seed_and_moves(e)[1]) == 3


def test_a_games_fault_repeats_from_its_seed_and_moves():
    with pytest.raises(InputError, match=r"The game turn_games.py:Breaks failed: .*five") as error:
        load_recipe(turn_game("Breaks"))
    (seed, moves), game = seed_and_moves(error), Breaks()
    game.reset(np.random.default_rng(seed))
    with pytest.raises(AssertionError, match="five"):
        list(map(game.play, moves))


def test_a_game_that_hangs_is_named_at_once():
    with pytest.raises(
        SparringError, match=r"(?s)no move in 0.2 s.*with seed \d+, after the moves"
    ):
        check_game(turn_game("Hangs"), 100, 0)


@pytest.mark.parametrize("learner", SMALL)
def test_a_teacher_is_imitated(learner):
    # It is a poor one, whom self-play would not copy.
    source, teacher = turn_game("Race(players=2, goal=2)"), turn_game("Always(0)")
    algorithm, policy = trained(source, 3, 200, *SMALL[learner], teacher=teacher)
    view = View.acting(algorithm.game.init(np.array([0])))
    assert policy.probabilities(View.of(view.observations, view.legal, view.teams))[0, 0] > 0.9


@pytest.mark.parametrize("learner", SMALL)
def test_a_bot_in_the_league_makes_the_other_sides_moves(learner):
    algorithm = load_recipe(turn_game("Race(goal=12)"), SMALL[learner]).make_algorithm()
    league = (Opponent(BOT, {}, 1.0, turn_game("Always(1)")),)
    weights = Weights(0, algorithm.learner(0, "cpu").weights(), league)
    games = algorithm.actor().collect(weights, 200, 0).records.to_pylist()
    by_seat = [np.split(each["actions"], np.cumsum(each["lengths"])[:-1]) for each in games]
    others = np.array([[(moves == 0).any() for moves in seats] for seats in by_seat])
    assert {each["opponent"] for each in games} == {BOT}
    assert others.sum(axis=1).max() == 1 and others.any(axis=0).all()


def test_a_seat_takes_the_game_itself_and_leaves_it_as_it_was():
    game, seat = Race(goal=2), sparring.load(turn_game("Race(goal=2):mcts")).begin(seat=0)
    game.reset(np.random.default_rng(0))
    assert (seat.act(game), game.count) == (1, 0)
    with pytest.raises(InputError, match="needs the game itself"):
        seat.act(game.observe(0), game.legal())
    game.play(0)
    with pytest.raises(InputError, match="turn of player 1, and this is seat 0"):
        seat.act(game)
