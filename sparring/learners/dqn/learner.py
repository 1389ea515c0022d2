"""The learner: double, dueling Q-learning with a target net."""

import torch
from torch import Tensor
from torch.nn import functional

from sparring.core.arrays import Arrays
from sparring.core.spec import Spec
from sparring.learners.dqn.settings import DqnSettings
from sparring.learners.model_free.learner import ReplayingLearner
from sparring.learners.model_free.net import ActorCritic, make_net
from sparring.learning.losses import logit_mask
from sparring.learning.optimizer import Optimizer
from sparring.learning.replay import Sample


class DqnLearner(ReplayingLearner):
    _net: ActorCritic

    def __init__(self, spec: Spec, settings: DqnSettings, seed: int, device: str) -> None:
        net, self._target = (make_net(spec, settings.net, seed, device) for _ in range(2))
        self._optimizer = Optimizer(net.parameters(), settings.fit)
        self._settings = settings
        others = {"target": self._target, "optimiser": self._optimizer}
        super().__init__(net, settings, settings.td_steps, seed, **others)

    def adopt(self, exported: Arrays, tick: int) -> None:
        super().adopt(exported, tick)
        self._target.load_state_dict(self._net.state_dict())

    def loss(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """With each transition's TD error."""
        net, rows = self._net, sample.rows
        teams = net.tensor(rows["team"])
        with torch.no_grad():
            next_inputs = net.prepare(rows["next_observation"])
            target_q = choosing_q = _dueling_q(self._target, next_inputs, teams)
            if self._settings.double:
                choosing_q = _dueling_q(net, next_inputs, teams)
            best = (choosing_q + net.tensor(logit_mask(rows["next_legal"]))).argmax(1, keepdim=True)
            rewards = net.tensor(rows["reward"])
            discounts = net.tensor(rows["discount"])
            targets = rewards.addcmul(discounts, target_q.gather(1, best)[:, 0])
        values = _dueling_q(net, net.prepare(rows["observation"]), teams)
        taken = values.gather(1, net.tensor(rows["action"]))[:, 0]
        losses = functional.smooth_l1_loss(taken, targets, reduction="none")
        return losses.dot(net.tensor(sample.weights / len(losses))), taken.detach() - targets

    def _train(self, sample: Sample) -> dict[str, Tensor]:
        loss, errors = self.loss(sample)
        self._optimizer.step(loss)
        if self._settings.replay.priority:
            self._buffer.update_priorities(sample.places, errors)
        if int(self._optimizer.updates) % self._settings.target_every == 0:
            self._target.load_state_dict(self._net.state_dict())
        return {"q": loss.detach()}


def _dueling_q(net: ActorCritic, inputs: Tensor, teams: Tensor) -> Tensor:
    advantages, values = net.forward(inputs, teams, None)
    return advantages + (values - advantages.mean(dim=1))[:, None]
