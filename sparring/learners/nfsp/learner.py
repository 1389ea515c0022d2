"""The learner: a Q net on a circular buffer, and an average net on a reservoir."""

import copy
from collections.abc import Sequence

import numpy as np
import torch

from sparring.games.poker.engine import NO_MOVE
from sparring.games.poker.game import Poker
from sparring.interfaces import Array, Arrays, Batch, Learner
from sparring.learners import state
from sparring.learners.buffers import CircularBuffer, Reservoir
from sparring.learners.nfsp import experience, values
from sparring.learners.nfsp.experience import Transitions
from sparring.learners.nfsp.fit import Fit
from sparring.learners.nfsp.inputs import encode_views
from sparring.learners.nfsp.nets import Net, make_nets
from sparring.learners.nfsp.settings import NfspSettings
from sparring.learners.team import Team
from sparring.records import is_outside

# A small pot learns its value from a large one, which magnifies errors: unbounded, they diverge.
_MOST_POTS = 3
_MOST_BATCHES_AT_ONCE = 8


def balanced(counts: Array, balance: float) -> Array:
    """The weight of one row among `counts` [kinds] equal ones. All rows together weigh 1.

    The best fit is the same for any weights, but a rare decision is fitted far sooner.
    """
    weights = counts.clip(1).astype(np.float32) ** np.float32(-balance)
    return weights / np.float32(max(weights @ counts, 1))


class _Seat:
    """All that learns for one seat, or for both where they share."""

    def __init__(self, game: Poker, settings: NfspSettings, q: Net, average: Net) -> None:
        self._game, self._settings = game, settings
        self._recurrent = settings.net.recurrent_units > 0
        self._width = experience.view_width(game)
        self.replay = CircularBuffer(settings.q.buffer, experience.transition_width(game))
        kept = settings.average
        self.reservoir = Reservoir(kept.buffer, self._width + 1, kept.min_insert, kept.recency)
        self.q = Fit(q, settings.q, self.replay)
        self.average = Fit(average, settings.average, self.reservoir)
        self.target = copy.deepcopy(q)
        self._target_weights = state.gather_parameters([self.target])
        self.tick = 0

    def remember(self, transitions: Array, modes: Array, rng: np.random.Generator) -> None:
        self.replay.add(transitions)
        teaches = modes == experience.RESPONSE
        if self._settings.average.learn_exploration:
            teaches |= modes == experience.EXPLORING
        self.reservoir.add(transitions[teaches, : self._width + 1], rng)

    def update_q(self, rng: np.random.Generator) -> list[float]:
        """One tick's updates. Those that share a target net have their targets made together."""
        settings, losses = self._settings.q, list[float]()
        while left := settings.updates_per_tick - len(losses):
            until_copy = settings.target_every - self.q.updates % settings.target_every
            count = min(left, until_copy, _MOST_BATCHES_AT_ONCE)
            drawn = Transitions.unpack(self.q.draw(count, rng))
            columns = (drawn.views, drawn.actions, drawn.continues, self.returns(drawn))
            batches = zip(*(np.split(column, count) for column in columns), strict=True)
            losses += [self._descend_q(*batch) for batch in batches]
            if count == until_copy:
                self._target_weights.copy_(self.q.weights)
        return losses

    def _descend_q(self, views: Array, actions: Array, continues: Array, returns: Array) -> float:
        settings, net = self._settings.q, self.q.net
        inputs, row_of = encode_views(self._game, views, self._recurrent)
        stakes = values.stakes_at(self._game.rules, self._settings, inputs.tables, inputs.menus)
        taken = row_of * stakes.unit.shape[1] + actions
        units = stakes.unit.take(taken)
        unknown = np.flatnonzero(units)
        taken, gains = taken[unknown], returns - stakes.offset.take(row_of)
        targets = gains[unknown] / units[unknown]
        if settings.scale == "pot":
            bound = np.where(continues[unknown], _MOST_POTS, np.float32(np.inf))
            targets = targets.clip(-bound, bound)
        counts = np.bincount(taken, minlength=stakes.unit.size)
        means = (np.bincount(taken, targets, len(counts)) / counts.clip(1)).astype(np.float32)
        weights = balanced(counts, settings.balance) * np.float32(len(taken) / len(views))
        estimates = values.action_values(net(inputs), stakes.legal, settings.dueling)
        errors = estimates.reshape(-1) - net.tensor(means)
        # The spread of equal rows' targets adds to the loss, but not to its gradient.
        spread = float(np.square(targets - means.take(taken)).sum()) / len(views)
        return (
            self.q.descend(errors.square().dot(net.tensor(weights * counts.astype(np.float32))))
            + spread
        )

    @torch.no_grad()
    def returns(self, batch: Transitions) -> Array:
        """One-step targets [n] in chips: the payoff, or the value of the seat's next decision."""
        settings, returns = self._settings.q, batch.payoffs.copy()
        if batch.continues.any():
            views = batch.next_views[batch.continues]
            inputs, row_of = encode_views(self._game, views, self._recurrent)
            stakes = values.stakes_at(self._game.rules, self._settings, inputs.tables, inputs.menus)
            chips = choosing = values.chip_values(self.target(inputs), stakes, settings)
            if settings.double:
                choosing = values.chip_values(self.q.net(inputs), stakes, settings)
            response = values.best_response(
                self._game.rules, choosing, stakes, self._settings.temperature, self.tick
            )
            returns[batch.continues] = (response * chips).sum(axis=1)[row_of]
        return returns

    def update_average(self, rng: np.random.Generator) -> float:
        net = self.average.net
        lessons = self.average.draw(1, rng)
        inputs, row_of = encode_views(self._game, lessons[:, :-1], self._recurrent)
        taken = row_of * inputs.menus.shape[1] + lessons[:, -1]
        counts = np.bincount(taken, minlength=inputs.menus.size).reshape(inputs.menus.shape)
        weights = balanced(counts.sum(axis=1), self._settings.average.balance)
        shares = (weights[:, None] * counts).astype(np.float32).ravel()
        logits = net(inputs).masked_fill(net.tensor(inputs.menus == NO_MOVE), -1e9)
        return self.average.descend(-logits.log_softmax(dim=1).ravel().dot(net.tensor(shares)))


class NfspLearner(Learner):
    def __init__(self, game: Poker, settings: NfspSettings, seed: int, device: str) -> None:
        self._game, self._settings = game, settings
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._q = make_nets(game, settings.net, True, device)
            self._average = make_nets(game, settings.net, False, device)
        self.seats = [
            _Seat(game, settings, *nets) for nets in zip(self._q, self._average, strict=True)
        ]
        # Actors play whole hands, and size their batches by the last tick's mean length.
        self._steps_per_hand = 4.0

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        rng = np.random.default_rng(seed)
        parts = [experience.read_experience(self._game, self._settings, b, seed) for b in batches]
        transitions, seats, modes = map(np.concatenate, zip(*parts, strict=True))
        # An outside agent repeats one old response for a whole round, which would skew the average.
        if any(is_outside(batch.records) for batch in batches):
            modes[:] = experience.AVERAGE
        hands = sum(batch.records.num_rows for batch in batches)
        self._steps_per_hand = max(1.0, len(seats) / max(hands, 1))
        losses: dict[str, list[float]] = {"q_loss": [], "average_loss": []}
        for index, seat in enumerate(self.seats):
            own = slice(None) if len(self.seats) == 1 else seats == index
            seat.remember(transitions[own], modes[own], rng)
            if len(seat.replay):
                losses["q_loss"] += seat.update_q(rng)
            if len(seat.reservoir):
                updates = range(self._settings.average.updates_per_tick)
                losses["average_loss"] += [seat.update_average(rng) for _ in updates]
            seat.tick += 1
        return {name: sum(found) / len(found) for name, found in losses.items() if found}

    def join(self, team: Team) -> None:
        for seat in self.seats:
            seat.q.team = seat.average.team = team

    def rows_per_tick(self) -> int:
        fits = self._settings.q, self._settings.average
        return len(self.seats) * sum(fit.batch * fit.updates_per_tick for fit in fits)

    def weights(self) -> Arrays:
        fits = [*(seat.average for seat in self.seats), *(seat.q for seat in self.seats)]
        return {
            "parameters": torch.cat([fit.weights for fit in fits]).cpu().numpy(),
            "steps_per_hand": np.array([self._steps_per_hand]),
        }

    def export(self) -> Arrays:
        return state.module_arrays(torch.nn.ModuleList(self._average))

    def adopt(self, exported: Arrays, tick: int) -> None:
        state.load_module(torch.nn.ModuleList(self._average), exported)
        for seat in self.seats:
            seat.tick = tick
            seat.average.updates = tick * self._settings.average.updates_per_tick

    def save(self) -> Arrays:
        saved = {
            "steps_per_hand": np.array([self._steps_per_hand]),
            "tick": np.array([self.seats[0].tick]),
        }
        for index, seat in enumerate(self.seats):
            saved |= state.nest(f"{index}/q", seat.q.save())
            saved |= state.nest(f"{index}/average", seat.average.save())
            saved |= state.nest(f"{index}/target", state.module_arrays(seat.target))
        return saved

    def restore(self, saved: Arrays, /) -> None:
        self._steps_per_hand = float(saved["steps_per_hand"][0])
        for index, seat in enumerate(self.seats):
            seat.tick = int(saved["tick"][0])
            seat.q.restore(state.unnest(f"{index}/q", saved))
            seat.average.restore(state.unnest(f"{index}/average", saved))
            state.load_module(seat.target, state.unnest(f"{index}/target", saved))
