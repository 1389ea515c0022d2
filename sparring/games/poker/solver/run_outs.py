"""What follows a street: one more round of betting on each run-out of the board, solved with it."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, reordered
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


def strength_classes(ranking: Ranking, weights: Array, count: int) -> Array:
    """[holdings, run-outs], by the share of `weights` [holdings] that is stronger on that very
    board. Class 0 is the strongest, and `count` is for those that are blocked."""
    return _classes(ranking, weights.astype(np.float64), count)


@compiled
def _classes(ranking: Ranking, weights: Array, count: int) -> Array:
    classes = np.full(ranking.order.shape[::-1], count, np.uint8)
    for board, width in enumerate(ranking.widths):
        order, values = ranking.order[board], ranking.values[board]
        total, ahead, found = weights[order[:width]].sum(), 0.0, 0
        for at in range(width - 1, -1, -1):
            if at < width - 1 and values[at] != values[at + 1]:
                # The square root keeps the strongest holdings apart.
                found = min(int(np.ceil(np.sqrt(ahead / total) * (count - 1))), count - 1)
            classes[order[at], board] = found
            ahead += weights[order[at]]
    return classes


class ClassedRunOuts(RunOuts):
    """Holdings of one class play alike, and tie. It is many times cheaper, and only its values are
    used: the street is solved again when it comes."""

    def __init__(self, tree: Tree, classes: Array, count: int) -> None:
        self._tree = tree
        self._count = count
        run_outs = classes.shape[1]
        # A row lies class after class, each with all the run-outs.
        self._places = classes * np.uint32(run_outs) + np.arange(run_outs, dtype=np.uint32)
        self._share = np.float32(1 / np.maximum((classes < count).sum(axis=1), 1))
        self._regrets = np.zeros((len(tree.seat), count * run_outs), np.float32)
        self._reach, self._values = np.empty_like(self._regrets), np.empty_like(self._regrets)

    def values(self, step: Step, reach: Array, weights: Array) -> Array:
        tree, regrets, lines = self._tree, self._regrets, len(reach)
        width, run_outs = regrets.shape[1], self._places.shape[1]
        self._reach[:lines] = _gather(self._places, reach.T.copy(), width)[:width].T
        descend(tree, step, regrets, regrets[:0], width, self._reach)
        _class_payoffs(self._reach, *payoffs(tree, step.seat), run_outs, self._values)
        ascend(tree, step, regrets, width, self._values)
        by_place = np.zeros((width + run_outs, lines), np.float32)
        by_place[:width] = self._values[:lines].T
        # Classes know nothing of shared cards, so the mean result is scaled by the true weight.
        mass = self._reach[:lines].sum(axis=1, keepdims=True) / run_outs + np.float32(1e-20)
        return np.asarray(_spread(self._places, by_place).T * self._share / mass * weights)


@reordered
def _gather(places: Array, reach: Array, width: int) -> Array:
    """From [holdings, lines] to [places, lines]."""
    by_place = np.zeros((width + places.shape[1], reach.shape[1]), np.float32)
    for hole in range(len(places)):
        for place in places[hole]:
            for line in range(reach.shape[1]):
                by_place[place, line] += reach[hole, line]
    return by_place


@reordered
def _spread(places: Array, by_place: Array) -> Array:
    values = np.zeros((len(places), by_place.shape[1]), np.float32)
    for hole in range(len(places)):
        for place in places[hole]:
            for line in range(by_place.shape[1]):
                values[hole, line] += by_place[place, line]
    return values


@reordered
def _class_payoffs(
    reach: Array,
    sources: Array,
    targets: Array,
    shown: Array,
    certain: Array,
    run_outs: int,
    values: Array,
) -> None:
    total, stronger = np.empty(run_outs, np.float32), np.empty(run_outs, np.float32)
    for end in range(len(sources)):
        given = reach[sources[end]].reshape(-1, run_outs)
        found = values[targets[end]].reshape(-1, run_outs)
        total[:], stronger[:] = 0, 0
        for kind in range(len(given)):
            for board in range(run_outs):
                total[board] += given[kind, board]
        times_lead, times_all = shown[end], certain[end] + shown[end]
        for kind in range(len(given)):
            for board in range(run_outs):
                behind = stronger[board] + stronger[board] + given[kind, board]
                found[kind, board] = times_all * total[board] - times_lead * behind
                stronger[board] += given[kind, board]
