import itertools
from collections import Counter

import numba
import numpy as np
from helpers import HOLDEM_CARDS, card_numbers, make_game
from hypothesis import given
from hypothesis import strategies as st
from pokerkit import StandardHighHand
from scipy.stats import chisquare

from sparring.games.poker import cards, equity
from sparring.games.poker.cards import hand_value

RULES = make_game("holdem").rules
deals = st.permutations(range(52)).map(lambda deck: deck[:9])


def as_set(numbers):
    return cards.card_sets(np.int8([numbers]))[0]


def value(text):
    return hand_value(RULES, 0, as_set(card_numbers(text.split())))


def test_five_card_hands_have_7462_strengths_in_the_known_proportions():
    @numba.njit
    def values_of(rules, sets):
        return np.array([hand_value(rules, 0, each) for each in sets])

    every = itertools.chain.from_iterable(itertools.combinations(range(52), 5))
    values = values_of(RULES, cards.card_sets(np.fromiter(every, np.int8).reshape(-1, 5)))
    assert len(np.unique(values)) == 7462
    known = [1302540, 1098240, 123552, 54912, 10200, 5108, 3744, 624, 40]
    assert np.bincount(values >> cards.CATEGORY_SHIFT).tolist() == known


def test_wheel_beats_three_aces_and_loses_to_a_six_high_straight():
    assert value("Ac Ad Ah Ks Qc") < value("Ac 2d 3h 4s 5c") < value("2d 3h 4s 5c 6c")


def test_four_of_a_kind_has_a_kicker():
    assert value("8c 8d 8h 8s Kc 2c 2d") > value("8c 8d 8h 8s Qc Qd Qh")


def test_showdowns_and_the_order_of_all_hands_match_the_reference(reference):
    lines = reference("showdowns.jsonl")
    dealt = np.int8([card_numbers([*x["hole"][0], *x["hole"][1], *x["board"]]) for x in lines])
    assert cards.showdowns(RULES, dealt).tolist() == [
        {0: 1, 1: -1, None: 0}[line["winner"]] for line in lines
    ]
    pairs = {
        (line["rank"][seat], value(" ".join(line["hole"][seat] + line["board"])))
        for line in lines
        for seat in range(2)
    }
    assert (np.diff([ours for _, ours in sorted(pairs)]) < 0).all()
    assert set(Counter(rank for rank, _ in pairs).values()) == {1}


@given(deals)
def test_showdowns_match_pokerkit(deal):
    names = [HOLDEM_CARDS[card] for card in deal]
    board = "".join(names[4:])
    first, second = (StandardHighHand.from_game("".join(names[i : i + 2]), board) for i in (0, 2))
    assert cards.showdowns(RULES, np.int8([deal]))[0] == (first > second) - (first < second)


@given(deals, st.integers(3, 5))
def test_values_of_all_holdings_at_once_equal_those_one_by_one(deal, shown):
    board, values = as_set(deal[:shown]), np.empty(cards.SCRATCH, np.int32)
    cards.write_hole_values(RULES, board, values)
    holes = cards.card_sets(cards.all_holes(RULES))
    expected = [cards.BLOCKED if h & board else hand_value(RULES, h, board) for h in holes]
    assert values[:1326].tolist() == expected


@given(deals)
def test_turn_equity_is_the_mean_over_every_river(deal):
    rivers = np.int8([[*deal[:8], card] for card in range(52) if card not in deal[:8]])
    expected = cards.showdowns(RULES, rivers).mean()
    every = cards.card_sets(cards.all_holes(RULES))
    ours, board = np.array([as_set(deal[:2])]), np.array([as_set(deal[4:8])])
    results = equity.against_each_hole(RULES, every, ours, board, 2, 0, 0)
    assert np.isclose(results[0, cards.hole_indices(RULES, np.int8([deal[2:4]]))[0]], expected)
    assert np.isclose(equity.head_to_head(RULES, np.int8([deal]), np.int32([2]), 0, 0), expected)


def test_deals_are_uniform_and_never_repeat_a_card():
    dealt = cards.deal(RULES, 50_000, seed=1)
    assert (np.bitwise_count(cards.card_sets(dealt)) == 9).all()
    assert min(chisquare(np.bincount(place, minlength=52)).pvalue for place in dealt.T) > 1e-4
    assert (cards.deal(RULES, 10, seed=1 + 2**40) != dealt[:10]).any()
