import itertools
import json

import numpy as np
import pytest
from helpers import run_command
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.core.errors import InputError
from sparring.games.poker import cards
from sparring.games.poker.solver.showdowns import mean_showdowns, rank
from sparring.games.poker.spots.files import KEYS, read_spot
from sparring.games.poker.spots.ranges import HOLDING_NAMES, read_range
from sparring.games.poker.spots.spot import Spot

POLAR = {
    "board": "Kd9s7h3c2d",
    "pot": 20_000,
    "stack": 10_000,
    "bets": [],
    "oop_range": "AA, 44",
    "ip_range": "QQ",
}


def names(text):
    return {HOLDING_NAMES[at] for at in np.flatnonzero(read_range(text))}


def test_nuts_or_air_against_a_bluff_catcher_has_its_closed_form():
    solved = sparring.solve_spot(**POLAR, accuracy=0.002)
    assert solved.value == pytest.approx(10_000 * 4 / 3, abs=1)
    assert solved.strategy()["AsAh"]["r20000"] == pytest.approx(1, abs=0.01)
    assert solved.strategy()["4s4h"]["r20000"] == pytest.approx(1 / 3, abs=0.01)
    assert solved.frequencies("r20000")["c"] == pytest.approx(2 / 3, abs=0.01)


def test_a_small_pot_counts_big_blinds_and_an_odd_one_is_exact():
    for pot, stack in ((5.5, 2.75), (20_001, 10_000.5)):
        solved = sparring.solve_spot(**POLAR | {"pot": pot, "stack": stack}, accuracy=0.002)
        assert solved.value == pytest.approx(pot * 2 / 3, rel=1e-4)
        assert list(solved.frequencies()) == ["c", f"r{pot:g}"]


def test_values_and_trees_agree_with_linear_programs(reference):
    for spot in reference("river_spots.json")["spots"]:
        solved = sparring.solve_spot(**{key: spot[key] for key in KEYS})
        assert solved.exploitability <= spot["pot"] / 1000
        low, high = spot["value_bounds"]
        assert (
            low - solved.exploitability - 0.01
            <= solved.value
            <= high + solved.exploitability + 0.01
        )
        for line, moves in spot["tree"].items():
            assert list(solved.frequencies(line)) == moves


def test_a_turn_with_next_to_no_chips_behind_is_worth_its_equity():
    # Of 44 rivers, the nine hearts less those that pair the board win for the draw.
    solved = sparring.solve_spot(
        board="Kh9h4c2s",
        pot=44_000,
        stack=1,
        bets=[],
        oop_range="Ah7h",
        ip_range="KsKd",
        accuracy=0.001,
    )
    assert solved.value == pytest.approx(7000, abs=2)


def test_a_turn_is_solved_on_each_river_and_two_streets_let_a_polar_range_win_more():
    # No river helps either side: quads against a full house, or air with no outs.
    spot = {"board": "KsKh9d9c", "pot": 1000, "stack": 4000, "bets": [1], "ip_range": "AsAh"}
    solved = sparring.solve_spot(**spot, oop_range={"KdKc": 1, "3c2d": 3}, accuracy=0.01)
    # Each pot-sized bet lets the nuts carry half as many bluffs again, where one street would
    # give 375. The four rivers that rule a holding out cost a little of that.
    assert 0.97 < solved.value / (1000 * 0.25 * 1.5**2) < 1
    assert solved.frequencies("r1500c/5s/r4500")["c"] == pytest.approx(0.5, abs=0.1)
    with pytest.raises(InputError, match="not on the board"):
        solved.strategy("cc/Ks/")


@given(st.integers(0, 2**32))
def test_a_sweep_equals_the_sum_over_all_pairs(seed):
    rng, rules = np.random.default_rng(seed), Spot(*POLAR.values()).rules
    board = cards.card_sets(np.int8(rng.permutation(52)[None, :5]))
    held = np.sort(rng.permutation(1326)[:150])
    sets, values = (
        cards.card_sets(cards.all_holes(rules))[held],
        cards.hole_values(rules, board)[0, held],
    )
    live = values != cards.BLOCKED
    meets = (sets[:, None] & sets == 0) & live & live[:, None]
    ranges = rng.random((int(rng.integers(1, 40)), 150), np.float32)
    weights, results = mean_showdowns(*[rank(rules, held, board)] * 2, ranges)
    np.testing.assert_allclose(weights, ranges @ meets, atol=1e-3)
    np.testing.assert_allclose(
        weights * results, ranges @ (meets * np.sign(values - values[:, None])), atol=1e-3
    )


@pytest.mark.parametrize(
    ("text", "same", "count"),
    [
        ("QQ+", "AA KK QQ", 18),
        ("99-77", "77 - 99", 18),
        ("AK", "aks; KAo", 16),
        ("ATs+", "A10s,AJs,AQs,AKs", 16),
        ("A5s-A2s", "A2s\N{EN DASH}A5s", 16),
        ("T9s-76s", "T9s\n98s\n87s\n76s", 16),
        ("KQo+", "KQo", 12),
        ("AsKd", "K♦A♠", 1),
        ("any, AA:0", "22-KK, A2+, K2+, Q2+, J2+, T2+, 92+, 82+, 72+, 62+, 52+, 42+, 32", 1320),
    ],
)
def test_ranges_read_as_players_type_them(text, same, count):
    assert names(text) == names(same) and len(names(text)) == count


def test_weights():
    assert read_range("KQo:0.5, AA : 25%, AsAh").sum() == 6 + 5 * 0.25 + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"board": "KdKd7h3c2d"}, "Kd appears twice"),
        ({"board": "Kd9s7h"}, "3 cards"),
        ({"board": "Kd9s7h3c2x"}, '"2x" is not a card'),
        ({"ip_range": "KdQs"}, "ip_range has no holding"),
        ({"ip_range": ""}, "ip_range has no holding"),
        ({"ip_range": "AsAs"}, "As appears twice"),
        ({"ip_range": "AsQs", "oop_range": "AsJs"}, "shares a card"),
        ({"ip_range": "QQs"}, "not a holding"),
        ({"ip_range": "AKs-T8s"}, "not a run"),
        ({"ip_range": "A5s-A2o"}, "not a run"),
        ({"ip_range": "QQ:50"}, "from 0 to 1"),
        ({"ip_range": {"QQ": -1}}, "0 or more"),
        ({"ip_range": 7}, "as text"),
        ({"pot": "big"}, "pot must be a number"),
        ({"stack": 0}, "stack must be at least"),
        ({"bets": 0.5}, "bets must be a list"),
        ({"accuracy": 0}, "accuracy must be at least"),
        ({"pot": 200, "stack": 9e6, "bets": [0.1, 0.2, 0.5]}, "Use fewer bets"),
        (
            {
                "board": "Kd9s7h3c",
                "pot": 600,
                "bets": [0.5, 0.75, 1, 2],
                "ip_range": "any",
                "stack": 4e4,
            },
            "Use fewer bets",
        ),
    ],
)
def test_a_bad_spot_is_refused_with_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        sparring.solve_spot(**POLAR | change)


def test_files_read_alike_and_the_command_draws_a_chart(tmp_path):
    toml = "\r\n".join(f"{key.upper()} = {json.dumps(value)}" for key, value in POLAR.items())
    texts = [toml + '\nname = "x"', json.dumps(POLAR | {"name": "x"})]
    for text, encoding in itertools.product(texts, ("utf-8-sig", "utf-16")):
        (tmp_path / "spot.txt").write_text(text, encoding)
        spot, ignored = read_spot(tmp_path / "spot.txt")
        assert ignored == ["name"] and spot.ranges.sum(axis=1).tolist() == [12, 6]
    chart = tmp_path / "chart.svg"
    result = json.loads(run_command("spot", tmp_path / "spot.txt", "--out", chart, "--json"))
    assert abs(result["value"] - 40_000 / 3) <= result["exploitability"] + 0.01
    assert "bet 10000 (r20000)" in chart.read_text()
    (tmp_path / "spot.txt").write_text('{"pot": 1, "pot": 2}')
    with pytest.raises(InputError, match="given twice"):
        read_spot(tmp_path / "spot.txt")


def test_a_bet_under_the_big_blind_is_lifted_with_a_note_unless_the_blind_is_given():
    small = POLAR | {"pot": 200, "bets": [0.25]}
    assert "big_blind" in Spot(*small.values()).note
    assert "r200" in sparring.solve_spot(**small, accuracy=50).frequencies()
    assert "r150" in sparring.solve_spot(**small, big_blind=2, accuracy=50).frequencies()
