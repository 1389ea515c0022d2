import os
import shutil
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import make_game, run_command

from sparring.core.errors import InputError, SparringError
from sparring.core.matches import contest, duel
from sparring.games.opponents import find_opponent
from sparring.gtp.engine import TIMEOUT
from sparring.gtp.server import Server
from sparring.runs import scoring

FAULTY = f"gtp:{sys.executable} {Path(__file__).parents[1] / 'gtp_engines.py'}"
RHINO = shutil.which("gtp-rhino", path=f"{os.environ['PATH']}:/usr/games")


def replies(game, *lines, player="expert"):
    board = make_game(game)
    server = Server(board, "x", lambda: board.baseline(player), np.random.default_rng(0))
    return [server.answer(line).strip() for line in lines]


def test_ids_comments_blank_lines_and_errors_follow_the_protocol():
    lines = {
        "7 protocol_version # a comment\r\n": "=7 2",
        "   ": "",
        "known_command\tgenmove": "= true",
        "known_command loadsgf": "= false",
        "3 fly": "?3 unknown command",
        "boardsize 19": "? unacceptable size",
        "boardsize big": "? syntax error",
        "play black": "? syntax error",
        "play green d3": "? syntax error",
        "play b j9": "? syntax error",
        "play b a1": "? illegal move",
        "play w d3": "? illegal move",
        "play b pass": "? illegal move",
        "undo": "? cannot undo",
        "final_score": "? cannot score",
        "play B d3": "=",
    }
    assert replies("othello", *lines) == list(lines.values())


def test_the_shortest_game_of_othello_is_scored_and_can_be_undone():
    moves = ["e6", "f4", "e3", "f6", "g5", "d6", "e7", "f5", "c5"]
    played = [f"play {'bw'[number % 2]} {move}" for number, move in enumerate(moves)]
    answers = replies("othello", *played, "final_score", "genmove w", "undo", "undo", "final_score")
    assert answers == ["="] * 9 + ["= B+13", "= pass", "=", "=", "? cannot score"]


def test_rows_count_from_the_bottom_and_columns_skip_i():
    assert replies("connect4", "play b D2", "play b D1", "play w D2")[0::2] == [
        "? illegal move",
        "=",
    ]
    *_, board = replies("gomoku", "play b J1", "showboard")
    assert " 1 . . . . . . . . X" in board and "G H J" in board
    three = [
        f"play {colour} {vertex}"
        for colour, vertex in zip("bwbwb", ["A1", "A2", "B1", "B2", "C1"], strict=True)
    ]
    assert replies("connect4", *three, "genmove w")[-1] == "= D1"


def test_our_engine_through_a_pipe_plays_as_the_agent_itself_does():
    game = make_game("othello")
    engine = find_opponent(game, f"gtp:{sys.executable} -m sparring gtp othello:alpha-beta-2")
    other = game.baseline("alpha-beta-1")
    piped, direct = (
        contest(game, each, other, (0, 1), 4, 3) for each in (engine, game.baseline("alpha-beta-2"))
    )
    assert (piped["moves"] == 64).any(), "no game had a pass"
    np.testing.assert_array_equal(piped["moves"], direct["moves"])


def test_nothing_but_replies_is_printed():
    assert run_command("gtp", "tictactoe:perfect", typed="name\nquit\nname\n") == (
        "= Sparring tictactoe:perfect\n\n= \n\n"
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("hang", "did not answer"),
        ("die", "ended while"),
        ("illegal", 'illegal move "A1"'),
        ("nonsense", 'illegal move "Z99"'),
        ("pass", 'illegal move "pass"'),
        ("resign", "resigned"),
        ("refuse", 'with "\\? no"'),
        ("babble", 'with "= xxx'),
    ],
)
def test_an_engine_that_fails_is_reported_ended_and_never_scored(fault, message, monkeypatch):
    monkeypatch.setenv(TIMEOUT, "1s" if fault == "hang" else "60s")
    game = make_game("othello")
    with pytest.raises(SparringError, match=message):
        duel(game, game.baseline("random"), find_opponent(game, f"{FAULTY} {fault}"), 1, 0)
    assert not [
        each for each in psutil.Process().children() if "gtp_engines" in str(each.cmdline())
    ]


def test_no_shell_reads_the_command_and_a_missing_program_is_refused(tmp_path):
    for name in ("gtp:", "gtp:no-such-engine", 'gtp:"open', f"gtp:>{tmp_path}/made"):
        with pytest.raises(InputError, match="gtp:"):
            scoring.compare("othello:random", name, games=2)
    assert not (tmp_path / "made").exists()
    with pytest.raises(InputError, match="board games"):
        scoring.compare("kuhn:uniform", f"{FAULTY} die", games=2)


@pytest.mark.skipif(not RHINO, reason="gtp-rhino, of Debian's grhino, is not installed")
def test_grhino_agrees_with_our_rules_over_whole_games_and_beats_random_play():
    result = scoring.compare(f"gtp:{RHINO} -b 0 -l 2", "othello:random", games=20)
    assert result["wins"] >= 19 and result["elo"]["low"] > 150
