"""CFR without sampling, for a game of one hole card. It learns nothing from the hands played."""

from collections.abc import Sequence

import numpy as np

from sparring.core.arrays import Array, Arrays
from sparring.core.records import Batch
from sparring.games.poker.game import Poker
from sparring.games.poker.solver.games import ExactGame
from sparring.games.poker.solver.trees import Tree
from sparring.learners.cfr.learner import CfrLearner
from sparring.learners.cfr.nearest import Translator
from sparring.learners.cfr.settings import CfrSettings
from sparring.learners.cfr.states import state_keys


class ExactLearner(CfrLearner):
    """The solver's average strategy is copied into the table, which plays and is served."""

    def __init__(self, game: Poker, settings: CfrSettings) -> None:
        super().__init__(game, settings)
        rules = game.rules
        self._game = exact = ExactGame(rules, 0, np.ones((2, rules["ranks"] * rules["suits"])))
        solver, ranks = exact.solver, exact.holdings // rules["suits"]
        self._arrays = {"regrets": solver.regrets, "sums": solver.sums}
        # For each array of sums, the cell of the table that each of its numbers belongs to.
        self._cells = {"sums": self._cells_of(solver.tree, exact.histories, 0, ranks)}
        if later := exact.run_outs:
            self._arrays |= {"later_regrets": later.regrets, "later_sums": later.sums}
            held = ranks[exact.later_ranking.order[:, : later.sums.shape[2]]]
            self._cells["later_sums"] = np.array(
                [
                    self._cells_of(later.tree, exact.later_histories, card // rules["suits"], each)
                    for card, each in zip(exact.cards, held, strict=True)
                ]
            )

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        solver = self._game.solver
        solver.iterate(self._settings.exact_iterations)
        sums = np.zeros(len(self._average) + 1)
        for name, cells in self._cells.items():
            np.add.at(sums, cells, self._arrays[name])
        self.adopt({"policy": self._regret_matching(sums[:-1].astype(np.float32))}, self._tick + 1)
        return {"exploitability": float(solver.best_responses().mean())}

    def state_dict(self) -> Arrays:
        own = self._arrays | {"iterations": np.array([self._game.solver.iterations])}
        return super().state_dict() | {f"exact/{name}": array for name, array in own.items()}

    def load_state_dict(self, state: Arrays) -> None:
        """After a run that sampled, the solver starts anew, and has overtaken it within a tick."""
        super().load_state_dict(state)
        if "exact/iterations" in state:
            self._game.solver.iterations = int(state["exact/iterations"][0])
            for name, array in self._arrays.items():
                array[:] = state[f"exact/{name}"]

    def _cells_of(self, tree: Tree, histories: Array, texture: int, ranks: Array) -> Array:
        """[nodes, holdings]. A root's are -1, since no move leads to it."""
        layout, nodes = self._layout, np.flatnonzero(tree.seat >= 0)
        keys = state_keys(
            self._rules, histories[nodes], np.array(self._settings.abstraction.memory)
        )
        states, edges = Translator(layout.graph.keys)(keys)[0][:, 0], tree.children[nodes]
        width = int(self._rules["ranks"])
        firsts = (
            layout.first_cell[states] + (int(texture) * edges - tree.first_child[nodes]) * width
        )
        children = np.arange(len(tree.seat) - edges.sum(), len(tree.seat))
        cells = np.full((len(tree.seat), len(ranks)), -1)
        cells[children] = (firsts.repeat(edges) + children * width)[:, None] + ranks
        return cells
