"""LBR as a policy for all its holdings at once, so that a hand can be scored for all of them.

It chooses as `LbrHands` does. Only boards and lines of betting are then left to chance, which makes
each of the agent's answers, and so each of its solves, go much further.
"""

import functools

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import History, PokerPolicy, PublicPolicy, play_of_all
from sparring.games.poker.rules import Rules
from sparring.games.poker.solver.games import unseen_cards
from sparring.games.poker.solver.showdowns import Ranking, mean_showdowns, rank


class RangeLbr(PublicPolicy):
    """It keeps all that it has worked out, so one is made for a few hands."""

    def __init__(
        self, rules: Rules, agent: PokerPolicy, check_to: int, run_outs: int, seed: int
    ) -> None:
        super().__init__(rules)
        self._agent = agent
        self._check_to = check_to
        self._run_outs = run_outs
        self._rng = np.random.default_rng(seed)
        self._holes = cards.card_sets(cards.all_holes(rules))
        self._answer = functools.cache(functools.partial(play_of_all, agent))
        self._rankings = functools.cache(self._rank_run_outs)
        self._choices = functools.cache(self._choose)

    def play_of_all(self, history: History, board: History) -> Array:
        return np.eye(self.rules["actions"], dtype=np.float32)[self._choices(history, board)]

    def _choose(self, history: History, board: History) -> Array:
        table, menu = self.table_after(history), self.menu_after(history)
        if table["street"] < self._check_to:
            return np.full(len(self._holes), engine.CALL_ACTION)
        belief, raises = self._belief(1 - table["seat"], history, board), np.flatnonzero(menu > 0)
        folds = [
            self._answer((*history, int(menu[at])), board)[:, engine.FOLD_ACTION] for at in raises
        ]
        ranges = belief * (1 - np.array([np.zeros_like(belief), *folds]))
        weights, results = mean_showdowns(*self._rankings(board), ranges.astype(np.float32))
        stack = self.rules["stacks"].min()
        ours, bet = table["put_in"].min(), min(table["put_in"].max(), stack)
        # Net chips over the whole hand, times the weight of the agent's range.
        utility = np.full((len(menu), len(belief)), -np.inf)
        if bet > ours:
            utility[engine.FOLD_ACTION] = -ours * weights[0]
        utility[engine.CALL_ACTION] = bet * weights[0] * results[0]
        called = np.minimum(menu[raises], stack)[:, None] * weights[1:] * results[1:]
        utility[raises] = bet * (weights[0] - weights[1:]) + called
        return utility.argmax(axis=0)

    def _belief(self, seat: int, history: History, board: History) -> Array:
        """The agent's range [all holes]."""
        belief = (self._holes & cards.board_set(board) == 0).astype(np.float64)
        for step, move in enumerate(history):
            if self.table_after(before := history[:step])["seat"] == seat:
                action = (self._agent.menu_after(before) == move).argmax()
                belief = belief * self._answer(before, self.board_after(before, board))[:, action]
        return np.asarray(belief / belief.max())

    def _rank_run_outs(self, board: History) -> tuple[Ranking, Ranking]:
        rules, shown = self.rules, cards.card_sets(np.array([board], np.int8))
        unseen, missing = unseen_cards(rules, shown[0]), rules["board_cards"].max() - len(board)
        rest = unseen[:, None] if missing else unseen[None, :0]
        if missing > 1:
            rest = self._rng.permuted(np.tile(unseen, (self._run_outs, 1)), axis=1)[:, :missing]
        every = np.arange(len(self._holes))
        return rank(rules, every, shown), rank(rules, every, shown | cards.card_sets(rest.copy()))
