import numpy as np

from sparring.search.mcts import Prediction


class Invented:
    """A game in which all that a line of moves brings follows from a hash of it."""

    def __init__(self, seeds, actions, discount):
        self.discount, self._actions = discount, actions
        self._lines = [[(seed,)] for seed in seeds]

    def at(self, line):
        rng = np.random.default_rng(line)
        logits = np.float32(rng.normal(size=self._actions))
        logits[rng.permutation(self._actions)[: rng.integers(self._actions)]] = -np.inf
        return logits, *np.float32([*rng.uniform(-1, 1, 2), rng.choice([0, 0.5, 1, 1, 1])])

    def roots(self):
        return self._stacked([lines[0] for lines in self._lines])[:2]

    def expand(self, parents, actions, node):
        for lines, parent, action in zip(self._lines, parents, actions, strict=True):
            lines.append((*lines[parent], action + 1))
        return self._stacked([lines[node] for lines in self._lines])

    def _stacked(self, lines):
        return Prediction(*map(np.array, zip(*map(self.at, lines), strict=True)))
