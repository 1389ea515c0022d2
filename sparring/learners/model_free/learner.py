"""What model-free learners share: reading trajectories, and for some a replay buffer."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from sparring.core.arrays import Array, Arrays
from sparring.core.learner import Learner
from sparring.core.records import Batch
from sparring.core.trajectories import Trajectories
from sparring.core.trajectory_records import TrajectoryColumns
from sparring.learners.lineups import is_teachers
from sparring.learners.model_free.net import Net
from sparring.learners.model_free.settings import ReplayingSettings
from sparring.learning import tensors
from sparring.learning.multi_step import MultiStep
from sparring.learning.replay import ReplayBuffer, Sample
from sparring.learning.samplers import Prioritized, Uniform
from sparring.learning.storage import MemoryStorage


class ModelFreeLearner(Learner):
    def __init__(self, net: Net, **others: nn.Module) -> None:
        self._net = net
        self._modules = {"net": net, **others}
        # Actors play whole games, and size their batches by the last tick's mean length.
        self._steps_per_game = 0.0
        self.rows_trained = 0
        self._ticks = 0

    @abstractmethod
    def _learn(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        """Adds the rows that it trains on to `rows_trained`."""

    def _imitate(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        """To an off-policy learner, a teacher's games are like any others."""
        return self._learn(trajectories, teams, rng)

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        spec, tables = self._net.spec, [batch.records for batch in batches]
        trajectories, teams = TrajectoryColumns(spec).read_learners(tables)
        self._steps_per_game = len(trajectories.rewards) / sum(table.num_rows for table in tables)
        self._ticks += 1
        learn = self._imitate if all(map(is_teachers, batches)) else self._learn
        found = learn(trajectories, teams, np.random.default_rng(seed)) if len(teams) else {}
        if not spec.has_rivals:
            outcomes = np.concatenate([table["outcome"].to_numpy() for table in tables])
            found["play/return"] = float(outcomes.mean())
        return found

    def weights(self) -> Arrays:
        sizes = {"steps_per_game": np.array([self._steps_per_game])}
        return tensors.nest("net", tensors.module_arrays(self._net)) | sizes

    def export(self) -> Arrays:
        return tensors.module_arrays(self._net)

    def adopt(self, exported: Arrays, tick: int) -> None:
        tensors.load_module(self._net, exported)

    def state_dict(self) -> Arrays:
        sizes = {"steps_per_game": np.array([self._steps_per_game])}
        return tensors.modules_arrays(self._modules) | sizes

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_modules(self._modules, state)
        self._steps_per_game = float(state["steps_per_game"][0])

    def rows_per_tick(self) -> int | None:
        return self.rows_trained // self._ticks if self._ticks else None


class ReplayingLearner(ModelFreeLearner):
    def __init__(
        self, net: Net, settings: ReplayingSettings, td_steps: int, seed: int, **others: nn.Module
    ) -> None:
        super().__init__(net, **others)
        self._replaying = settings
        replay = settings.replay
        self._td_steps = td_steps
        sampler = Prioritized(replay.priority, replay.correction) if replay.priority else Uniform()
        self._buffer = ReplayBuffer(MemoryStorage(replay.capacity), sampler, seed)
        # Updates that the ratio calls for, but that were less than a whole one.
        self._owed = 0.0

    @abstractmethod
    def _train(self, sample: Sample) -> dict[str, Tensor]: ...

    def _learn(
        self, trajectories: Trajectories, teams: Array, rng: np.random.Generator
    ) -> dict[str, float]:
        settings, rows = self._replaying, trajectories.decisions()
        terminated, truncated = trajectories.endings()
        steps = {
            "observation": rows,
            "next_observation": rows + 1,
            "team": teams.repeat(trajectories.lengths).astype(np.int8),
            "action": trajectories.actions,
            "reward": trajectories.rewards * np.float32(settings.reward_scale),
            "terminated": terminated,
            "truncated": truncated,
        }
        found = MultiStep(self._td_steps, settings.discount).add(steps)
        found["next_legal"] = trajectories.legal[found["next_observation"]]
        for name in ("observation", "next_observation"):
            found[name] = trajectories.observations[found[name]]
        self._buffer.extend(found)
        self._net.update_normaliser(trajectories.observations)
        if len(self._buffer) < min(settings.replay.warm_up, settings.replay.capacity):
            return {}
        updates, self._owed = divmod(self._owed + settings.replay.updates_per_step * len(rows), 1)
        losses = [self._train(self._buffer.sample(settings.fit.batch)) for _ in range(int(updates))]
        self.rows_trained += int(updates) * settings.fit.batch
        return tensors.mean_losses(losses)

    def state_dict(self) -> Arrays:
        own = tensors.nest("replay", self._buffer.state_dict()) | {"owed": np.array([self._owed])}
        return super().state_dict() | own

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        self._buffer.load_state_dict(tensors.unnest("replay", state))
        self._owed = float(state["owed"][0])
