"""Dealing and hand ranking. A card is `rank * suits + suit`; a higher value wins.

A deal is seat 0's hole cards, seat 1's, then the whole board. A card not yet shown is HIDDEN.
"""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np

from sparring.core.arrays import Array, seeded_uniforms
from sparring.core.compiled import compiled, inlined
from sparring.games.poker.rules import Rules

RANKS, SUITS = "23456789TJQKA", "cdhs"
CARD_NAMES = [rank + suit for rank in RANKS for suit in SUITS]
HIDDEN = -1
BLOCKED = -1
# A value is a category, then two 13-bit sets of ranks: those that make it, and the kickers.
CATEGORY_SHIFT = 26
PAIR, TWO_PAIR, TRIPS, STRAIGHT, FLUSH, FULL_HOUSE, QUADS, STRAIGHT_FLUSH = (
    category << CATEGORY_SHIFT for category in range(1, 9)
)


def _tables_by_rank_set() -> tuple[Array, Array, Array, Array]:
    sets = np.arange(1 << 13)
    bits = (sets[:, None] >> np.arange(13)) & 1
    from_the_top = np.cumsum(bits[:, ::-1], axis=1)[:, ::-1]
    top = np.stack([(bits * (from_the_top <= k)) @ (1 << np.arange(13)) for k in range(6)])
    straight = np.zeros_like(sets)
    for height, run in enumerate([0b1000000001111] + [0b11111 << low for low in range(9)]):
        straight[sets & run == run] = height + 1
    count = bits.sum(axis=1)
    flush = np.where(straight > 0, STRAIGHT_FLUSH | straight, FLUSH | top[5]) * (count >= 5)
    return (
        top.astype(np.int16),
        straight.astype(np.int8),
        flush.astype(np.int32),
        count.astype(np.int8),
    )


# By set of ranks: its highest k, its best straight, its value if suited, and its size.
TOP, STRAIGHT_HEIGHT, FLUSH_VALUE, RANK_COUNT = _tables_by_rank_set()


@cache
def _holes(deck: int, size: int) -> Array:
    return np.array(list(itertools.combinations(range(deck), size)), np.int8)


def all_holes(rules: Rules) -> Array:
    """Every holding [holes, hole cards], in the order that ranges use."""
    return _holes(int(rules["ranks"] * rules["suits"]), int(rules["hole_cards"]))


def hole_indices(rules: Rules, holes: Array) -> Array:
    """Where `holes` [n, hole cards] stand in `all_holes`."""
    low, high = holes.min(axis=1).astype(np.int64), holes.max(axis=1).astype(np.int64)
    if rules["hole_cards"] == 1:
        return low
    return low * (2 * rules["ranks"] * rules["suits"] - low - 1) // 2 + high - low - 1


def deal_size(rules: Rules) -> int:
    return int(2 * rules["hole_cards"] + rules["board_cards"].max())


def deal(rules: Rules, count: int, seed: int) -> Array:
    # The jump keeps the cards apart from noise that callers draw from the same seed.
    uniforms = np.random.Generator(np.random.PCG64(seed).jumped()).random((count, deal_size(rules)))
    return _shuffle(int(rules["ranks"] * rules["suits"]), uniforms, False)


def deal_by_seed(rules: Rules, seeds: Array) -> Array:
    """Deals [n] that each follow from their own seed."""
    uniforms = seeded_uniforms(seeds, deal_size(rules))
    return _shuffle(int(rules["ranks"] * rules["suits"]), uniforms, True)


@compiled
def _shuffle(cards: int, uniforms: Array, fresh_deck: bool) -> Array:
    """Fisher-Yates, as far as cards are dealt."""
    deck, deals = np.arange(cards), np.empty(uniforms.shape, np.int8)
    for row in range(len(deals)):
        if fresh_deck:
            for card in range(cards):
                deck[card] = card
        for place in range(uniforms.shape[1]):
            other = place + int(uniforms[row, place] * (cards - place))
            deck[place], deck[other] = deck[other], deck[place]
            deals[row, place] = deck[place]
    return deals


@compiled
def card_bit(card: int) -> int:
    """A card as a set. Each suit of the 52 takes 16 bits, so it reads as a set of ranks."""
    return 0 if card < 0 else 1 << (16 * (card & 3) + (card >> 2))


@compiled
def card_set(cards: Array, row: int, begin: int, end: int) -> int:
    found = 0
    for place in range(begin, end):
        found |= card_bit(cards[row, place])
    return found


@compiled
def card_sets(cards: Array) -> Array:
    sets = np.empty(len(cards), np.int64)
    for row in range(len(cards)):
        sets[row] = card_set(cards, row, 0, cards.shape[1])
    return sets


def board_set(board: Sequence[int]) -> int:
    return int(card_sets(np.array([board], np.int8))[0])


@compiled
def suit_ranks(cards: int, suit: int) -> int:
    return (cards >> (16 * suit)) & 0x1FFF


@compiled
def rank_sets(cards: int) -> tuple[int, int, int, int]:
    """The ranks held at least once, twice, three times and four times."""
    c = cards & 0x1FFF
    d = suit_ranks(cards, 1)
    h = suit_ranks(cards, 2)
    s = suit_ranks(cards, 3)
    twice = (c & d) | (h & s) | ((c | d) & (h | s))
    return c | d | h | s, twice, (c & d & (h | s)) | (h & s & (c | d)), c & d & h & s


@compiled
def _unsuited_value(once: int, twice: int, thrice: int, quads: int) -> int:
    if quads:
        return QUADS | quads << 13 | TOP[1, once & ~quads]
    trips = TOP[1, thrice]
    if trips and twice & ~trips:
        return FULL_HOUSE | trips << 13 | TOP[1, twice & ~trips]
    if STRAIGHT_HEIGHT[once]:
        return STRAIGHT | STRAIGHT_HEIGHT[once]
    if trips:
        return TRIPS | trips << 13 | TOP[2, once & ~trips]
    pairs = TOP[2, twice]
    if RANK_COUNT[pairs] == 2:
        return TWO_PAIR | pairs << 13 | TOP[1, once & ~pairs]
    if pairs:
        return PAIR | pairs << 13 | TOP[3, once & ~pairs]
    return TOP[5, once]


@compiled
def hand_value(rules: Rules, hole: int, board: int) -> int:
    """The value of the best hand in two sets of cards."""
    if rules.hole_cards == 1:
        rank = _only_card(hole) // rules.suits
        return rank + (PAIR if board and _only_card(board) // rules.suits == rank else 0)
    cards = hole | board
    once, twice, thrice, quads = rank_sets(cards)
    value = _unsuited_value(once, twice, thrice, quads)
    for suit in range(4):
        value = max(value, FLUSH_VALUE[suit_ranks(cards, suit)])
    return value


@compiled
def _only_card(cards: int) -> int:
    suit = (cards >> 16 > 0) + (cards >> 32 > 0) + (cards >> 48 > 0)
    return 4 * RANK_COUNT[(suit_ranks(cards, suit) - 1) & 0x1FFF] + suit


@compiled
def longest_suit(cards: int) -> int:
    best = 0
    for suit in range(1, 4):
        if RANK_COUNT[suit_ranks(cards, suit)] > RANK_COUNT[suit_ranks(cards, best)]:
            best = suit
    return best


_PAIRS = _holes(52, 2).astype(np.int64)
_PAIR_SETS = (1 << (16 * (_PAIRS & 3) + (_PAIRS >> 2))).sum(axis=1)
_PAIR_RANKS = (13 * (_PAIRS[:, 0] >> 2) + (_PAIRS[:, 1] >> 2)).astype(np.uint8)
SCRATCH = len(_PAIRS) + 13 * 13


@compiled
def write_hole_values(rules: Rules, board: int, values: Array) -> None:
    """Starts `values` [SCRATCH] with the value of each of `all_holes`, or BLOCKED."""
    if rules.hole_cards == 1:
        for card in range(rules.ranks * rules.suits):
            hole = card_bit(card)
            values[card] = BLOCKED if hole & board else hand_value(rules, hole, board)
        return
    # Flushes apart, only ranks count: 91 evaluations stand for all 1,326 holdings.
    holes = len(_PAIR_SETS)
    once, twice, thrice, quads = rank_sets(board)
    for low in range(13):
        a = 1 << low
        once_a, twice_a = once | a, twice | (once & a)
        thrice_a, quads_a = thrice | (twice & a), quads | (thrice & a)
        for high in range(low, 13):
            b = 1 << high
            values[holes + 13 * low + high] = _unsuited_value(
                once_a | b, twice_a | once_a & b, thrice_a | twice_a & b, quads_a | thrice_a & b
            )
    suit = longest_suit(board)
    for hole in range(holes):
        suited = FLUSH_VALUE[np.uint64(suit_ranks(board | _PAIR_SETS[hole], suit))]
        value = max(values[np.uint64(holes + _PAIR_RANKS[hole])], suited)
        values[hole] = BLOCKED if _PAIR_SETS[hole] & board else value


@compiled
def hole_values(rules: Rules, boards: Array) -> Array:
    """[boards, all holes], on sets of cards."""
    values = np.empty((len(boards), SCRATCH), np.int32)
    for row in range(len(boards)):
        write_hole_values(rules, boards[row], values[row])
    return values[
        :, : len(_PAIR_SETS) if rules.hole_cards == 2 else rules.ranks * rules.suits
    ].copy()


@inlined
def showdown(rules: Rules, deals: Array, row: int) -> float:
    """Seat 0's result on the whole board: 1, 0 or -1."""
    size = rules.hole_cards
    board = card_set(deals, row, 2 * size, deals.shape[1])
    first = hand_value(rules, card_set(deals, row, 0, size), board)
    second = hand_value(rules, card_set(deals, row, size, 2 * size), board)
    return float(np.sign(first - second))


@compiled
def showdowns(rules: Rules, deals: Array) -> Array:
    results = np.empty(len(deals), np.float64)
    for row in range(len(deals)):
        results[row] = showdown(rules, deals, row)
    return results
