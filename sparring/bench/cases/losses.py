"""A loss and its gradient, beside TorchRL. Both have separate nets of three layers of 128."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch

from sparring.bench.case import Case, Work
from sparring.core.spec import Head, Spec
from sparring.learners.dqn.learner import DqnLearner
from sparring.learners.dqn.settings import DqnSettings
from sparring.learners.model_free.settings import NetSettings
from sparring.learners.ppo.learner import PpoLearner, Rollout
from sparring.learners.ppo.settings import A2cSettings, PpoSettings, ReinforceSettings
from sparring.learning.replay import Sample

_ROWS, _DQN_ROWS, _LAYERS = 1280, 128, (128,) * 3
_SPEC = Spec((8,), heads=(Head(4),))


def policy_gradient(settings: Any, stack: ExitStack) -> Work:
    seen = torch.randn(_ROWS, 8)
    actions = torch.randint(4, (_ROWS, 1))
    ones = torch.ones(_ROWS, 1)
    logs, numbers = torch.full((_ROWS,), -1.4), torch.randn(_ROWS)
    zeros = torch.zeros(_ROWS, 4)
    rows = Rollout(seen, ones, zeros, actions, ones, logs, numbers, numbers, zeros)
    learner = PpoLearner(_SPEC, settings(net=NetSettings(_LAYERS)), 0, "cpu")
    return Work(lambda: learner.loss(rows.minibatch())[0].backward(), _ROWS)


def dqn(stack: ExitStack) -> Work:
    learner = DqnLearner(_SPEC, DqnSettings(net=NetSettings(_LAYERS, shared=True)), 0, "cpu")
    seen, ones = torch.randn(_DQN_ROWS, 8).numpy(), np.ones(_DQN_ROWS, np.float32)
    columns = {"observation": seen, "next_observation": seen, "reward": ones, "discount": ones}
    columns |= {"action": torch.randint(4, (_DQN_ROWS, 1)).numpy(), "team": ones[:, None]}
    columns["next_legal"] = np.ones((_DQN_ROWS, 4), bool)
    sample = Sample(columns, np.arange(_DQN_ROWS), ones)
    return Work(lambda: learner.loss(sample)[0].backward(), _DQN_ROWS)


def by_torchrl(kind: str, stack: ExitStack) -> Work:
    from tensordict import TensorDict
    from tensordict.nn import TensorDictModule
    from torchrl import modules, objectives

    dense = partial(modules.MLP, 8, num_cells=list(_LAYERS), activation_class=torch.nn.Tanh)
    count = _DQN_ROWS if kind == "DQNLoss" else _ROWS
    seen, ones = torch.randn(count, 8), torch.ones(count, 1)
    following = {"observation": seen, "reward": ones, "done": ones < 0, "terminated": ones < 0}
    rows = TensorDict(observation=seen, next=following, batch_size=[count])
    rows.update({"action": torch.randint(4, (count,)), "advantage": ones, "value_target": ones})
    rows["action_log_prob"] = torch.full((count,), -1.4)
    if kind == "DQNLoss":
        values = modules.QValueActor(dense(4), action_space="categorical")
        loss = objectives.DQNLoss(values, action_space="categorical", double_dqn=True)
        objectives.SoftUpdate(loss, tau=0.01)
    else:
        actor = modules.ProbabilisticActor(
            TensorDictModule(dense(4), ["observation"], ["logits"]),
            ["logits"],
            distribution_class=torch.distributions.Categorical,
            return_log_prob=True,
        )
        loss = getattr(objectives, kind)(actor, modules.ValueOperator(dense(1)))

    def call() -> None:
        torch.stack(
            [v for k, v in loss(rows.copy()).items() if k.startswith("loss")]
        ).sum().backward()

    return Work(call, count)


CASES = {
    f"loss/{name}": Case(make, "rows", {"TorchRL": partial(by_torchrl, kind)})
    for name, make, kind in (
        ("ppo", partial(policy_gradient, PpoSettings), "ClipPPOLoss"),
        ("a2c", partial(policy_gradient, A2cSettings), "A2CLoss"),
        ("reinforce", partial(policy_gradient, ReinforceSettings), "ReinforceLoss"),
        ("dqn", dqn, "DQNLoss"),
    )
}
