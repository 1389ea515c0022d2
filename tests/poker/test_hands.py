import json
import tomllib
from functools import partial

import numpy as np
import pytest
from helpers import make_game
from pokerkit import HandHistory

from sparring.cli.main import APP, main
from sparring.core.errors import InputError
from sparring.games.poker.histories.replay import advise, replay_file
from sparring.games.poker.histories.saving import save_match
from sparring.runs import scoring

HEAD = {
    "variant": "NT",
    "antes": [0, 0],
    "blinds_or_straddles": [1, 2],
    "min_bet": 2,
    "starting_stacks": [400, 400],
}
DEALT = ["d dh p1 AsKd", "d dh p2 7c7h"]
TO_THE_RIVER = [*DEALT, "p2 cbr 6", "p1 cc", "d db Qh8c2d", "p1 cc", "p2 cbr 8", "p1 cc"]
TO_THE_RIVER += ["d db 3s", "p1 cc", "p2 cc", "d db 9d", "p1 cc", "p2 cc"]
LOG = "STATE:7:r300c/cr700c/cc/cc:AsKd|7c7h/Qh8c2d/3s/9d:-700|700:north|south\n"


def phh(actions, **changes):
    """An action on each line, from line 7 on."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in (HEAD | changes).items()]
    return "\n".join([*lines, "actions = [", *(f"  '{each}'," for each in actions), "]\n"])


@pytest.fixture
def replay(tmp_path):
    def read(text, encoding="utf-8", blinds=None, stack=None):
        (tmp_path / "hands").write_bytes(text.encode(encoding))
        return [hand for hand, _ in replay_file(str(tmp_path / "hands"), blinds, stack).hands]

    return read


def by_pokerkit(history):
    return list(list(history)[-1].payoffs)


def test_reference_hands_as_phh_have_their_payoffs(reference, replay):
    hands, tables = reference("hands.jsonl"), []
    for hand in hands:
        actions = [f"d dh p{2 - seat} {''.join(hand['hole'][seat])}" for seat in (1, 0)]
        boards = ["".join(hand["board"][a:b]) for a, b in ((0, 3), (3, 4), (4, 5))]
        street = "preflop"
        for each in hand["decisions"]:
            if street != (street := each["street"]):
                actions.append(f"d db {boards.pop(0)}")
            word = {"fold": "f", "call": "cc"}.get(each["action"], f"cbr {each['raise_to']}")
            actions.append(f"p{2 - each['seat']} {word}")
        actions += [f"d db {board}" for board in boards if board]
        stakes = {"blinds_or_straddles": [50, 100], "min_bet": 100}
        stakes["starting_stacks"] = hand["stacks"][::-1]
        tables.append(f"[{hand['id']}]\n{phh(actions, **stakes)}")
    found = replay("\n".join(tables))
    assert [each["payoffs"] for each in found] == [hand["payoffs"][::-1] for hand in hands]


def test_real_hands_as_an_acpc_log_have_their_payoffs(reference, replay):
    hands, lines = reference("real_hands.jsonl"), ["# a comment"]
    for hand in hands:
        board = ["".join(hand["board"][a:b]) for a, b in ((0, 3), (3, 4), (4, 5))]
        cards = "/".join(["|".join(map("".join, hand["hole"][::-1])), *filter(None, board)])
        lines.append(f"STATE:{hand['id']}:{hand['acpc_betting']}:{cards}")
    found = replay("\n".join([*lines, "SCORE:0|0:a|b"]))
    assert [each["payoffs"] for each in found] == [hand["payoffs"][::-1] for hand in hands]


@pytest.mark.parametrize("game", ["holdem", "limit-holdem"])
def test_saved_match_is_the_scored_one_and_pokerkit_agrees(game, tmp_path, replay):
    file, sides = tmp_path / "match.phhs", (f"{game}:uniform", f"{game}:always-raise")
    result = scoring.compare(
        *sides, games=80, estimator="duplicate", save=partial(save_match, file=str(file))
    )
    ours = replay(file.read_text())
    theirs = [by_pokerkit(each) for each in HandHistory.loads_all(file.read_text())]
    assert [each["payoffs"] for each in ours] == theirs
    assert not any("logged_payoffs" in each for each in ours)
    won = [each["payoffs"][each["players"].index(sides[0])] for each in ours]
    assert np.mean(won) * make_game(game).per_reward == pytest.approx(result["mean"])
    assert len(won) == 80


@pytest.mark.parametrize(
    ("actions", "changes"),
    [
        ([*TO_THE_RIVER, "p1 sm AsKd", "p2 sm"], {}),
        (["d dh p1 ????", *TO_THE_RIVER[1:], "p1 sm QsQd # a set", "p2 sm 7c7h"], {}),
        ([*TO_THE_RIVER, "p1 sm AsKd", "p2 sm 7c7h"], {"antes": [1, 1]}),
        (["d dh p1 ????", *TO_THE_RIVER[1:], "p1 sm ????", "p2 sm 7c7h"], {}),
        (["d dh p1 As", "d dh p2 7c", "d dh p1 Kd", "d dh p2 7h", "p2 f"], {}),
        ([*DEALT, "p1 cbr 6", "p2 f"], {"blinds_or_straddles": [2, 2]}),
        ([*DEALT, "# thinks", "p2 cbr 6", "p1 f"], {"antes": [0, 2]}),
        ([*DEALT, "p2 cbr 7", "p1 cbr 12", "p2 f"], {"min_bet": 5}),
        ([*DEALT, "p2 cbr 0.35", "p1 f"], {"blinds_or_straddles": [0.05, 0.1], "min_bet": 0.1}),
    ],
)
def test_mucks_hidden_cards_antes_and_cents_pay_as_in_pokerkit(actions, changes, replay):
    text = phh(actions, **changes)
    expected = [float(each) for each in by_pokerkit(HandHistory.loads(text))]
    assert replay(text)[0]["payoffs"] == pytest.approx(expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [phh(TO_THE_RIVER, players=["Zoë", "b"]), LOG])
def test_files_from_windows_read_the_same(text, encoding, replay):
    assert replay(text.replace("\n", "\r\n") + "\r\n", encoding) == replay(text)


def test_acpc_limit_logs_and_other_stakes(replay):
    (hand,) = replay("STATE:0:rrrc/rc/crrc/cc:AsKd|7c7h/Qh8c2d/3s/9d:-90|90:a|b")
    assert (hand["payoffs"], "logged_payoffs" in hand) == ([-90, 90], False)
    assert replay("STATE:0:f:AsKd|7c7h:5|-5:a|b")[0]["payoffs"] == [5, -5]
    folded = "STATE:0:f:AsKd|7c7h:1|-1:a|b"
    assert replay(folded)[0]["logged_payoffs"] == [1, -1]
    assert replay(folded, blinds=(1, 2))[0]["payoffs"] == [1, -1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (phh([*DEALT, "p2 cbr 3"]), "line 9: 'p2 cbr 3' is illegal: .* between 4 and 400"),
        (phh([*DEALT, "p1 cc"]), "line 9: .* the turn of p2"),
        (phh([*DEALT, "p2 cc", "p1 f"]), "line 10: .* may not fold"),
        (phh([*DEALT, "p2 cc", "p1 cc", "p1 cc"]), "line 11: .* flop must be dealt"),
        (phh([*DEALT, "p2 cc", "p1 cc", "d db As2c3c"]), "line 11: As is dealt twice"),
        (phh([*DEALT, "p2 cc", "d db 4s2c3c"]), "line 10: .* not due"),
        (phh([*DEALT, "p2 f", "p1 cc"]), "line 10: .* betting is over"),
        (phh([*DEALT, "p2 cc"]), "line 9: the hand stops"),
        (phh([*TO_THE_RIVER, "p1 sm 4c4h"]), "line 21: .* were not dealt"),
        (phh(["d dh p1 ????", *TO_THE_RIVER[1:]]), "line 20: the showdown needs"),
        (phh([*DEALT, "p2 cbr 1e30"]), "line 9: .* the limit"),
        (f"[1]\n{phh([*DEALT, 'p2 f'])}\n[2]\n{phh([*DEALT, 'p1 f'])}", "line 22: 'p1 f'"),
        (phh(DEALT, variant="PO"), "'PO' is pot-limit Omaha"),
        (phh(DEALT, starting_stacks=[9, 9, 9]), "3 players"),
        (phh(DEALT, min_bet="two"), "min_bet must be an amount"),
        (phh(DEALT, min_bet="2"), 'an amount, not "2"'),
        (phh(DEALT).replace("= 2", "=\N{NO-BREAK SPACE}2"), "no-break space"),
        (LOG.replace("north|", ""), "the names must be two"),
        (LOG + LOG.replace("r700", "r350"), "line 2: 'r350' is illegal: .* 400 and 20,000"),
        (LOG.replace("|7c7h", "|7c7h|2s2h"), "line 1: .* 3 players"),
        ("STATE:0:rc/rc:Ks|Qh/Js:6|-6:a|b", "Kuhn or Leduc"),
        ("STATE:0:rrrrc:AsKd|7c7h", "no raise is left"),
        (LOG + LOG[:20], "line 2: a hand is written"),
        ("PokerStars Hand #1: Hold'em", "neither an ACPC log nor PHH"),
        ("# nothing", "holds no hand"),
    ],
)
def test_what_is_wrong_is_named_with_its_line(text, complaint, replay):
    with pytest.raises(InputError, match=complaint):
        replay(text)


def test_agent_is_asked_in_its_own_chips_and_only_at_its_own_depth(tmp_path):
    hidden = ["d dh p1 ????", *TO_THE_RIVER[1:7], "p1 f"]
    text = f"[a]\n{phh(hidden)}\n[b]\n{phh(hidden, starting_stacks=[100, 400])}"
    assert len(tomllib.loads(text)) == 2
    (tmp_path / "two.phhs").write_text(text)
    hands, game = replay_file(str(tmp_path / "two.phhs"), None, None).hands, make_game("holdem")
    advise(hands, game, game.baseline("always-raise"))
    (deep, _), (short, _) = hands
    asked = [(each["position"], each["played"]) for each in deep["decisions"]]
    assert asked == [(":7c7h", "r300"), ("r300c/c:7c7h/Qh8c2d", "r700")]
    assert deep["decisions"][1]["policy"]["r600"] == 1
    assert "50 big blinds" in short["not_advised"]


def test_command_gives_payoffs_in_the_files_order(tmp_path, capfd):
    (tmp_path / "match.log").write_text(LOG + "STATE:8:f:2s3d|9c4h:50|-50:south|north\n")
    assert main(["replay", str(tmp_path / "match.log"), "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert [hand["payoffs"] for hand in result["hands"]] == [[-700, 700], [50, -50]]
    assert result["totals"] == {"north": -750, "south": 750}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (phh(["d dh p3 2c2d", "p3 f"], starting_stacks=[9, 9, 9]), "3 players"),
        (phh(DEALT, variant="PO"), "pot-limit Omaha"),
        (phh([*DEALT, "p2 cc", "p1 f"]), "may not fold"),
        (phh(["d dh p1 ????", *TO_THE_RIVER[1:]]), "the file hides"),
        (phh(DEALT, blinds_or_straddles=[0, 0], antes=[1, 1]), "a small and a big blind"),
    ],
)
def test_hand_that_the_engine_cannot_play_is_left_out_and_named(other, reason, tmp_path, capfd):
    file, first = tmp_path / "mixed.phhs", f"[a]\n{phh([*DEALT, 'p2 f'], rake=0)}"
    file.write_text(f"{first}[b]\n{other}[c]\n{phh(TO_THE_RIVER)}")
    assert main(["replay", str(file), "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    kept = [(hand["hand"], hand["index"], hand["payoffs"]) for hand in result["hands"]]
    assert kept == [("a", 0, [1, -1]), ("c", 2, [-14, 14])]
    assert (result["totals"], result["ignored"]) == ({"p1": -13, "p2": 13}, ["rake"])
    (left,) = result["left_out"]
    assert (left["hand"], left["line"]) == ("b", first.count("\n") + 1)
    assert reason in left["reason"]
    report = APP.commands["replay"].callback(str(file), agent=None, blinds=None, stack=None)
    printed = report.text + report.advice
    assert all(each in printed for each in ("hand b  left out", reason, "1 of the 3", "rake"))


def test_joined_acpc_logs_are_each_read_by_their_own_game(tmp_path):
    (tmp_path / "all.log").write_text(
        "# m kuhn.limit.2p.game 1 0\nSTATE:0:rc:Ks|Qh:2|-2:a|b\n"
        "# m holdem.limit.2p.game 1 0\nSTATE:0:rrf:AsKd|7c7h:20|-20:a|b\n"
        f"# m holdem.nolimit.2p.game 3 0\n{LOG}{LOG.replace('|7c7h', '|7c7h|2s2h')}"
        "STATE:9:f:AsKd2c3c|7c7h4d5d:50|-50:a|b\n"
    )
    hands, left_out = replay_file(str(tmp_path / "all.log"), None, None)
    assert [hand["payoffs"] for hand, _ in hands] == [[20, -20], [-700, 700]]
    assert [hand["line"] for hand in left_out] == [2, 7, 8]
