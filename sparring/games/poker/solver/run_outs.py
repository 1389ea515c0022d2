"""What follows a street: one more round of betting on each run-out of the board, solved with it."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.games.poker.solver.passes import Step, ascend, descend
from sparring.games.poker.solver.showdowns import Ranking, payoffs, sweep
from sparring.games.poker.solver.trees import Tree

_PARTS = 8


class RunOuts(ABC):
    """Its `tree` has a root for each line by which the street before can end."""

    @abstractmethod
    def values(self, step: Step, reach: Array, weights: Array) -> Array:
        """[lines, holdings], against the other seat's `reach`. `weights` are that range's, for
        each holding without those that share a card with it."""


class ExactRunOuts(RunOuts):
    """Every holding has its own play on each last card."""

    def __init__(self, tree: Tree, ranking: Ranking, threads: Executor | None = None) -> None:
        self.tree = tree
        self._ranking = ranking
        self._map = threads.map if threads else map
        cards, _, held = ranking.holes.shape
        # Of the cards that can come, both holdings rule some out.
        self._chance = np.float32(1 / (cards - 2 * held))
        self._parts = np.array_split(np.arange(cards), _PARTS if threads else 1)
        shape = cards, len(tree.seat), ranking.widths.max()
        self.regrets, self.sums = np.zeros(shape, np.float32), np.zeros(shape, np.float32)

    def values(self, step: Step, reach: Array, weights: Array) -> Array:
        def solve(cards: Array) -> Array:
            return _on_cards(self.tree, step, self._ranking, cards, self.regrets, self.sums, reach)

        return np.asarray(sum(self._map(solve, self._parts)) * self._chance)

    def finish(self) -> None:
        """Frees what only further iterations would need, which is half of its memory."""
        del self.regrets


@compiled
def _on_cards(
    tree: Tree,
    step: Step,
    ranking: Ranking,
    cards: Array,
    regrets: Array,
    sums: Array,
    given: Array,
) -> Array:
    reach, values = np.empty_like(regrets[0]), np.empty_like(regrets[0])
    total, ends = np.zeros_like(given), payoffs(tree, step.seat)
    for card in cards:
        order, width = ranking.order[card], ranking.widths[card]
        for line in range(len(given)):
            for hole in range(width):
                reach[line, hole] = given[line, order[hole]]
        descend(tree, step, regrets[card], sums[card], width, reach)
        sweep(ranking, card, reach, *ends, values)
        ascend(tree, step, regrets[card], width, values)
        for line in range(len(given)):
            for hole in range(width):
                total[line, order[hole]] += values[line, hole]
    return total
