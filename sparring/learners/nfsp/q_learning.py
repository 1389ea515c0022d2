"""The best response: a double, dueling Q net that learns from a circular buffer."""

import copy

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.games.poker.game import Poker
from sparring.learners.nfsp import values
from sparring.learners.nfsp.experience import Transitions
from sparring.learners.nfsp.inputs import encode_views
from sparring.learners.nfsp.nets import Net
from sparring.learners.nfsp.settings import NfspSettings
from sparring.learners.nfsp.trainer import Trainer
from sparring.learning import tensors
from sparring.learning.storage import MemoryStorage

# A small pot learns its value from a large one, which magnifies errors: unbounded, they diverge.
_MAX_POTS = 3
_MAX_BATCHES_AT_ONCE = 8


def balanced(counts: Array, balance: float) -> Array:
    """The weight of one row among `counts` [kinds] equal ones. All rows together weigh 1.

    The best fit is the same for any weights, but a rare decision is fitted far sooner.
    """
    weights = counts.clip(1).astype(np.float32) ** np.float32(-balance)
    return weights / np.float32(max(weights @ counts, 1))


class QLearning:
    def __init__(self, game: Poker, settings: NfspSettings, q: Net) -> None:
        self._game = game
        self._settings = settings
        self._recurrent = settings.net.recurrent_units > 0
        self.q = Trainer(q, settings.q, MemoryStorage(settings.q.buffer))
        self.target = copy.deepcopy(q)
        self._target_weights = tensors.gather_parameters([self.target])
        self.tick = 0

    def update_q(self, rng: np.random.Generator) -> list[Tensor]:
        """One tick's updates. Those that share a target net have their targets made together."""
        settings, optimizer = self._settings.q, self.q.optimizer
        losses: list[Tensor] = []
        while len(losses) < settings.updates_per_tick:
            optimizer.finish_step()
            until_copy = settings.target_every - int(optimizer.updates) % settings.target_every
            count = min(settings.updates_per_tick - len(losses), until_copy, _MAX_BATCHES_AT_ONCE)
            drawn = Transitions.unpack(self.q.sample(count, rng))
            columns = (drawn.views, drawn.actions, drawn.continues, self.returns(drawn))
            batches = zip(*(np.split(column, count) for column in columns), strict=True)
            losses += [self._train_q(*batch) for batch in batches]
            if count == until_copy:
                optimizer.finish_step()
                self._target_weights.copy_(optimizer.weights)
        return losses

    def _train_q(self, views: Array, actions: Array, continues: Array, returns: Array) -> Tensor:
        self.q.optimizer.finish_step()
        settings, net = self._settings.q, self.q.net
        inputs, row_of = encode_views(self._game, views, self._recurrent)
        scale = values.value_scale(self._game.rules, self._settings, inputs.tables, inputs.menus)
        taken = row_of * scale.unit.shape[1] + actions
        units = scale.unit.take(taken)
        unknown = np.flatnonzero(units)
        taken = taken[unknown]
        gains = returns - scale.offset.take(row_of)
        targets = gains[unknown] / units[unknown]
        if settings.scale == "pot":
            bound = np.where(continues[unknown], _MAX_POTS, np.float32(np.inf))
            targets = targets.clip(-bound, bound)
        counts = np.bincount(taken, minlength=scale.unit.size)
        means = (np.bincount(taken, targets, len(counts)) / counts.clip(1)).astype(np.float32)
        weights = balanced(counts, settings.balance) * np.float32(len(taken) / len(views))
        estimates = values.action_values(net(inputs), scale.legal, settings.dueling)
        errors = estimates.reshape(-1) - net.tensor(means)
        loss = errors.square().dot(net.tensor(weights * counts.astype(np.float32)))
        # The variance of equal rows' targets adds to the loss, but not to its gradient.
        variance = float(np.square(targets - means.take(taken)).sum()) / len(views)
        return self.q.start_step(loss) + variance

    @torch.no_grad()
    def returns(self, batch: Transitions) -> Array:
        """One-step targets [n] in chips: the payoff, or the value of the seat's next decision."""
        settings, returns = self._settings.q, batch.payoffs.copy()
        if batch.continues.any():
            views = batch.next_views[batch.continues]
            inputs, row_of = encode_views(self._game, views, self._recurrent)
            scale = values.value_scale(
                self._game.rules, self._settings, inputs.tables, inputs.menus
            )
            chips = choosing = values.chip_values(self.target(inputs), scale, settings)
            if settings.double:
                choosing = values.chip_values(self.q.net(inputs), scale, settings)
            response = values.best_response(
                self._game.rules, choosing, scale, self._settings.temperature, self.tick
            )
            returns[batch.continues] = (response * chips).sum(axis=1)[row_of]
        return returns
