"""What PPO does otherwise in poker: equal information states are evaluated once, a KL penalty to
a magnet stands in for entropy, and a running mean of the policy's weights is served."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import SparringError
from sparring.core.learner import Learner
from sparring.core.records import Batch
from sparring.games.poker.game import Poker
from sparring.learners.nfsp import experience, values
from sparring.learners.nfsp.inputs import Inputs, encode_views
from sparring.learners.nfsp.nets import make_nets
from sparring.learners.nfsp.q_learning import balanced
from sparring.learners.ppo.settings import PokerPpoSettings
from sparring.learners.ppo.update import Estimates, Evaluation, Minibatch, PolicyGradient
from sparring.learning import tensors
from sparring.learning.losses import logit_mask, mixed_kl
from sparring.learning.optimizer import Optimizer


class InformationStates(NamedTuple):
    """The distinct ones among the decisions of a minibatch."""

    inputs: Inputs
    logit_mask: Tensor  # [states, actions]
    magnet_log_probs: Tensor  # [states, actions]
    weights: Tensor  # [states], which sum to 1
    value_targets: Tensor  # [states]
    taken: Tensor  # [decisions]: flat indices into [states, actions]


class PokerPpoLearner(Learner, PolicyGradient):
    _settings: PokerPpoSettings

    def __init__(self, game: Poker, settings: PokerPpoSettings, seed: int, device: str) -> None:
        self._game = game
        self._settings = settings
        self._nfsp_settings = settings.as_nfsp()
        self._log_prior = np.log(settings.magnet.weights(game.rules))
        with tensors.torch_seed(seed):
            (self._policy,) = make_nets(game, settings.net, False, device)
            (self._critic,) = make_nets(game, settings.net, True, device)
        # The policy starts near the prior.
        with torch.no_grad():
            last = self._policy.head.layers[-1]
            last.get_parameter("weight").mul_(0.1)
            last.get_parameter("bias").copy_(torch.from_numpy(self._log_prior))
        self._served = nn.ModuleList([copy.deepcopy(self._policy)])
        nets = nn.ModuleList([self._policy, self._critic])
        self._optimizer = Optimizer(nets.parameters(), settings.fit)
        self._modules = {"nets": nets, "served": self._served, "optimiser": self._optimizer}
        # Actors play whole hands, and size their batches by the last tick's mean length.
        self._steps_per_hand = 4.0
        self._tick = self._rows = 0

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        parts = [self._minibatch(*part) for batch in batches for part in self._split(batch, seed)]
        minibatches, estimates = zip(*parts, strict=True)
        metrics = self._optimize(lambda: minibatches, estimates)
        steps = sum(len(each.advantages) for each in minibatches)
        self._steps_per_hand = max(1.0, steps / sum(batch.records.num_rows for batch in batches))
        self._rows = steps * self._settings.epochs
        self._tick += 1
        return metrics

    def evaluate(self, inputs: InformationStates) -> Evaluation:
        magnet, states = self._settings.magnet, inputs
        log_probs = (self._policy(states.inputs) + states.logit_mask).log_softmax(dim=1)
        kl = mixed_kl(log_probs, states.magnet_log_probs, magnet.barrier).dot(states.weights)
        errors = self._critic(states.inputs)[:, -1] - states.value_targets
        value_loss = errors.square().dot(states.weights)
        return Evaluation(
            log_probs.ravel().index_select(0, states.taken),
            value_loss + magnet.at(self._tick) * kl,
            {"value": value_loss, "magnet": kl},
        )

    def _after_step(self) -> None:
        self._optimizer.update_average(self._policy, self._served[0], self._settings.averaging)

    def weights(self) -> Arrays:
        flat = self._optimizer.weights.cpu().numpy().copy()
        return {"parameters": flat, "steps_per_hand": np.array([self._steps_per_hand])}

    def export(self) -> Arrays:
        return tensors.module_arrays(self._served)

    def adopt(self, exported: Arrays, tick: int) -> None:
        for nets in (self._served, nn.ModuleList([self._policy])):
            tensors.load_module(nets, exported)
        self._tick = tick

    def state_dict(self) -> Arrays:
        counts = {
            "steps_per_hand": np.array([self._steps_per_hand]),
            "tick": np.array([self._tick]),
        }
        return tensors.modules_arrays(self._modules) | counts

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_modules(self._modules, state)
        self._steps_per_hand = float(state["steps_per_hand"][0])
        self._tick = int(state["tick"][0])

    def rows_per_tick(self) -> int:
        return self._rows

    def _split(self, batch: Batch, seed: int) -> Iterator[tuple[Array, Array]]:
        """The transitions and recorded log-probabilities of each minibatch, in whole hands."""
        rows, seats, _ = experience.read_experience(self._game, self._nfsp_settings, batch, seed)
        steps = batch.records["steps"].to_numpy().astype(np.int64)
        policies = batch.records["policy"].combine_chunks().flatten().to_numpy()
        if not len(rows) == steps.sum() == len(policies) // len(self._log_prior):
            raise SparringError("The learner was given records that cannot be replayed.")
        actions = rows[:, experience.view_width(self._game)]
        taken = policies.reshape(len(rows), -1)[np.arange(len(rows)), actions].astype(np.float32)
        # Half precision rounds the least likely actions to 0.
        log_probs = np.log(np.maximum(taken, 1e-7))
        count = min(len(steps), max(1, round(len(rows) / self._settings.fit.batch)))
        ends = np.cumsum(steps)[np.arange(1, count + 1) * len(steps) // count - 1]
        for start, stop in itertools.pairwise([0, *ends]):
            # Seat by seat, the decisions of a hand follow one another.
            order = start + np.argsort(seats[start:stop], kind="stable")
            yield rows.take(order, axis=0), log_probs[order]

    @torch.no_grad()
    def _minibatch(self, rows: Array, old_log_probs: Array) -> tuple[Minibatch, Estimates]:
        settings, tensor = self._settings, self._critic.tensor
        played = experience.Transitions.unpack(rows)
        inputs, state_of = encode_views(self._game, played.views, settings.net.recurrent_units > 0)
        scale = values.value_scale(
            self._game.rules, self._nfsp_settings, inputs.tables, inputs.menus
        )
        units = scale.temperature_unit[:, 0]
        chips = (self._critic(inputs)[:, -1].cpu().numpy() * units)[state_of]
        last = ~played.continues
        estimates = self._estimate(played.payoffs * last, chips, np.roll(chips, -1), last, last)

        visits = np.bincount(state_of)
        weights = balanced(visits, settings.balance)
        mean_returns = np.bincount(state_of, estimates.returns) / visits
        mask = tensor(logit_mask(scale.legal))
        magnet = tensor(self._log_prior)
        if settings.magnet.average:
            magnet = torch.lerp(magnet, self._served[0](inputs), settings.magnet.average)
        states = InformationStates(
            inputs=inputs,
            logit_mask=mask,
            magnet_log_probs=(magnet + mask).log_softmax(dim=1),
            weights=tensor((visits * weights).astype(np.float32)),
            value_targets=tensor((mean_returns / units).astype(np.float32)),
            taken=tensor(state_of * len(self._log_prior) + played.actions),
        )
        advantages = estimates.advantages * (len(rows) * weights / units)[state_of]
        return Minibatch(states, tensor(old_log_probs), tensor(advantages)), estimates
