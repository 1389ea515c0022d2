"""A cheap stand-in for the streets to come: one round of betting between classes of strength."""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array, ragged_indices
from sparring.core.compiled import compiled, reordered
from sparring.games.poker.solver.passes import Step, ascend, descend
from sparring.games.poker.solver.run_outs import RunOuts
from sparring.games.poker.solver.showdowns import Ranking, payoffs
from sparring.games.poker.solver.trees import Tree

# The rows that are added at once, and the floats in a vector.
_AT_ONCE = _LANES = 8


class _Sums(NamedTuple):
    """A sparse matrix of ones. Row `targets[i]` of its product gets the rows `sources[i]`."""

    targets: Array
    sources: Array  # [n, _AT_ONCE], padded with a row past the last
    size: int

    @classmethod
    def of(cls, targets: Array, sources: Array, size: int, source_size: int) -> "_Sums":
        counts = np.bincount(targets, minlength=size)
        chunks = -(-counts // _AT_ONCE)
        padded = np.full(chunks.sum() * _AT_ONCE, source_size, np.uint32)
        places = ragged_indices((np.cumsum(chunks) - chunks) * _AT_ONCE, counts)
        padded[places] = sources[np.argsort(targets.astype(np.uint16), kind="stable")]
        return cls(
            np.arange(size, dtype=np.uint32).repeat(chunks), padded.reshape(-1, _AT_ONCE), size
        )

    def apply(self, rows: Array) -> Array:
        """From [lines, sources] to [lines, targets]."""
        columns = np.zeros((rows.shape[1] + 1, -(-len(rows) // _LANES) * _LANES), np.float32)
        columns[:-1, : len(rows)] = rows.T
        return _add_rows(*self, columns).T[: len(rows)]


class Classes:
    """Each holding's class on each run-out, by the share of `weights` [holdings] that is stronger
    on that very board. A row of places lies class after class, each with all the run-outs."""

    def __init__(self, ranking: Ranking, weights: Array, count: int) -> None:
        classes = _classes(ranking, weights.astype(np.float64), count)
        self.run_outs = classes.shape[1]
        holdings, run_outs = np.nonzero(classes < count)
        places = classes[holdings, run_outs] * self.run_outs + run_outs
        self.to_places = _Sums.of(places, holdings, count * self.run_outs, len(classes))
        self.to_holdings = _Sums.of(holdings, places, len(classes), count * self.run_outs)
        self.shares = np.float32(1 / np.bincount(holdings))


class ClassedRunOuts(RunOuts):
    """Holdings of one class play alike, and tie. Only the values are used, since the street is
    solved again when it comes."""

    def __init__(self, tree: Tree, classes: Classes) -> None:
        self._tree = tree
        self._classes = classes
        self._ends = [payoffs(tree, seat) for seat in range(2)]
        shape = 3, len(tree.seat), classes.to_places.size
        self._regrets, self._reach, self._values = np.zeros(shape, np.float32)

    def values(self, step: Step, reach: Array, weights: Array) -> Array:
        tree, classes, regrets, lines = self._tree, self._classes, self._regrets, len(reach)
        self._reach[:lines] = classes.to_places.apply(reach)
        descend(tree, step, regrets, regrets[:0], regrets.shape[1], self._reach)
        _class_payoffs(self._reach, *self._ends[step.seat], classes.run_outs, self._values)
        ascend(tree, step, regrets, regrets.shape[1], self._values)
        # Classes know nothing of shared cards, so the mean result is scaled by the true weight.
        mass = self._reach[:lines].sum(axis=1, keepdims=True) / classes.run_outs + np.float32(1e-20)
        means = classes.to_holdings.apply(self._values[:lines] / mass) * classes.shares
        return np.asarray(means * weights)


@reordered
def _add_rows(targets: Array, sources: Array, size: int, rows: Array) -> Array:
    sums = np.zeros((size, rows.shape[1]), np.float32)
    for at, target in enumerate(targets):
        a, b, c, d = sources[at, 0], sources[at, 1], sources[at, 2], sources[at, 3]
        e, f, g, h = sources[at, 4], sources[at, 5], sources[at, 6], sources[at, 7]
        for lane in range(rows.shape[1]):
            first = rows[a, lane] + rows[b, lane] + rows[c, lane] + rows[d, lane]
            sums[target, lane] += (
                first + rows[e, lane] + rows[f, lane] + rows[g, lane] + rows[h, lane]
            )
    return sums


@compiled
def _classes(ranking: Ranking, weights: Array, count: int) -> Array:
    """[holdings, run-outs]. Class 0 is the strongest, and `count` is for the blocked."""
    classes = np.full(ranking.order.shape[::-1], count, np.int64)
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
