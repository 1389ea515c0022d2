"""The one update of PPO, A2C and REINFORCE. A learner supplies minibatches, and its net's terms."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.core.trajectory_records import FORCED
from sparring.learners.ppo.settings import UpdateSettings
from sparring.learning import losses
from sparring.learning.optimizer import Optimizer
from sparring.learning.returns import gae


class Estimates(NamedTuple):
    """Each is [decisions], in the game's own units."""

    values: Array
    advantages: Array
    returns: Array


class Minibatch(NamedTuple):
    inputs: Any  # what the learner's `evaluate` takes
    old_log_probs: Tensor  # [decisions], as recorded when acting
    advantages: Tensor  # [decisions]
    share: float = 1.0  # of the whole minibatch, where several learners split it


class Evaluation(NamedTuple):
    log_probs: Tensor  # [decisions], of the actions that were taken
    other_losses: Tensor  # the value loss and the regulariser, weighted
    metrics: dict[str, Tensor]


class PolicyGradient(ABC):
    _settings: UpdateSettings
    _optimizer: Optimizer

    @abstractmethod
    def evaluate(self, inputs: Any) -> Evaluation: ...

    def _after_step(self) -> None:  # noqa: B027
        pass

    def _estimate(
        self, rewards: Array, values: Array, next_values: Array, terminated: Array, truncated: Array
    ) -> Estimates:
        steps = rewards, values, next_values, terminated, truncated
        advantages = gae(*steps, discount=self._settings.discount, trace=self._settings.gae_lambda)
        return Estimates(values, advantages, advantages + values)

    def loss(self, batch: Minibatch) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The total, the log of each action's probability ratio, and what is logged."""
        log_probs, other_losses, metrics = self.evaluate(batch.inputs)
        log_ratios = (log_probs - batch.old_log_probs) * (batch.old_log_probs != FORCED)
        if self._settings.clip:
            policy = losses.clipped_loss(log_ratios, batch.advantages, self._settings.clip)
        else:
            policy = losses.policy_gradient_loss(log_probs, log_ratios, batch.advantages)
        return policy + other_losses, log_ratios, {"policy": policy, **metrics}

    def _optimize(
        self, minibatches: Callable[[], Iterable[Minibatch]], estimates: Sequence[Estimates]
    ) -> dict[str, float]:
        """`minibatches` gives those of one epoch."""
        logged: dict[str, list[Tensor]] = defaultdict(list)
        log_ratios_by_epoch = []
        for _ in range(self._settings.epochs):
            epoch = []
            for batch in minibatches():
                loss, log_ratios, metrics = self.loss(batch)
                self._optimizer.step(loss, batch.share)
                self._after_step()
                epoch.append(log_ratios.detach())
                for name, metric in metrics.items():
                    logged[name].append(metric.detach())
            log_ratios_by_epoch.append(torch.cat(epoch))
        means = {name: float(torch.stack(found).mean()) for name, found in logged.items()}
        return means | self._diagnostics(log_ratios_by_epoch, estimates)

    def _diagnostics(
        self, log_ratios_by_epoch: list[Tensor], estimates: Sequence[Estimates]
    ) -> dict[str, float]:
        found = {"ppo/approx_kl": losses.approx_kl(log_ratios_by_epoch[-1])}
        if self._settings.clip:
            log_ratios = torch.cat(log_ratios_by_epoch)
            found["ppo/clip_fraction"] = losses.clip_fraction(log_ratios, self._settings.clip)
        values = np.concatenate([each.values for each in estimates])
        returns = np.concatenate([each.returns for each in estimates])
        explained = losses.explained_variance(values, returns)
        if explained is not None:
            found["ppo/explained_variance"] = explained
        return found
