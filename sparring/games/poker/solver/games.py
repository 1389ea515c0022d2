"""Games of one or two streets, solved exactly: Kuhn, Leduc, and turn and river spots."""

from concurrent.futures import Executor

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.poker import cards
from sparring.games.poker.rules import Rules
from sparring.games.poker.solver.run_outs import ExactRunOuts
from sparring.games.poker.solver.showdowns import Ranking, rank
from sparring.games.poker.solver.solver import Solver
from sparring.games.poker.solver.trees import NEXT_STREET, street_tree


def in_order(rules: Rules, holdings: Array, board: int) -> tuple[Array, Ranking]:
    """Those of `holdings` that the board leaves, as a solver takes them, and their ranking."""
    ranked = rank(rules, holdings, np.array([board]))
    kept = holdings[ranked.order[0, : ranked.widths[0]]]
    return kept, rank(rules, kept, np.array([board]))


def unseen_cards(rules: Rules, board: int) -> Array:
    deck = np.arange(rules["ranks"] * rules["suits"], dtype=np.int8)
    return deck[cards.card_sets(deck[:, None]) & board == 0]


class ExactGame:
    """`ranges` are [2, all holes]. Holdings that are in neither are left out."""

    def __init__(
        self,
        rules: Rules,
        board: int,
        ranges: Array,
        threads: Executor | None = None,
        most_bytes: float = np.inf,
    ) -> None:
        self.holdings, ranking = in_order(rules, np.flatnonzero(ranges.any(axis=0)), board)
        has_more = rules["streets"] > 1
        tree, self.histories = street_tree(rules, np.zeros((1, 1), np.int32), not has_more)
        self.cards, rows = unseen_cards(rules, board), 6 * len(tree.seat)
        if has_more:
            lines = self.histories[tree.nodes(NEXT_STREET)]
            later, self.later_histories = street_tree(rules, lines, last=True)
            rows += 2 * len(self.cards) * len(later.seat)
        self.bytes = 4 * rows * len(self.holdings)
        if self.bytes > most_bytes:
            raise InputError(
                f"This tree needs {self.bytes / 2**30:,.1f} GB, and the limit here is "
                f"{most_bytes / 2**30:,.1f}. Use fewer bets or narrower ranges."
            )
        self.run_outs = None
        if has_more:
            boards = board | cards.card_sets(self.cards[:, None])
            self.later_ranking = rank(rules, self.holdings, boards)
            self.run_outs = ExactRunOuts(later, self.later_ranking, threads)
        self.solver = Solver(tree, ranking, ranges[:, self.holdings], self.run_outs)
