"""The adapter: Sparring's replay and optimiser around a loss of TorchRL's."""

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.arrays import Array, Arrays
from sparring.core.spec import Spec
from sparring.core.trajectories import Trajectories
from sparring.learners.model_free.learner import ReplayingLearner
from sparring.learners.model_free.net import team_input
from sparring.learners.torchrl.objectives import Objective
from sparring.learners.torchrl.policy import make_net
from sparring.learners.torchrl.settings import Td3Settings, TorchRlSettings
from sparring.learning.optimizer import Optimizer
from sparring.learning.replay import Sample
from sparring.learning.tensors import torch_seed

# At a bound itself, the likelihood of a squashed action is not finite.
_LARGEST_ACTION = 0.999


class TorchRlLearner(ReplayingLearner):
    def __init__(self, spec: Spec, settings: TorchRlSettings, seed: int, device: str) -> None:
        with torch_seed(seed):
            self._objective = Objective(spec.size + spec.sides - 1, spec.width, settings, device)
        actor = list(self._objective.actor.parameters())
        every = self._objective.loss.parameters()
        others = [each for each in every if not any(each is own for own in actor)]
        self._groups = [actor, [each for each in others if each.requires_grad]]
        self._optimizers = [Optimizer(group, settings.fit) for group in self._groups]
        # The loss's own state_dict also holds things that are not tensors.
        held = nn.ParameterList([*actor, *others])
        for name, tensor in self._objective.loss.named_buffers():
            if name.startswith("target_") and "params" in name:
                held.register_buffer(name.replace(".", "-"), tensor)
        self._actor_every = settings.actor_every if isinstance(settings, Td3Settings) else 1
        net = make_net(spec, settings, seed, device)
        optimizers = nn.ModuleList(self._optimizers)
        super().__init__(net, settings, 1, seed, objective=held, optimisers=optimizers)
        _copy(self._objective.actor, net)

    def adopt(self, exported: Arrays, tick: int) -> None:
        super().adopt(exported, tick)
        _copy(self._net, self._objective.actor)
        self._objective.reset_targets()

    def _learn(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        device = self._net.head.weight.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(int(rng.integers(2**63)))
            found = super()._learn(trajectories, teams, rng)
        _copy(self._objective.actor, self._net)
        return found

    def _train(self, sample: Sample) -> dict[str, Tensor]:
        net, rows = self._net, sample.rows
        actor, critics = self._optimizers
        terminated = net.tensor(rows["terminated"][:, None])
        next_step = {
            "observation": self._inputs(rows["next_observation"], rows["team"]),
            "reward": net.tensor(rows["reward"][:, None]),
            "terminated": terminated,
            "done": terminated | net.tensor(rows["truncated"][:, None]),
        }
        actions = net.tensor(rows["action"].clip(-_LARGEST_ACTION, _LARGEST_ACTION))
        inputs = self._inputs(rows["observation"], rows["team"])
        losses = self._objective.losses(inputs, actions, next_step)
        stacked = torch.stack(list(losses.values()))
        first = len(self._groups[0])
        learned = [*self._groups[0], *self._groups[1]]
        gradients = torch.autograd.grad(stacked.sum(), learned, materialize_grads=True)
        critics.apply_gradients(gradients[first:])
        if int(critics.updates) % self._actor_every == 0:
            actor.apply_gradients(gradients[:first])
        self._objective.update_targets()
        return dict(zip(losses, stacked.detach(), strict=True))

    def _inputs(self, observations: Array, teams: Array) -> Tensor:
        inputs = self._net.prepare(observations).flatten(1)
        if self._net.spec.sides == 1:
            return inputs
        return torch.cat([inputs, team_input(self._net.spec, self._net.tensor(teams))], dim=1)


@torch.no_grad()
def _copy(source: nn.Module, into: nn.Module) -> None:
    for given, taking in zip(source.parameters(), into.parameters(), strict=True):
        taking.copy_(given)
