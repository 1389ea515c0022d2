"""Self-play by the current table. Each hand's board is also walked, for one seat's regrets."""

import numpy as np

from sparring.core.arrays import Array, Arrays
from sparring.core.learner import Actor, Weights
from sparring.core.play import Log, Seating, play
from sparring.core.records import Batch
from sparring.core.state import new_seeds
from sparring.games.poker.game import Poker
from sparring.games.poker.records import write_records
from sparring.learners.cfr.holdings import sample_holdings
from sparring.learners.cfr.layout import make_layout
from sparring.learners.cfr.policy import TablePolicy
from sparring.learners.cfr.regrets import Rows, to_regrets
from sparring.learners.cfr.settings import CfrSettings
from sparring.learners.cfr.walk import empty_sums, most_stops, walk

_BOARDS_AT_ONCE = 4096


class Walker:
    def __init__(self, game: Poker, settings: CfrSettings) -> None:
        self._rules = game.rules
        self._settings = settings
        self.layout = make_layout(game.rules, settings.abstraction)
        self.rows = [Rows(game.rules, self.layout, settings.temperature, seat) for seat in (0, 1)]
        self._room = max(most_stops(self.layout.graph, seat) for seat in (0, 1))

    def regrets(self, policy: Array, tick: int, deals: Array, rng: np.random.Generator) -> Arrays:
        """Those of seat `tick % 2`, and how the other seat's play reached its own decisions."""
        layout, settings, seat = self.layout, self._settings, tick % 2
        sums = empty_sums(layout)
        boards = deals[:, 2 * self._rules["hole_cards"] :].copy()
        for part in np.split(boards, range(_BOARDS_AT_ONCE, len(boards), _BOARDS_AT_ONCE)):
            holdings = sample_holdings(self._rules, layout.deck, part, settings.holdings, rng)
            turns = settings.explore, settings.tremble, int(rng.integers(1 << 32))
            walk(layout, policy, holdings, seat, self._room, *turns, sums)
        rows, cells = self.rows[seat], layout.cells(seat)
        penalties = np.float32(settings.temperature.at(tick)) * rows.temperature_units
        own = policy[cells], sums.chances[layout.spots(seat)], sums.gains[cells]
        to_regrets(rows.places, rows.priors, penalties, *own)
        return {"regrets": sums.gains[cells], "reached": sums.chances[layout.spots(1 - seat)]}


class CfrActor(Actor):
    def __init__(self, game: Poker, settings: CfrSettings) -> None:
        self._game = game
        self._is_exact = bool(settings.exact_iterations)
        self._walker = Walker(game, settings)
        empty = np.zeros(self._walker.layout.cell_ends[-1], np.uint16)
        self._policy = TablePolicy(game.rules, settings.abstraction, empty)

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        policy, rng = self._policy, np.random.default_rng(seed)
        policy.table[:] = weights.arrays["policy"]
        count = max(1, round(steps / float(weights.arrays["steps_per_hand"][0])))
        state, log = self._game.new_state(count), Log()
        state.reset(np.arange(count), new_seeds(rng, count))
        play(state, Seating.alone(policy, count, 2), rng, log)
        records = write_records(state.tables, log.column("policy")[log.by_game()])
        if self._is_exact:
            return Batch(records, weights.tick)
        derived = self._walker.regrets(policy.table, weights.tick, state.tables.deals, rng)
        return Batch(records, weights.tick, derived)
