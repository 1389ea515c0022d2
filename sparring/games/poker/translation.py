"""Bets from outside a policy's own set, by the pseudo-harmonic mapping of Ganzfried and Sandholm.

A bet between two known sizes is answered as the one or the other, at random. No bet at all counts
as a size of 0, and what is mapped to it is called.
"""

from collections.abc import Callable

import numpy as np

from sparring.core.arrays import Array, ragged_indices
from sparring.core.compiled import compiled
from sparring.games.poker import engine
from sparring.games.poker.policy import PokerPolicy, Ranges
from sparring.games.poker.rules import Rules


@compiled
def chance_of_lower(lower: float, size: float, upper: float) -> float:
    """All three are in pots."""
    return (upper - size) * (1 + lower) / ((upper - lower) * (1 + size))


@compiled
def nearest_legal(legal: Array) -> Array:
    """For each action [n, actions], itself or the next larger that is legal; else the call."""
    played_as = np.empty(legal.shape, np.int64)
    for row in range(len(legal)):
        nearest = engine.CALL_ACTION
        for action in range(legal.shape[1] - 1, -1, -1):
            if legal[row, action]:
                nearest = action
            played_as[row, action] = nearest
    return played_as


@compiled
def _sizes_around(menu: Array, amount: int, bet: int) -> tuple[int, int, float]:
    """For a raise of a `bet` to `amount`: the amounts below and above, and the lower one's chance.
    Below the least raise, the lower one is the bet itself."""
    lower, upper = bet, menu[-1]
    for move in menu:
        lower = max(lower, move) if move <= amount else lower
        upper = min(upper, move) if move >= amount else upper
    if not lower < amount < upper:
        return amount, amount, 1.0
    sizes = (np.array([lower, amount, upper]) - bet) / (2 * bet)
    return lower, upper, chance_of_lower(sizes[0], sizes[1], sizes[2])


def nearest_sizes(menu: Array, move: int, bet: int) -> Array:
    """The chances [actions] that a move stands for each on the menu, after a `bet`."""
    if move in menu:
        return np.asarray(menu == move, np.float64)
    lower, upper, chance = _sizes_around(menu, move, bet)
    below = menu == (lower if lower > bet else engine.CALL)
    return np.asarray(chance * below + (1 - chance) * (menu == upper))


class Translated(PokerPolicy):
    """For a policy that can read any amounts. Only the bet that it faces is mapped."""

    def __init__(self, policy: PokerPolicy) -> None:
        super().__init__(policy.rules)
        self._policy = policy

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        def ask(mapped: Array, source: Array) -> tuple[Array, Array]:
            answers = self._policy.strategy(mapped, holes[source], boards[source])
            return answers, np.arange(len(source))

        return self._mixed(histories, np.ones(len(histories), np.int64), ask)[0]

    def ranges(self, boards: Array) -> Ranges:
        group_of, inner = self._policy.ranges(boards)
        groups = group_of.max(axis=1) + 1

        def query(histories: Array, board_of: Array) -> tuple[Array, Array]:
            return self._mixed(
                histories, groups[board_of], lambda mapped, source: inner(mapped, board_of[source])
            )

        return Ranges(group_of, query)

    def _mixed(
        self, histories: Array, sizes: Array, ask: Callable[[Array, Array], tuple[Array, Array]]
    ) -> tuple[Array, Array]:
        """Each history has `sizes` rows. Gives them all, and where each history's start."""
        mapped, chances = _map_last_bets(self.rules, histories)
        source, side = np.nonzero(chances)
        answers, starts = ask(mapped[source, side], source)
        if (chances[:, 0] == 1).all():
            return answers, starts
        begins = np.cumsum(sizes) - sizes
        mixed = np.zeros((sizes.sum(), answers.shape[1]), np.float32)
        mixed[:, engine.CALL_ACTION] = np.maximum(1 - chances.sum(axis=1), 0).repeat(sizes)
        rows = ragged_indices(begins[source], sizes[source])
        of = source.repeat(sizes[source])
        weighed = answers[ragged_indices(starts, sizes[source])]
        weighed *= chances[source, side].repeat(sizes[source])[:, None]
        np.add.at(mixed, (rows[:, None], nearest_legal(self.legal(histories))[of]), weighed)
        return mixed, begins


@compiled
def _map_last_bets(rules: Rules, histories: Array) -> tuple[Array, Array]:
    """Two histories for each [n, 2, moves], and their chances. What is left of 1 is no bet."""
    mapped = np.stack((histories, histories), 1)
    chances = np.zeros((len(histories), 2), np.float32)
    scratch, menu = np.empty(1, engine.TABLE), np.empty((1, rules.actions), np.int32)
    for row in range(len(histories)):
        last, table = np.count_nonzero(histories[row]) - 1, scratch[0]
        chances[row, 0] = 1
        if last < 0 or histories[row, last] < 0:
            continue
        engine.start(rules, table)
        for step in range(last):
            engine.play(rules, table, histories[row, step])
        engine.write_menu(rules, table, menu, 0)
        bet = table.put_in[1 - table.seat]
        lower, upper, chance = _sizes_around(menu[0], histories[row, last], bet)
        if lower < upper:
            mapped[row, 0, last], mapped[row, 1, last] = lower, upper
            chances[row, 0], chances[row, 1] = chance * (lower > bet), 1 - chance
    return mapped, chances
