"""The learner: discounted regrets, the policy that matches them, and the average that is served."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Self

import numpy as np

from sparring.bundles.bundle import require_finite
from sparring.core.arrays import Array, Arrays
from sparring.core.learner import Learner
from sparring.core.records import Batch, count_steps
from sparring.games.poker.game import Poker
from sparring.games.poker.records import read_hands
from sparring.learners.cfr import regrets
from sparring.learners.cfr.actor import Walker
from sparring.learners.cfr.layout import WHOLE
from sparring.learners.cfr.policy import checked_table
from sparring.learners.cfr.refining import refined
from sparring.learners.cfr.settings import CfrSettings

# A table without its checkpoint counts as if each of its decisions had been reached this often.
_ADOPTED_VISITS = 1000


class CfrLearner(Learner):
    def __init__(self, game: Poker, settings: CfrSettings) -> None:
        self._rules = game.rules
        self._settings = settings
        self._walker = Walker(game, settings)
        self._layout = self._walker.layout
        self._rows = self._walker.rows
        self._regrets, self._average = np.zeros((2, self._layout.cell_ends[-1]), np.float32)
        self._policy = self._regret_matching(self._regrets)
        # Actors play whole hands, and size their batches by a running mean of their length.
        self._steps_per_hand = 5.0
        self._tick = 0

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        settings = self._settings
        layout = self._layout
        rng = np.random.default_rng(seed)
        seat = batches[0].weights_tick % 2
        walked = [batch.derived or self._walk(batch, rng) for batch in batches]
        new = reduce(np.add, (each["regrets"] for each in walked))
        reached = reduce(np.add, (each["reached"] for each in walked))
        kept = self._tick // 2 / (self._tick // 2 + 1)

        own, rows = layout.cells(seat), self._rows[seat]
        discounts = kept**settings.recency, kept**settings.negative_recency
        regrets.discount_and_add(self._regrets[own], new, *discounts)
        regrets.write_policy(rows.places, rows.priors, self._regrets[own], self._policy[own])
        other, places = layout.cells(1 - seat), self._rows[1 - seat].places
        discount = kept**settings.average_recency
        regrets.add_play(places, self._policy[other], reached, discount, self._average[other])

        hands = sum(batch.records.num_rows for batch in batches)
        steps = sum(count_steps(batch.records) for batch in batches)
        self._steps_per_hand += 0.1 * (float(steps) / hands - self._steps_per_hand)
        self._tick += 1
        return {"play/decisions-a-hand": self._steps_per_hand}

    def weights(self) -> Arrays:
        return {"policy": self._policy.copy(), "steps_per_hand": np.array([self._steps_per_hand])}

    def export(self) -> Arrays:
        # The table is of whole numbers, in which a NaN would not show.
        require_finite(self.state_dict(), f"at tick {self._tick:,}")
        # Where its own play never went, the current policy stands in for the average.
        return {"policy": self._regret_matching(self._average + np.float32(1e-15) * self._policy)}

    def adopt(self, exported: Arrays, tick: int) -> None:
        self._policy[:] = checked_table(self._layout, exported)
        self._tick = tick
        self._average[:] = self._policy * np.float32(_ADOPTED_VISITS / WHOLE)
        self._regrets[:] = self._average * self._rules["blinds"][1]

    def state_dict(self) -> Arrays:
        counts = {
            "steps_per_hand": np.array([self._steps_per_hand]),
            "tick": np.array([self._tick]),
        }
        return {"regrets": self._regrets, "average": self._average} | counts

    def load_state_dict(self, state: Arrays) -> None:
        self._regrets[:] = state["regrets"]
        self._average[:] = state["average"]
        self._policy = self._regret_matching(self._regrets)
        self._steps_per_hand = float(state["steps_per_hand"][0])
        self._tick = int(state["tick"][0])

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """Each finer class begins with the play of the coarser one that it was a part of."""
        state = earlier.state_dict()
        for name in ("regrets", "average"):
            state[name] = refined(self._rules, earlier._layout, self._layout, state[name])
        self.load_state_dict(state)

    def _walk(self, batch: Batch, rng: np.random.Generator) -> Arrays:
        """For an outside agent's hands, which come without their regrets."""
        deals = read_hands(self._rules, batch.records).deals
        return self._walker.regrets(self._policy, batch.weights_tick, deals, rng)

    def _regret_matching(self, weights: Array) -> Array:
        policy = np.empty(len(weights), np.uint16)
        for seat, rows in enumerate(self._rows):
            cells = self._layout.cells(seat)
            regrets.write_policy(rows.places, rows.priors, weights[cells], policy[cells])
        return policy
