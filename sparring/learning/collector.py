"""A fixed number of steps from each copy of a game for one, whenever its episodes end."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import InputError
from sparring.core.state import State, new_seeds
from sparring.learning.returns import as_array

# Takes observations [copies, ...] and masks [copies, choices]. Gives actions [copies] or
# [copies, width], or a dict that holds them as `action` beside other columns to record.
StepPolicy = Callable[[Array, Array], Any]


class Collector:
    """Each batch has columns [copies, steps, ...], and goes on where the last one stopped."""

    def __init__(self, envs: State, policy: StepPolicy, steps: int, seed: int = 0) -> None:
        if envs.spec.seats != 1:
            raise InputError(f"A collector is for one seat, and this game has {envs.spec.seats}.")
        if steps < 1:
            raise InputError(f"steps must be at least 1, not {steps}.")
        self.policy = policy
        self._envs = envs
        self._steps = steps
        self._rng = np.random.default_rng(seed)
        self._rows = np.arange(envs.count)
        # Numbers go up from a drawn one, so that those of different collectors differ too.
        self._episodes = self._rng.integers(2**62, size=envs.count)
        envs.reset(self._rows, new_seeds(self._rng, envs.count))

    def __iter__(self) -> Iterator[Arrays]:
        while True:
            yield self.collect()

    def collect(self) -> Arrays:
        envs, rows, shape = self._envs, self._rows, (self._envs.count, 1, self._envs.spec.width)
        observations, legal = envs.observe_all()[:, 0], envs.legal[:, 0]
        rewards, ended, over = envs.rewards[:, 0], envs.terminated[:, 0], envs.over
        like = {
            "observation": observations,
            "legal": legal,
            "reward": rewards,
            "next_observation": observations,
            "terminated": ended,
            "truncated": over,
        }
        found = {k: np.empty((self._steps, *v.shape), v.dtype) for k, v in like.items()}
        seen, allowed, earned, followed, terminated, done = found.values()
        answers = []
        for step, (now, mask) in enumerate(zip(seen, allowed, strict=True)):
            now[...], mask[...] = observations, legal
            answer = self.policy(now, mask)
            if isinstance(answer, dict):
                answer = {name: as_array(column).copy() for name, column in answer.items()}
            else:
                answer = {"action": as_array(answer).copy()}
            answers.append(answer)
            if "action" not in answer or answer["action"].size != shape[0] * shape[2]:
                raise InputError(f"The policy must give an action of shape {shape[::2]}.")
            envs.step(rows, answer["action"].reshape(shape))
            observations = envs.observe_all()[:, 0]
            earned[step], followed[step] = rewards, observations
            terminated[step], done[step] = ended, over
            if len(finished := over.nonzero()[0]):
                envs.reset(finished, new_seeds(self._rng, len(finished)))
                observations = envs.observe_all()[:, 0]
        found["episode"] = self._episodes + done.cumsum(axis=0) - done
        self._episodes += done.sum(axis=0)
        done &= ~terminated
        found |= {name: np.array([each[name] for each in answers]) for name in answers[0]}
        return {name: np.ascontiguousarray(each.swapaxes(0, 1)) for name, each in found.items()}
