"""Search during play: a blueprint for the first streets, and a subgame solved for each later one.

Nothing is drawn at random, and nothing depends on the agent's own cards. So its play is a function
of the position, and one solve gives that of every holding.
"""

import functools

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import History, PokerPolicy, PublicPolicy, play_of_all
from sparring.games.poker.translation import nearest_sizes
from sparring.learners.cfr.settings import Search
from sparring.learners.cfr.subgames import Subgame, Subgames

# A move that is less likely is left over from the first iterations, and is not played.
_LEAST_PROBABILITY = 0.005
_SUBGAMES_KEPT = 256
# Each can cost a solve, so later raises on a street do not narrow the ranges.
_MOST_RAISES_READ = 5


class ResolvingPolicy(PublicPolicy):
    searches = True

    def __init__(self, blueprint: PokerPolicy, settings: Search) -> None:
        super().__init__(blueprint.rules)
        self._blueprint = blueprint
        self._settings = settings
        self._subgames = Subgames(blueprint.rules, settings)
        self._locate = functools.lru_cache(_SUBGAMES_KEPT)(self._locate_anew)

    def strategy(self, histories: Array, holes: Array, boards: Array) -> Array:
        if (engine.replay(self.rules, histories)["street"] < self._settings.first_street).all():
            return self._blueprint.strategy(histories, holes, boards)
        return super().strategy(histories, holes, boards)

    def play_of_all(self, history: History, board: History) -> Array:
        table = self.table_after(history)
        if table["street"] < self._settings.first_street:
            return play_of_all(self._blueprint, history, board)
        (street, solver), node = self._locate(int(table["seat"]), history, board)
        chances = solver.strategy(node)
        chances *= chances >= _LEAST_PROBABILITY
        moves = solver.tree.move[solver.tree.below(node)]
        actions = (self.menu_after(history) == moves[:, None]).argmax(axis=1)
        play = np.zeros((len(cards.all_holes(self.rules)), self.rules["actions"]), np.float32)
        # For the holdings that the board rules out.
        play[:, engine.CALL_ACTION] = 1
        play[street.holdings[:, None], actions] = (chances / chances.sum(axis=0)).T
        return play

    def _locate_anew(self, seat: int, history: History, board: History) -> tuple[Subgame, int]:
        """The subgame on this `board` in which `history` lies, and its node."""
        if not history or len(self.board_after(history[:-1], board)) < len(board):
            shown = cards.board_set(board)
            ranges = self._ranges(seat, history, board)
            return self._subgames.solve_street(seat, history, shown, ranges), 0
        before, move = history[:-1], history[-1]
        if (excess := int(self.table_after(before)["street_raises"]) - _MOST_RAISES_READ) > 0:
            subgame, node = self._locate(seat, before[:-excess], board)
            if move < 0:
                return subgame, node
            return self._subgames.solve_further_on(subgame, node, seat, history), 0
        subgame, node = self._locate(seat, before, board)
        tree = subgame.solver.tree
        if move not in tree.move[tree.below(node)]:
            subgame, node = self._subgames.solve_after_bet(subgame, node, seat, before, move), 0
            tree = subgame.solver.tree
        return subgame, tree.first_child[node] + list(tree.move[tree.below(node)]).index(move)

    def _ranges(self, seat: int, history: History, board: History) -> Array:
        """[2, all holes] as a street begins, by Bayes' rule."""
        ranges = np.ones((2, len(cards.all_holes(self.rules))))
        if history and self.table_after(history[:-1])["street"] >= self._settings.first_street:
            earlier = self.board_after(history[:-1], board)
            (street, solver), node = self._locate(seat, history, earlier)
            ranges[:] = 0
            ranges[:, street.holdings] = solver.reach(node)
            return ranges + 1e-30
        for step, move in enumerate(history):
            before = history[:step]
            table = self.table_after(before)
            play = play_of_all(self._blueprint, before, self.board_after(before, board))
            meant = nearest_sizes(self.menu_after(before), move, int(table["put_in"].max()))
            ranges[table["seat"]] *= play @ meant + 1e-6
            ranges /= ranges.max(axis=1, keepdims=True)
        return ranges
