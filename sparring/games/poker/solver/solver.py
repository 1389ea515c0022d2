"""The solver of one street, with whatever follows it."""

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker.solver.passes import Step, ascend, descend
from sparring.games.poker.solver.run_outs import RunOuts
from sparring.games.poker.solver.showdowns import Ranking, payoffs, sweep
from sparring.games.poker.solver.trees import GIVEN, NEXT_STREET, Tree


class Solver:
    """`ranges` [2, holdings] and all rows are in the order of `ranking`, which is of one board.

    Where the tree has a GIVEN node, it is worth `given` [holdings] to the seat at the root.
    """

    def __init__(
        self,
        tree: Tree,
        ranking: Ranking,
        ranges: Array,
        run_outs: RunOuts | None = None,
        trembles: tuple[float, float] = (0.0, 0.0),
        given: Array | None = None,
    ) -> None:
        self.tree = tree
        self.iterations = 0
        self._ranking = ranking
        self._ranges = ranges.astype(np.float32)
        self._run_outs = run_outs
        self._trembles = trembles
        self._given = given
        self._ends = [payoffs(tree, seat) for seat in range(2)]
        self._lines, self._declined = tree.nodes(NEXT_STREET), tree.nodes(GIVEN)
        shape = len(tree.seat), ranges.shape[1]
        # `sums` is the average strategy in sequence form, times the weight of all iterations.
        self.regrets, self.sums, self._reach, self._values = np.zeros((4, *shape), np.float32)
        # Each seat's counterfactual values, averaged as the strategy is.
        self.mean_values = np.zeros((2, *shape), np.float32)
        self._weight = 0.0

    def iterate(self, count: int, keep_values: bool = False) -> None:
        for done in range(self.iterations, self.iterations + count):
            steps = [Step.of_iteration(seat, done, self._trembles[1 - seat]) for seat in range(2)]
            self._weight = self._weight * steps[0].average_discount + 1
            for step, mean in zip(steps, self.mean_values, strict=True):
                values = self._pass(step)
                if keep_values:
                    mean += (values - mean) * np.float32(1 / self._weight)
        self.iterations += count

    def finish(self) -> None:
        """Frees what only further iterations would need."""
        self.sums, self._run_outs = self.sums.copy(), None
        del self.regrets, self._reach, self._values

    def best_responses(self) -> Array:
        """What each seat [2] wins with a best response to the other's average strategy."""
        totals = [
            self._pass(Step(seat, True))[0].astype(np.float64) @ self._ranges[seat]
            for seat in range(2)
        ]
        return np.array(totals) / (self.matchups(0) @ self._ranges[0])

    def matchups(self, seat: int) -> Array:
        """For each holding of `seat`, the weight of the other's that share no card with it."""
        found, row = np.zeros_like(self._ranges[:1]), np.zeros(1, np.int64)
        shown, certain = np.zeros(1, np.float32), np.ones(1, np.float32)
        sweep(self._ranking, 0, self._ranges, row + 1 - seat, row, shown, certain, found)
        return found[0].astype(np.float64)

    def strategy(self, node: int) -> Array:
        """The average one [children, holdings]."""
        return average_strategy(self.sums[self.tree.below(node)])

    def reach(self, node: int) -> Array:
        """Both ranges [2, holdings] there, under the average strategy."""
        rows = self.tree.source[:, node]
        return np.where(rows[:, None] == 0, self._ranges, self.sums[rows] / self._weight)

    def _pass(self, step: Step) -> Array:
        tree, reach, values, width = self.tree, self._reach, self._values, self._reach.shape[1]
        reach[0] = self._ranges[1 - step.seat]
        descend(tree, step, self.regrets, self.sums, width, reach)
        sweep(self._ranking, 0, reach, *self._ends[step.seat], values)
        if self._run_outs and len(self._lines):
            arriving = reach[tree.source[1 - step.seat, self._lines]]
            values[self._lines] = self._run_outs.values(step, arriving, values[self._lines])
        if self._given is not None:
            values[self._declined] = self._given if step.seat == tree.seat[0] else 0
        ascend(tree, step, self.regrets, width, values)
        return values


def average_strategy(sums: Array) -> Array:
    """From the sums of one node's children. A holding that never gets there has an even one."""
    weights = sums + np.float32(1e-30)
    return np.asarray(weights / weights.sum(axis=0))
