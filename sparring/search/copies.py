"""The true rules of a game that is written in Python: search plays in copies of it.

A move that draws random numbers leads to a chance node, as in Stochastic MuZero. Its outcomes are
sampled and evaluated all at once, and their mean is backed up. Later simulations go on below one
outcome, and back up only how far its value has moved. So luck adds next to no noise.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.faults import Hung, Table, fault, time_limit
from sparring.games.adapters.game import OutsideGame
from sparring.games.adapters.turn_game import TurnGame
from sparring.search.mcts import Prediction, SearchSettings


class LeafEvaluator(NamedTuple):
    # What is needed of one game, given the seat to move. It must leave the game as it is.
    read: Callable[[TurnGame, int], Any]
    # From those, the teams [n] to move and the masks: logits, and values [n, sides].
    evaluate: Callable[[list[Any], Array, Array], tuple[Array, Array]]


class CopiesModel:
    """Each copy that is made has a number, under which what is known of it is kept."""

    def __init__(
        self,
        game: OutsideGame,
        evaluator: LeafEvaluator,
        tables: Sequence[Table],
        settings: SearchSettings,
        discount: float,
        chance: Chance,
    ) -> None:
        self.discount = discount
        self._spec = spec = game.spec
        self._name = f"The game {game.name}"
        self._timeout = game.adapter.move_timeout
        self._redeals = game.copies.redeals_luck
        self._evaluator = evaluator
        self._tables = tables
        self._chance = chance
        self._games = [chance.detach(table.game) for table in tables]
        # The copy that each was made from, and the move.
        self._origins = [(-1, 0)] * len(tables)
        count, nodes = len(tables), settings.simulations + 1
        self._outcomes = settings.outcomes if chance.is_used or self._redeals else 0
        # Moves from one node share them, as common random numbers.
        self._strata = chance.strata(nodes, self._outcomes) if self._outcomes else []

        most = count * nodes * max(1, self._outcomes)
        self._logits = np.zeros((most, spec.choices), np.float32)
        self._values, self._payoffs = np.zeros((2, most, spec.sides), np.float32)
        self._movers = np.zeros(most, np.int64)
        self._goes_on = np.zeros(most, np.float32)
        scores = np.array([each.scores() for each in self._games], float)
        self._payoffs[:count] = spec.payoffs(scores, np.zeros(count, bool))
        # Each node's copy, or for a chance node the first of its outcomes.
        self._trees = np.arange(count)
        self._copy_at = self._trees[None].repeat(nodes, axis=0)
        self._is_chance = np.zeros((nodes, count), bool)

    def expand(self, parents: Array, actions: Array, node: int) -> Prediction:
        before, drawn = self._copy_at[parents, self._trees], self._is_chance[parents, self._trees]
        after, moved = before + actions, ~drawn
        after[moved], self._is_chance[node, moved] = self._play(
            before[moved].tolist(), actions[moved].tolist(), parents[moved].tolist()
        )
        self._copy_at[node] = after
        values, rewards = self._values[after], self._payoffs[after] - self._payoffs[before]
        goes_on, movers = self._goes_on[after], self._movers[after]
        if len(forks := np.flatnonzero(self._is_chance[node])):
            outcomes = after[forks, None] + np.arange(self._outcomes)
            values[forks] = self._values[outcomes].mean(axis=1)
            rewards[forks] = self._payoffs[outcomes].mean(axis=1) - self._payoffs[before[forks]]
            goes_on[forks] = self._goes_on[outcomes].max(axis=1)
            movers[forks] = -self._outcomes
        if drawn.any():
            outcomes = before[drawn, None] + np.arange(self._outcomes)
            rewards[drawn] = self._values[outcomes].mean(axis=1) - values[drawn]
            # The move has been discounted, and its outcome is no further step.
            goes_on[drawn] /= self.discount
        return Prediction(self._logits[after], values, rewards, goes_on, movers)

    def _play(
        self, sources: list[int], actions: list[int], parents: list[int]
    ) -> tuple[list[int], list[bool]]:
        """Makes each move in new copies. Gives the first of them, and whether it met chance."""
        games, chance, read = self._games, self._chance, self._evaluator.read
        by_points = not self._spec.is_won_or_lost
        firsts, met_chance = [], []
        going, seats, legal, seen, scored, scores = [], [], [], [], [], []
        with time_limit(self._timeout) as restart:
            for source, action, parent in zip(sources, actions, parents, strict=True):
                restart()
                firsts.append(len(games))
                is_random = False
                try:
                    for start in self._strata[parent] if self._outcomes else [None]:
                        game = chance.copy(games[source])
                        if start:
                            chance.begin(start)
                        if self._redeals:
                            game.redeal(game.to_move() or 0, chance.rng)
                        game.play(action)
                        is_random = is_random or bool(start and chance.has_drawn(start))
                        if (seat := game.to_move()) is not None:
                            going.append(len(games))
                            seats.append(seat)
                            legal.append(list(game.legal()))
                            if not legal[-1]:
                                raise InputError("legal must list one or more actions.")
                            seen.append(read(game, seat))
                        if seat is None or by_points:
                            scored.append(len(games))
                            scores.append(game.scores())
                        games.append(game)
                        self._origins.append((source, action))
                        if not is_random:
                            break
                except (Exception, Hung) as error:
                    raise fault(self._name, error, self._where(source, action)) from error
                met_chance.append(is_random)
        try:
            if going:
                self._evaluate(np.array(going), seats, legal, seen)
            if scored:
                over = self._goes_on[scored] == 0
                self._payoffs[scored] = self._spec.payoffs(np.array(scores, float), over)
        except (ValueError, TypeError, IndexError) as error:
            place = "in a copy that search played on. sparring check may show where"
            raise fault(self._name, error, place) from error
        return firsts, met_chance

    def _evaluate(self, rows: Array, seats: list[int], legal: list[Any], seen: list[Any]) -> None:
        masks = np.zeros((len(rows), self._spec.choices), bool)
        allowed = np.fromiter(itertools.chain.from_iterable(legal), np.int64)
        masks[np.arange(len(rows)).repeat(list(map(len, legal))), allowed] = True
        self._movers[rows] = teams = self._spec.team_of.take(seats)
        self._logits[rows], self._values[rows] = self._evaluator.evaluate(seen, teams, masks)
        self._goes_on[rows] = 1

    def _where(self, copy: int, action: int) -> str:
        line = [action]
        while copy >= len(self._tables):
            copy, action = self._origins[copy]
            line.insert(0, action)
        return f"{self._tables[copy].where()}, and then in a copy {' '.join(map(str, line))}"
