"""Sparring's parts beside TorchRL's, on one core: returns, replay, collection and losses."""

import statistics
import sys
import time
import warnings

import numpy as np
import torch
from torch import nn

from sparring import parts
from sparring.devices import steady_torch
from sparring.experience.replay import Sample
from sparring.games.envs.spec import Head, Spec
from sparring.learners.acting.settings import NetSettings
from sparring.learners.dqn.learner import DqnLearner
from sparring.learners.dqn.settings import DqnSettings
from sparring.learners.ppo import settings as gradients
from sparring.learners.ppo.learner import GradientLearner, Lessons

warnings.simplefilter("ignore")
import torchrl.collectors  # noqa: E402
from tensordict import TensorDict  # noqa: E402
from tensordict.nn import TensorDictModule  # noqa: E402
from torchrl import data, envs, modules, objectives  # noqa: E402
from torchrl.objectives.value import functional  # noqa: E402

PASSES, PASS_SECONDS = 7, 0.1


def race(label, ours, *theirs):
    """Takes turns, so that a change in the machine's load falls on all alike."""
    times = [[] for _ in (ours, *theirs)]
    for _ in range(PASSES + 1):
        for found, work in zip(times, (ours, *theirs), strict=True):
            started, calls = time.thread_time(), 0
            while time.thread_time() - started < PASS_SECONDS:
                work()
                calls += 1
            found.append((time.thread_time() - started) / calls)
    own, *others = (1000 * statistics.median(found[1:]) for found in times)
    print(
        f"{label:<34}{own:9.3f} ms  TorchRL {min(others):9.3f} ms  {min(others) / own:6.1f} times"
    )


def returns():
    rewards, values, following = torch.randn(3, 32, 512)
    ended = torch.rand(32, 512) < 0.1
    columns = [each[..., None] for each in (values, following, rewards, ended)]
    cut, rates = torch.zeros_like(ended), {"discount": 0.99, "trace": 0.95}
    race(
        "GAE, 32 x 512",
        lambda: parts.gae(rewards, values, following, ended, cut, **rates),
        lambda: functional.generalized_advantage_estimate(0.99, 0.95, *columns),
        lambda: functional.vec_generalized_advantage_estimate(0.99, 0.95, *columns),
    )
    race(
        "TD(lambda), 32 x 512",
        lambda: parts.td_lambda(rewards, following, ended, cut, **rates),
        lambda: functional.td_lambda_return_estimate(0.99, 0.95, *columns[1:]),
        lambda: functional.vec_td_lambda_return_estimate(0.99, 0.95, *columns[1:]),
    )


def replay(size=10_000):
    rows = {
        "state": torch.randn(size, 5),
        "pixels": torch.randint(255, (size, 3, 32, 32), dtype=torch.uint8),
        "episode": torch.arange(size) // 123,
    }

    def theirs(storage, sampler):
        buffer = data.TensorDictReplayBuffer(storage=storage(size), sampler=sampler, batch_size=256)
        buffer.extend(TensorDict(rows, [size]))
        return buffer.sample

    def ours(storage, sampler, count):
        buffer = parts.ReplayBuffer(storage(size), sampler)
        buffer.extend(rows)
        return lambda: buffer.sample(count)

    for name, own, other in (
        ("memory", parts.MemoryStorage, data.LazyTensorStorage),
        ("memmap", parts.MemmapStorage, data.LazyMemmapStorage),
    ):
        uniform = ours(own, parts.Uniform(), 256), theirs(other, data.RandomSampler())
        race(f"Uniform sample, {name}", *uniform)
        slicers = (
            data.SliceSampler(num_slices=8, traj_key="episode", cache_values=cached)
            for cached in (False, True)
        )
        slices = ours(own, parts.Slices(32), 8), *(theirs(other, each) for each in slicers)
        race(f"8 slices, {name}", *slices)


class _Likeliest(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 2)
        )

    def forward(self, observations):
        return super().forward(observations).argmax(dim=-1)


def collection():
    net = _Likeliest()

    def policy(observations, legal):
        return net(torch.from_numpy(observations))

    def make():
        return envs.GymEnv("CartPole-v1", categorical_action_encoding=True)

    for copies, steps in ((1, 512), (16, 64)):
        own = parts.Collector(
            parts.environments("gymnasium", copies, id="CartPole-v1"), policy, steps
        )
        other = torchrl.collectors.Collector(
            envs.SerialEnv(copies, make) if copies > 1 else make(),
            TensorDictModule(net, ["observation"], ["action"]),
            frames_per_batch=copies * steps,
        )
        with torch.no_grad():
            race(f"Collect {copies} x {steps} of CartPole", own.collect, iter(other).__next__)


def _dense(outputs):
    return modules.MLP(8, outputs, num_cells=[128] * 3, activation_class=nn.Tanh)


def _backward(loss, rows):
    return lambda: sum(v for k, v in loss(rows.copy()).items() if k.startswith("loss")).backward()


def losses(size=1280):
    """Separate nets of three layers of 128 on both sides. Advantages are given to both."""
    spec, net = Spec((8,), heads=(Head(4),)), NetSettings((128,) * 3)
    seen, actions, numbers = torch.randn(size, 8), torch.randint(4, (size,)), torch.randn(size)
    ones, logs = torch.ones(size, 1), torch.full((size,), -1.4)
    lessons = Lessons(
        seen, ones, torch.zeros(size, 4), actions[:, None], ones, logs, *[numbers] * 2
    )
    ended = torch.zeros(size, 1, dtype=torch.bool)
    following = {"observation": seen, "reward": ones, "done": ended, "terminated": ended}
    rows = TensorDict(observation=seen, action=actions, next=following, batch_size=[size])
    rows.update({"action_log_prob": logs, "advantage": ones, "value_target": ones})
    for name, settings, kind in (
        ("PPO", gradients.PpoSettings, objectives.ClipPPOLoss),
        ("A2C", gradients.A2cSettings, objectives.A2CLoss),
        ("REINFORCE", gradients.ReinforceSettings, objectives.ReinforceLoss),
    ):
        actor = modules.ProbabilisticActor(
            TensorDictModule(_dense(4), ["observation"], ["logits"]),
            ["logits"],
            distribution_class=torch.distributions.Categorical,
            return_log_prob=True,
        )
        own = GradientLearner(spec, settings(net=net), 0, "cpu")
        race(
            f"{name} loss, {size} rows",
            lambda own=own: own.losses(lessons, None)[0].backward(),
            _backward(kind(actor, modules.ValueOperator(_dense(1))), rows),
        )

    rows = rows[:128]
    other = objectives.DQNLoss(
        modules.QValueActor(_dense(4), action_space="categorical"),
        action_space="categorical",
        double_dqn=True,
    )
    objectives.SoftUpdate(other, tau=0.01)
    own = DqnLearner(spec, DqnSettings(net=NetSettings((128,) * 3, shared=True)), 0, "cpu")
    columns = {"observation": seen, "next_observation": seen, "action": actions[:, None]}
    columns |= {"team": ones, "reward": numbers, "discount": ones[:, 0]}
    columns = {name: column[:128].numpy() for name, column in columns.items()}
    columns["next_legal"] = np.ones((128, 4), bool)
    sample = Sample(columns, np.arange(128), np.ones(128, np.float32))
    race("DQN loss, 128 rows", lambda: own.loss(sample)[0].backward(), _backward(other, rows))


if __name__ == "__main__":
    steady_torch()
    for case in (returns, replay, collection, losses):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            case()
