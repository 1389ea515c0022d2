"""The two passes of an iteration. Every array is [nodes, holdings], and a move's numbers are in the
row of the node that it leads to.

One seat's regrets are updated at a time. The other's reach goes down the tree, and the first's
counterfactual values come back up.
"""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import inlined, reordered
from sparring.games.poker.solver.trees import Tree

_ALPHA, _GAMMA = 1.5, 3
_ZERO, _HALF = np.float32(0), np.float32(0.5)
# Smaller numbers are flushed to 0, since denormal ones are many times slower.
_TINY = np.float32(1e-15)


class Step(NamedTuple):
    """What a pass does. With `best_response` it changes nothing, and `seat` answers the other's
    average strategy."""

    seat: int
    best_response: bool
    # What is kept of positive regrets, and of the average strategy.
    regret_discount: float = 1.0
    average_discount: float = 1.0
    tremble: float = 0.0

    @classmethod
    def of_iteration(cls, seat: int, done: int, tremble: float) -> "Step":
        kept = done**_ALPHA
        return cls(seat, False, kept / (kept + 1), (done / (done + 1)) ** _GAMMA, tremble)


@inlined
def _invert_totals(weights: Array, first: int, count: int, width: int, inverse: Array) -> None:
    """For regret matching: a move's probability is `_positive` of its weight, times this."""
    for hole in range(width):
        inverse[hole] = _positive(weights[first, hole])
    for child in range(first + 1, first + count):
        for hole in range(width):
            inverse[hole] += _positive(weights[child, hole])
    for hole in range(width):
        inverse[hole] = np.float32(1) / inverse[hole]


@inlined
def _positive(weight: np.float32) -> np.float32:
    return weight if weight > _TINY else _TINY


@reordered
def descend(tree: Tree, step: Step, regrets: Array, sums: Array, width: int, reach: Array) -> None:
    """From the roots' rows of `reach`. It adds to `sums`, unless those have no rows."""
    other, kept = 1 - step.seat, np.float32(step.average_discount)
    weights, inverse = sums if step.best_response else regrets, np.empty(width, np.float32)
    for node in range(len(tree.seat)):
        if tree.seat[node] != other:
            continue
        first, count, above = tree.first_child[node], tree.children[node], tree.source[other, node]
        _invert_totals(weights, first, count, width, inverse)
        steady = np.float32(1 - step.tremble * tree.slip[first : first + count].sum())
        for child in range(first, first + count):
            slip = np.float32(step.tremble * tree.slip[child])
            before, after, weight = reach[above], reach[child], weights[child]
            for hole in range(width):
                reached = before[hole] * (steady * _positive(weight[hole]) * inverse[hole] + slip)
                after[hole] = reached if reached > _TINY else _ZERO
            if len(sums) and not step.best_response:
                total = sums[child]
                for hole in range(width):
                    total[hole] = total[hole] * kept + after[hole]


@reordered
def ascend(tree: Tree, step: Step, regrets: Array, width: int, values: Array) -> None:
    """From the rows of `values` at which the street ends."""
    kept, inverse = np.float32(step.regret_discount), np.empty(width, np.float32)
    for node in range(len(tree.seat) - 1, -1, -1):
        if tree.seat[node] < 0:
            continue
        first, count, value = tree.first_child[node], tree.children[node], values[node]
        own = tree.seat[node] == step.seat
        if own and not step.best_response:
            _invert_totals(regrets, first, count, width, inverse)
        start = np.float32(-np.inf if own and step.best_response else 0)
        for hole in range(width):
            value[hole] = start
        for child in range(first, first + count):
            below, regret = values[child], regrets[child]
            if not own:
                for hole in range(width):
                    value[hole] += below[hole]
            elif step.best_response:
                for hole in range(width):
                    value[hole] = max(value[hole], below[hole])
            else:
                for hole in range(width):
                    value[hole] += below[hole] * (_positive(regret[hole]) * inverse[hole])
        for child in range(first, first + count * (own and not step.best_response)):
            below, regret = values[child], regrets[child]
            for hole in range(width):
                old = regret[hole] * (kept if regret[hole] > 0 else _HALF)
                new = old + (below[hole] - value[hole])
                regret[hole] = new if abs(new) > _TINY else _ZERO
