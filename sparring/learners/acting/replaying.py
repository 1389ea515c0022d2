"""Learners that keep transitions, and train on them in proportion to what was played."""

from abc import abstractmethod
from collections import defaultdict

import numpy as np
from torch import nn

from sparring.experience.multi_step import MultiStep
from sparring.experience.replay import ReplayBuffer, Sample
from sparring.experience.samplers import Prioritized, Uniform
from sparring.experience.storage import MemoryStorage
from sparring.games.envs.play import Tracks
from sparring.interfaces import Array, Arrays
from sparring.learners import state
from sparring.learners.acting.learner import EnvLearner
from sparring.learners.acting.net import Net
from sparring.learners.acting.settings import ReplayingSettings


class ReplayingLearner(EnvLearner):
    def __init__(
        self, net: Net, settings: ReplayingSettings, td_steps: int, seed: int, **others: nn.Module
    ) -> None:
        super().__init__(net, **others)
        self._replaying, replay = settings, settings.replay
        self._td_steps = td_steps
        sampler = Prioritized(replay.priority, replay.correction) if replay.priority else Uniform()
        self._buffer = ReplayBuffer(MemoryStorage(replay.capacity), sampler, seed)
        # Updates that the ratio calls for, but that were less than a whole one.
        self._owed = 0.0

    @abstractmethod
    def _train(self, sample: Sample) -> dict[str, float]: ...

    def _learn(self, tracks: Tracks, teams: Array, rng: np.random.Generator) -> dict[str, float]:
        settings, rows = self._replaying, tracks.decisions()
        terminated, truncated = tracks.endings()
        steps = {
            "observation": rows,
            "next_observation": rows + 1,
            "team": teams.repeat(tracks.lengths).astype(np.int8),
            "action": tracks.actions,
            "reward": tracks.rewards * np.float32(settings.reward_scale),
            "terminated": terminated,
            "truncated": truncated,
        }
        found = MultiStep(self._td_steps, settings.discount).add(steps)
        found["next_legal"] = tracks.legal[found["next_observation"]]
        for name in ("observation", "next_observation"):
            found[name] = tracks.observations[found[name]]
        self._buffer.extend(found)
        self._net.note(tracks.observations)
        if len(self._buffer) < min(settings.replay.warm_up, settings.replay.capacity):
            return {}
        updates, self._owed = divmod(self._owed + settings.replay.updates_per_step * len(rows), 1)
        totals: dict[str, float] = defaultdict(float)
        for _ in range(int(updates)):
            for name, loss in self._train(self._buffer.sample(settings.fit.batch)).items():
                totals[name] += loss / updates
        self._trained += int(updates) * settings.fit.batch
        return dict(totals)

    def save(self) -> Arrays:
        own = state.nest("replay", self._buffer.state()) | {"owed": np.array([self._owed])}
        return super().save() | own

    def restore(self, saved: Arrays, /) -> None:
        super().restore(saved)
        self._buffer.take_state(state.unnest("replay", saved))
        self._owed = float(saved["owed"][0])
