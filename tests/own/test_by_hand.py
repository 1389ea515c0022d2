"""`play` and `balance` in a game of the user's own."""

import json

import pytest
from helpers import example, make_game, run_command, turn_game

from sparring.cli.balance import report_balance
from sparring.core.errors import InputError


def balance(tmp_path, *agents, games=300):
    return report_balance(agents, games, None, 0, str(tmp_path / "plot.png"), []).result


def test_play_shows_the_games_text_and_takes_its_names():
    agent = f"{turn_game('Race(goal=5)')}:{turn_game('Always')}"
    shown = run_command("play", agent, "--seat", "0", "--hints", typed="three\none\n TWO \n")
    assert "count 0\nhint: One (100%)\nOne, Two, ? hint" in shown
    assert '"three" is not a move here. Play One, Two.' in shown
    assert "bot 1: One\nbot 2: One\n\ncount 3" in shown
    assert "You win 1." in shown


def test_play_shows_nothing_that_is_hidden():
    session = make_game("openspiel:kuhn_poker(players=3)").begin(0)
    assert not session.moves_are_public and len(session.show(0, [])) == 1
    game = make_game(turn_game("Race")).example()
    game.hidden_information = True
    assert "count" not in game.show(0)
    assert make_game(turn_game("OwnNames(players=2)")).begin(0).show(0, []) == "count 0"
    with pytest.raises(InputError, match="not a game of turns"):
        make_game("pettingzoo:classic/rps-v2").begin(0)


def test_balance_of_random_tictactoe_has_the_known_figures(tmp_path):
    # The first player wins 737 of 1260 games, 363 are lost and 160 drawn, in 7.626 moves.
    found = balance(tmp_path, "tictactoe:random", games=120)
    for figure, truth in [
        (found["seats"][0], 374 / 1260),
        (found["seats"][1], -374 / 1260),
        (found["wins"][0], 737 / 1260),
        (found["draws"], 160 / 1260),
        (found["length"], 7.626),
    ]:
        assert figure["low"] < truth < figure["high"] < figure["low"] + 0.5
    assert found["unused"] == [] and (tmp_path / "plot.png").read_bytes()[:4] == b"\x89PNG"
    json.dumps(found)


def test_balance_varies_a_single_game_and_shows_what_changed(tmp_path):
    agents = (
        f"{turn_game(f'Race(goal={n})')}:{turn_game(f'Always({a})')}" for n, a in [(6, 0), (30, 1)]
    )
    found = balance(tmp_path, *agents, games=60)
    assert found["main_line"] == {"results": [-0.5, -0.5, 1], "length": 6, "moves": [0] * 6}
    assert found["distinct_games"] > 1
    # Moves that were made at random are not the agent's.
    assert (found["unused"], found["other"]["unused"]) == ([1], [0])
    assert (found["change"]["newly_unused"], found["change"]["newly_used"]) == (["One"], ["Two"])
    assert found["change"]["length"]["low"] > 9


def test_balance_of_a_game_of_chance_varies_nothing(tmp_path):
    found = balance(tmp_path, example(f"pig.py:Pig(goal=9):{turn_game('Always')}"), games=40)
    assert "main_line" not in found and found["names"] == ["roll", "hold"]
    assert found["unused"] == [1]


def test_balance_of_poker_is_in_its_unit(tmp_path):
    found = balance(tmp_path, "holdem:always-fold", games=10)
    assert sorted(seat["mean"] for seat in found["seats"]) == [-500, 500]
