"""Policy gradients for any game: one actor-critic net, and minibatches shuffled in each epoch."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.core.arrays import Array, Arrays, ragged_indices
from sparring.core.records import Batch
from sparring.core.spec import Spec
from sparring.core.trajectories import Trajectories
from sparring.core.trajectory_records import FORCED, TrajectoryColumns
from sparring.learners.lineups import IMITATION_REUSE
from sparring.learners.model_free.learner import ModelFreeLearner
from sparring.learners.model_free.net import ActorCritic, make_net
from sparring.learners.ppo.policy import LOG_ROOT_TWO_PI, used_heads
from sparring.learners.ppo.settings import ReinforceSettings
from sparring.learners.ppo.update import Estimates, Evaluation, Minibatch, PolicyGradient
from sparring.learning import tensors
from sparring.learning.distributed import ProcessGroup
from sparring.learning.losses import CAUGHT_UP, logit_mask, mixed_kl
from sparring.learning.optimizer import Optimizer

# Of observations, in one pass of the critic. It bounds the memory.
_NUMBERS_AT_ONCE = 1 << 20
# How far a tick moves the values' normalisation towards its own returns.
_POPART_STEP = 0.1


class Rollout(NamedTuple):
    """A row for each decision."""

    observations: Tensor
    teams: Tensor
    logit_mask: Tensor
    actions: Tensor
    used_heads: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    value_targets: Tensor
    magnet_logits: Tensor  # of no width without a magnet

    def minibatch(self, lengths: Array | None = None, share: float = 1.0) -> Minibatch:
        """A recurrent net needs the `lengths` of the trajectories that the rows make up."""
        return Minibatch((self, lengths), self.old_log_probs, self.advantages, share)


class PpoLearner(ModelFreeLearner, PolicyGradient):
    _net: ActorCritic
    _settings: ReinforceSettings

    def __init__(self, spec: Spec, settings: ReinforceSettings, seed: int, device: str) -> None:
        net = make_net(spec, settings.net, seed, device)
        self._optimizer = Optimizer(net.parameters(), settings.fit)
        self._settings = settings
        # A running mean of the net, which is served.
        self._averaged = make_net(spec, settings.net, seed, device) if settings.averaging else net
        super().__init__(net, optimiser=self._optimizer)

    def export(self) -> Arrays:
        return tensors.module_arrays(self._averaged)

    def adopt(self, exported: Arrays, tick: int) -> None:
        for net in (self._net, self._averaged):
            tensors.load_module(net, exported)

    def state_dict(self) -> Arrays:
        averaged = tensors.nest("averaged", self.export()) if self._settings.averaging else {}
        return super().state_dict() | averaged

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        if self._settings.averaging:
            # The last run may have kept no average.
            averaged = tensors.unnest("averaged", state) or tensors.unnest("net", state)
            tensors.load_module(self._averaged, averaged)

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """Distillation: it learns the earlier net's policy and values, on that net's games."""
        rng, net, teacher = np.random.default_rng(seed), self._net, earlier._averaged
        self._steps_per_game = earlier._steps_per_game
        for each in (net, self._averaged):
            tensors.inherit(each, teacher)
        self._optimizer.schedule_offset = int(earlier._optimizer.updates)
        for _ in range(ticks):
            trajectories, teams = TrajectoryColumns(net.spec).read_learners([play().records])
            rollout, divergences = earlier.rollout(trajectories, teams)[0], []
            for batch in self._minibatches(rollout, trajectories.lengths, rng):
                divergence, value_loss = self._distillation_losses(teacher, *batch.inputs)
                self._optimizer.step(divergence + self._settings.value_weight * value_loss)
                self._after_step()
                divergences.append(divergence.detach())
            if float(torch.stack(divergences).mean()) < CAUGHT_UP:
                break
        self._optimizer.absorb_offset()

    def _distillation_losses(
        self, teacher: ActorCritic, rows: Rollout, lengths: Array | None
    ) -> tuple[Tensor, Tensor]:
        net = self._net
        outputs, values = net.forward(rows.observations, rows.teams, lengths)
        with torch.no_grad():
            taught, wanted = teacher.forward(rows.observations, rows.teams, lengths)
        if teacher.log_spread is None:
            taught, outputs = taught + rows.logit_mask, outputs + rows.logit_mask
            divergence = magnet_loss(net.spec, taught, outputs, rows.used_heads, 0)
        else:
            errors = (outputs - taught) * (-teacher.log_spread.detach()).exp()
            divergence = errors.square().sum(dim=1).mean() / 2
        return divergence, functional.mse_loss(values, wanted)

    def join(self, process_group: ProcessGroup) -> None:
        self._optimizer.process_group = process_group

    def _learn(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        rollout, estimates = self.rollout(trajectories, teams)
        metrics = self._optimize(
            lambda: self._minibatches(rollout, trajectories.lengths, rng), [estimates]
        )
        self.rows_trained += self._settings.epochs * len(rollout.actions)
        # Only now, so that the net that learned saw what the net that acted saw.
        self._net.update_normaliser(trajectories.observations)
        return metrics

    def _imitate(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        """Behaviour cloning of the teacher's own moves, while the critic learns their returns."""
        self._net.update_normaliser(trajectories.observations)
        rollout, losses = self.rollout(trajectories, teams)[0], []
        for _ in range(IMITATION_REUSE * self._settings.epochs):
            for batch in self._minibatches(rollout, trajectories.lengths, rng):
                log_probs, other_losses, _ = self.evaluate(batch.inputs)
                cloning = -(log_probs * (batch.old_log_probs == 0)).mean()
                self._optimizer.step(cloning + other_losses, batch.share)
                self._after_step()
                losses.append(cloning.detach())
            self.rows_trained += len(rollout.actions)
        return {"imitation": float(torch.stack(losses).mean())}

    def _after_step(self) -> None:
        if share := self._settings.averaging:
            self._optimizer.update_average(self._net, self._averaged, share)

    def rollout(self, trajectories: Trajectories, teams: Array) -> tuple[Rollout, Estimates]:
        net, rows = self._net, trajectories.decisions()
        observations = net.prepare(trajectories.observations)
        teams = teams.repeat(trajectories.lengths + 1)
        inputs = observations, net.tensor(teams), trajectories.lengths + 1
        values = (_in_parts(net, *inputs)[1] * net.value_spread + net.value_mean).cpu().numpy()
        magnet = observations.new_zeros((len(observations), 0))
        if self._settings.magnet.weight:
            share = self._settings.magnet.average_after(int(self._optimizer.updates))
            magnet = _in_parts(self._averaged, *inputs)[0] * share
        estimates = self._estimate(
            trajectories.rewards, values[rows], values[rows + 1], *trajectories.endings()
        )
        # Neither net learns from an exploring start. What follows it is the policy's own play.
        chosen = trajectories.log_probabilities != FORCED
        advantages = estimates.advantages * chosen
        returns = np.where(chosen, estimates.returns, estimates.values)
        advantages = (advantages - advantages.mean()) / (advantages.std() + np.float32(1e-8))
        rollout = Rollout(
            observations=observations.index_select(0, net.tensor(rows)),
            teams=net.tensor(teams[rows]),
            logit_mask=net.tensor(logit_mask(trajectories.legal[rows])),
            actions=net.tensor(trajectories.actions),
            used_heads=net.tensor(used_heads(net.spec, trajectories.actions)),
            old_log_probs=net.tensor(trajectories.log_probabilities),
            advantages=net.tensor(advantages * chosen),
            value_targets=net.tensor(self._normalised_returns(returns)),
            magnet_logits=magnet.index_select(0, net.tensor(rows)),
        )
        return rollout, estimates

    def evaluate(self, inputs: tuple[Rollout, Array | None]) -> Evaluation:
        net, settings = self._net, self._settings
        rows, lengths = inputs
        outputs, values = net.forward(rows.observations, rows.teams, lengths)
        if net.log_spread is None:
            logits = outputs + rows.logit_mask
            log_probs, entropy = categorical(net.spec, logits, rows.actions, rows.used_heads)
        else:
            log_probs, entropy = gaussian(outputs, net.log_spread, rows.actions)
        value_loss = functional.mse_loss(values, rows.value_targets)
        other_losses = settings.value_weight * value_loss
        if settings.entropy:
            other_losses = other_losses.sub(entropy, alpha=settings.entropy)
        metrics = {"value": value_loss, "play/entropy": entropy}
        if settings.magnet.weight:
            magnet = rows.magnet_logits + rows.logit_mask
            metrics["magnet"] = magnet_loss(
                net.spec, logits, magnet, rows.used_heads, settings.magnet.barrier
            )
            other_losses = other_losses.add(metrics["magnet"], alpha=settings.magnet.weight)
        return Evaluation(log_probs, other_losses, metrics)

    def _normalised_returns(self, returns: Array) -> Array:
        """PopArt, so that one set of settings suits games whose rewards differ in size."""
        net = self._net
        step = _POPART_STEP if int(self._optimizer.updates) else 1.0
        mean = (1 - step) * float(net.value_mean) + step * float(returns.mean())
        variance = (1 - step) * float(net.value_spread) ** 2
        variance += step * float(np.square(returns - mean).mean())
        std = max(variance**0.5, 1e-2)
        net.rescale_values(mean, std)
        return np.asarray((returns - mean) / std, np.float32)

    def _minibatches(
        self, rollout: Rollout, lengths: Array, rng: np.random.Generator
    ) -> Iterator[Minibatch]:
        """Of about equal size. Those of a recurrent net are whole trajectories."""
        total = int(lengths.sum())
        count = max(1, round(total / self._settings.fit.batch))
        groups: list[Array | None] = [None] * count
        if self._net.memory_size:
            shuffled = rng.permutation(len(lengths))
            order = ragged_indices((np.cumsum(lengths) - lengths)[shuffled], lengths[shuffled])
            parts = np.array_split(lengths[shuffled], min(count, len(lengths)))
            groups = list(parts)
            sizes = [int(part.sum()) for part in parts]
        else:
            order = rng.permutation(total)
            sizes = np.diff(np.arange(count + 1) * total // count).tolist()
        index = self._net.tensor(order)
        columns = [column.index_select(0, index).split(sizes) for column in rollout]
        for group, *rows in zip(groups, *columns, strict=True):
            yield self._shard(Rollout(*rows), group)

    def _shard(self, rows: Rollout, lengths: Array | None) -> Minibatch:
        """This learner's part of a minibatch, in whole trajectories if it has lengths."""
        group, count = self._optimizer.process_group, len(rows.actions)
        divisible = count if lengths is None else len(lengths)
        if group.size == 1 or divisible < group.size:
            return rows.minibatch(lengths, 1 / group.size)
        own = group.shard(divisible).rows
        if lengths is not None:
            start = int(lengths[: own.start].sum())
            lengths = lengths[own]
            own = slice(start, start + int(lengths.sum()))
        share = (own.stop - own.start) / count
        return Rollout(*(column[own] for column in rows)).minibatch(lengths, share)


@torch.no_grad()
def _in_parts(
    net: ActorCritic, observations: Tensor, teams: Tensor, lengths: Array
) -> tuple[Tensor, Tensor]:
    """The net's outputs and values, a few trajectories at a time."""
    ends, found = np.cumsum(lengths), []
    parts = min(len(lengths), -(-observations.numel() // _NUMBERS_AT_ONCE))
    for part in np.array_split(np.arange(len(lengths)), parts):
        rows = slice(ends[part[0]] - lengths[part[0]], ends[part[-1]])
        found.append(net.forward(observations[rows], teams[rows], lengths[part]))
    outputs, values = zip(*found, strict=True)
    return torch.cat(outputs), torch.cat(values)


def magnet_loss(spec: Spec, logits: Tensor, magnet: Tensor, used: Tensor, barrier: float) -> Tensor:
    """The mean over rows, summed over the heads that were `used` [n, heads]."""
    sizes = [head.size for head in spec.heads]
    by_head = [
        mixed_kl(ours.log_softmax(dim=1), theirs.log_softmax(dim=1), barrier)
        for ours, theirs in zip(logits.split(sizes, dim=1), magnet.split(sizes, dim=1), strict=True)
    ]
    return (torch.stack(by_head, dim=1) * used).sum() / len(used)


def categorical(spec: Spec, logits: Tensor, actions: Tensor, used: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probabilities [n] of `actions` [n, heads], and the mean entropy of the used heads."""
    if spec.width == 1:
        log_probs = logits.log_softmax(dim=1)
        entropy = (log_probs.exp() * log_probs).sum() / -len(log_probs)
        return log_probs.gather(1, actions)[:, 0], entropy
    # Choices first: reductions over a short last axis are several times slower.
    heads = logits.T.contiguous().split([head.size for head in spec.heads])
    by_head = [head.log_softmax(dim=0) for head in heads]
    taken = torch.cat(
        [head.gather(0, row[None]) for head, row in zip(by_head, actions.T, strict=True)]
    )
    negative_entropies = torch.stack([(head.exp() * head).sum(dim=0) for head in by_head])
    return (taken * used.T).sum(dim=0), (negative_entropies * used.T).sum() / -len(used)


def gaussian(means: Tensor, log_std: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The log-densities [n] of `actions` [n, numbers], and the entropy."""
    constant = (log_std + LOG_ROOT_TWO_PI).sum()
    squares = ((actions - means) * (-log_std).exp()).square().sum(dim=1)
    return squares * -0.5 - constant, constant + len(log_std) / 2
