"""The subgames that are solved in play: a street, or the rest of it after a bet off its tree."""

import functools
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import History, as_rows
from sparring.games.poker.rules import PARTS, Rules, rules_from_bytes
from sparring.games.poker.solver.classes import ClassedRunOuts, Classes
from sparring.games.poker.solver.games import in_order, unseen_cards
from sparring.games.poker.solver.run_outs import ExactRunOuts, RunOuts
from sparring.games.poker.solver.showdowns import Ranking, rank
from sparring.games.poker.solver.solver import Solver
from sparring.games.poker.solver.trees import NEXT_STREET, Pruning, Tree, street_tree
from sparring.learners.cfr.settings import Search

# On the flop, each card is in twice this many of the run-outs that stand for all.
_RUN_OUT_ROUNDS = 2
# An all-in of more pots than this is left out of a tree.
_LARGEST_ALL_IN = 4
# The agent trembles this much less, only so that it has a strategy wherever it is asked.
_OWN_TREMBLE = 0.01


class Street(NamedTuple):
    """What all the subgames on one board share."""

    holdings: Array  # places in `all_holes`, in the solver's order
    ranking: Ranking
    # The boards to come, which a small game solves exactly and hold'em in classes.
    later: Ranking | None
    classes: Classes | None


class Subgame(NamedTuple):
    street: Street
    solver: Solver


class Subgames:
    """`seat` is the agent's. The other is taken to tremble, so the agent has an answer to all."""

    def __init__(self, rules: Rules, settings: Search) -> None:
        self._rules = rules
        self._settings = settings

    def solve_street(self, seat: int, history: History, board: int, ranges: Array) -> Subgame:
        """`ranges` are [2, all holes]."""
        rules = self._rules
        holdings, ranking = in_order(rules, np.arange(ranges.shape[1]), board)
        ranges = ranges[:, holdings] / ranges[:, holdings].sum(axis=1, keepdims=True)
        # The opponent may come with a holding that its play so far had ruled out.
        floors = np.where(np.arange(2) == seat, _OWN_TREMBLE, 1)[:, None] * self._settings.floor
        ranges = (1 - floors) * ranges + floors / len(holdings) + 1e-12
        later = classes = None
        if missing := rules["board_cards"].max() - board.bit_count():
            later = rank(rules, holdings, board | cards.card_sets(_run_outs(rules, board, missing)))
            if rules["hole_cards"] > 1:
                classes = Classes(later, ranges.sum(axis=0), self._settings.classes)
                later = None
        street = Street(holdings, ranking, later, classes)
        return self._solve(street, seat, history, ranges / ranges.max(axis=1, keepdims=True))

    def solve_after_bet(
        self, parent: Subgame, node: int, seat: int, history: History, bet: int
    ) -> Subgame:
        """Safe nested solving (Brown and Sandholm, 2017). Each of the bettor's holdings may take
        what it was worth at `node` instead, so the bet gains only what cannot be denied it."""
        solver = parent.solver
        ranges, bettor = solver.reach(node) + 1e-20, solver.tree.seat[node]
        tops = ranges.max(axis=1, keepdims=True)
        given = solver.mean_values[bettor, node] / tops[1 - bettor]
        ranges /= tops
        ranges[bettor] += self._settings.floor * ranges[bettor].mean()
        return self._solve(parent.street, seat, history, ranges, bet, given)

    def solve_further_on(self, parent: Subgame, node: int, seat: int, history: History) -> Subgame:
        """From `history`, with the ranges as they were at an earlier `node`."""
        ranges = parent.solver.reach(node) + 1e-20
        return self._solve(parent.street, seat, history, ranges / ranges.max(axis=1, keepdims=True))

    def _solve(
        self,
        street: Street,
        seat: int,
        history: History,
        ranges: Array,
        bet: int = 0,
        given: Array | None = None,
    ) -> Subgame:
        settings, last = self._settings, not (street.later or street.classes)
        tree, later = _trees(self._rules.tobytes(), settings, history, bet, last)
        run_outs: RunOuts | None = None
        if later and street.classes:
            run_outs = ClassedRunOuts(later, street.classes)
        elif later and street.later:
            run_outs = ExactRunOuts(later, street.later)
        trembles = [settings.tremble * (_OWN_TREMBLE if each == seat else 1) for each in range(2)]
        solver = Solver(tree, street.ranking, ranges, run_outs, (trembles[0], trembles[1]), given)
        # The river is cheap, and most chips go in there.
        solver.iterate(settings.iterations * (2 if last else 1), keep_values=True)
        solver.finish()
        return Subgame(street, solver)


def _run_outs(rules: Rules, board: int, missing: int) -> Array:
    """[n, missing]: every card, or pairs in which each card stands equally often."""
    unseen = unseen_cards(rules, board)
    if missing == 1:
        return unseen[:, None]
    # This generator's numbers are promised never to change.
    shuffler = np.random.RandomState(0)
    cycles = [shuffler.permutation(unseen) for _ in range(_RUN_OUT_ROUNDS)]
    return np.concatenate([np.column_stack([cycle, np.roll(cycle, 1)]) for cycle in cycles])


@functools.lru_cache(maxsize=1024)
def _trees(
    packed: bytes, settings: Search, history: History, bet: int, last: bool
) -> tuple[Tree, Tree | None]:
    """This street's, and the coarser one of the round that follows it."""
    rules, root = rules_from_bytes(packed), as_rows(history)
    prune = _pruning(rules, settings.river_bets if last else settings.bets, settings.raises, 3)
    tree, histories = street_tree(rules, root, last, prune, bet)
    if not len(lines := histories[tree.nodes(NEXT_STREET)]):
        return tree, None
    coarse = _pruning(rules, settings.raises, settings.raises, 2)
    return tree, street_tree(rules, lines, True, coarse)[0]


def _pruning(
    rules: Rules, bets: tuple[float, ...], raises: tuple[float, ...], most_raises: int
) -> Pruning | None:
    """Keeps these sizes for a street's first bet, and those for a few raises. Limit is whole."""
    if rules["max_raises"]:
        return None
    by_raises = np.array([_nearest_actions(rules, bets), _nearest_actions(rules, raises)])

    def keep(tables: Array, menus: Array) -> Array:
        raised, bet = tables["street_raises"], tables["put_in"].max(axis=1)
        kept = by_raises[np.minimum(raised, 1)]
        kept[raised >= most_raises, engine.FIRST_RAISE :] = False
        kept[:, -1] = rules["stacks"].min() - bet <= _LARGEST_ALL_IN * 2 * bet
        return np.asarray(kept)

    return keep


def _nearest_actions(rules: Rules, fractions: tuple[float, ...]) -> Array:
    """Marks [actions] fold, call, and of the game's sizes the nearest to each fraction."""
    kept = np.arange(rules["actions"]) < engine.FIRST_RAISE
    if len(sizes := rules["sizes"][: rules["actions"] - 3] / PARTS):
        distances = np.abs(np.log(np.array(fractions)[:, None] / sizes))
        kept[engine.FIRST_RAISE + distances.argmin(axis=1)] = True
    return kept
