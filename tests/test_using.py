"""play, ask and export."""

import json

import numpy as np
import pytest
from helpers import make_game, run_command
from hypothesis import given
from hypothesis import strategies as st
from published import bundle

import sparring
from sparring.bundles.exports import Note, write_export
from sparring.core.errors import InputError, SparringError
from sparring.games.poker.hand import Hand
from sparring.registry import markdown

NAMES = ["first", "second"]


def holdem_hand(cards):
    game = make_game("holdem")
    deal = np.array([game.notation.card_names.index(card) for card in cards.split()], np.int8)
    return Hand(game.notation, game.street_names, deal)


def test_hand_shows_each_seat_only_its_own_cards_until_the_showdown():
    hand = holdem_hand("As Kd 7c 7d Qh 7h 2d 3s 4s")
    assert [hand.play(move) for move in ("Raise to 1,000", "call")] == [
        "raise to 1,000",
        "call 900",
    ]
    assert hand.position() == "r1000c/:7c7d/Qh7h2d"
    view = hand.show(0, NAMES)
    assert ("As Kd" in view, "7c" in view, "3s" in view) == (True, False, False)
    assert hand.play("all in") == "all-in for 20,000"
    with pytest.raises(InputError, match="cannot check"):
        hand.play("check")
    assert hand.play("a") == "call 19,000"
    assert "7c 7d" in hand.show(0, NAMES)
    assert (hand.seat, hand.result(0), hand.result(1)) == (None, -20_000, 20_000)


@given(
    st.sampled_from(["kuhn", "leduc", "holdem"]),
    st.integers(0, 1000),
    st.lists(
        st.sampled_from(["c", "f", "r", "a", "r 300", "r1", "bet 999", "c5"]) | st.text(max_size=5)
    ),
)
def test_whatever_is_typed_is_played_or_refused_and_the_position_stays_one(name, seed, typed):
    game = make_game(name)
    hand = game.begin(seed)
    for each in typed:
        if hand.seat is None:
            assert hand.result(0) == -hand.result(1)
            break
        before = hand.position()
        for action in game.ask(game.baseline("uniform"), before):
            assert hand.describe(action)
        try:
            hand.play(each)
        except InputError:
            assert hand.position() == before


def test_play_gives_another_try_and_keeps_the_score():
    arguments = "play", "holdem:always-fold", "--seat", "0", "--hints"
    shown = run_command(*arguments, typed="what\nr 5\nr 300\nfold\nq\n")
    assert "That is not a move." in shown
    assert "between 200 and 20000" in shown
    assert "hint: fold (100%)" in shown
    assert shown.endswith("2 games: you are at +50.\n")
    result = json.loads(
        run_command("play", "holdem:always-fold", "--seat", "1", "--games", "3", "--json")
    )
    assert (result["games"], result["total"]) == (3, 150)


def test_ask_gives_the_probabilities():
    result = json.loads(run_command("ask", "leduc:uniform", "rr:Kh", "--json"))
    assert result["policy"] == {"f": 0.5, "c": 0.5}


def test_export_replaces_an_export_and_nothing_else(tmp_path):
    folder = tmp_path / "my bot"
    write_export(bundle(1).files, Note("kuhn@1", 1), folder)
    first = sparring.load(folder).policy(":Q")
    write_export(bundle(2).files, Note("kuhn@2", 2), folder)
    assert (sparring.load(folder).version, sparring.load(folder).policy(":Q") == first) == (
        2,
        False,
    )
    (tmp_path / "export.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="not an earlier export"):
        write_export(bundle(1).files, Note("kuhn@1", 1), tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        write_export(bundle(1).files, Note("kuhn@1", 1), folder / "export.json")
    (folder / "export.json").write_text("{")
    with pytest.raises(SparringError, match="is damaged"):
        sparring.load(folder)


@given(st.text())
def test_users_text_stays_text_in_markdown(typed):
    from markdown_it import MarkdownIt

    typed = "".join(filter(str.isprintable, f"x [a](b) <i>*{typed}* x"))
    (_, line, _) = MarkdownIt().parse(markdown.text(typed))
    assert [(part.type, part.content) for part in line.children] == [
        ("text", " ".join(typed.split()))
    ]
