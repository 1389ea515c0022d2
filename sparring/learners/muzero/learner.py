"""The learner: takes games in, refreshes old ones, and trains in proportion to what was played."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch

from sparring.core.arrays import Array, Arrays
from sparring.core.copyable import Positions
from sparring.core.learner import Learner
from sparring.core.records import Batch, count_steps
from sparring.learners.lineups import IMITATION_REUSE, is_teachers
from sparring.learners.muzero.losses import Targets, targets_of, unroll, unrolled_losses
from sparring.learners.muzero.net import Net
from sparring.learners.muzero.nets import make_net
from sparring.learners.muzero.observed import TurnPositions
from sparring.learners.muzero.planner import NetPlanner
from sparring.learners.muzero.records import SearchRecords
from sparring.learners.muzero.replay import Replay
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learning import tensors
from sparring.learning.distributed import ProcessGroup
from sparring.learning.optimizer import Optimizer
from sparring.search.policy import RootNoise

_CALIBRATION_ROWS = 4096
# Trained weights go on as if after so many updates. The first rate, with no averaging, would
# undo some of what they know.
_ADOPTED_UPDATES = 5000
# In place of a tick's.
_CATCH_UP_UPDATES = 50


class MuZeroLearner(Learner):
    def __init__(
        self,
        records: SearchRecords,
        positions: Positions,
        settings: MuZeroSettings,
        seed: int,
        device: str,
    ) -> None:
        self._positions = positions
        self._settings = settings
        self._device = device
        self._records = records
        # The second is a running mean of the first. It plays, and is served.
        self._net, self._averaged = (make_net(positions, settings, seed, device) for _ in range(2))
        self._optimizer = Optimizer(
            self._net.parameters(), settings.fit, self._net.muon_parameters()
        )
        self._planner = NetPlanner(self._averaged, settings)
        self._replay = Replay(positions, settings.replay, settings.net.history)
        self._modules = {"net": self._net, "averaged": self._averaged, "optimiser": self._optimizer}
        # Positions that the ratio calls for, but that did not fill a batch.
        self._owed = 0.0
        self._rows = self._ticks = 0
        self._steps_per_game = float(positions.typical_steps)

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        settings, rng, played = self._settings, np.random.default_rng(seed), 0
        for batch in batches:
            for games in self._records.read_games(batch.records):
                self._replay.add(games)
            played += count_steps(batch.records) * (IMITATION_REUSE if is_teachers(batch) else 1)
        tables = [batch.records for batch in batches]
        self._steps_per_game = sum(map(count_steps, tables)) / sum(map(len, tables))
        if self._net.needs_calibration():
            seen = self._replay.frames(self._replay.sample_uniformly(_CALIBRATION_ROWS, rng))
            for net in (self._net, self._averaged):
                net.calibrate(net.stack(seen))
        self._reanalyse(round(settings.reanalyse.ratio * played), rng)
        updates, self._owed = divmod(
            self._owed + settings.replay.ratio * played, settings.fit.batch
        )
        shape = int(updates), settings.fit.batch
        self._rows = self._rows + shape[0] * shape[1]
        self._ticks = self._ticks + 1
        if not updates:
            return {}
        numbers, weights = self._replay.sample(shape[0] * shape[1], rng)
        return self._train(numbers.reshape(shape), weights.reshape(shape), rng)

    def weights(self) -> Arrays:
        return self.export() | self._game_length()

    def export(self) -> Arrays:
        return tensors.module_arrays(self._averaged)

    def adopt(self, exported: Arrays, tick: int) -> None:
        for net in (self._net, self._averaged):
            tensors.load_module(net, exported)
        self._optimizer.updates.fill_(_ADOPTED_UPDATES)

    def state_dict(self) -> Arrays:
        saved = tensors.nest("replay", self._replay.state_dict()) | {"owed": np.array([self._owed])}
        return saved | tensors.modules_arrays(self._modules) | self._game_length()

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_modules(self._modules, state)
        self._replay.load_state_dict(tensors.unnest("replay", state))
        self._owed = float(state["owed"][0])
        self._steps_per_game = float(state.get("steps_per_game", [self._steps_per_game])[0])

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """It trains on the stored games until it fits them as well as the earlier net does."""
        rng, fit = np.random.default_rng(seed), self._settings.fit
        self._replay.load_state_dict(earlier._replay.state_dict())
        self._steps_per_game = earlier._steps_per_game
        for net in (self._net, self._averaged):
            tensors.inherit(net, earlier._averaged)
        self._optimizer.schedule_offset = int(earlier._optimizer.updates)
        has_games = self._replay.seen > 0
        for _ in range(ticks):
            if not has_games:
                for games in self._records.read_games(play().records):
                    self._replay.add(games)
            numbers = self._replay.sample_uniformly(_CATCH_UP_UPDATES * fit.batch, rng)
            numbers = numbers.reshape(-1, fit.batch)
            self._train(numbers, np.ones(numbers.shape, np.float32), rng)
            numbers = self._replay.sample_uniformly(_CALIBRATION_ROWS, rng)
            if self._misfit(self._averaged, numbers) <= self._misfit(earlier._averaged, numbers):
                break
        self._optimizer.absorb_offset()

    @torch.no_grad()
    def _misfit(self, net: Net, numbers: Array) -> float:
        batch = unroll(self._replay, self._positions, self._settings, numbers, 0 * numbers)
        fit, weights = self._settings.fit, np.ones(len(numbers), np.float32)
        targets = targets_of(net, batch, weights, fit)
        return float(sum(unrolled_losses(net, targets, self._device, False)[0].values()))

    def join(self, process_group: ProcessGroup) -> None:
        self._optimizer.process_group = process_group

    def rows_per_tick(self) -> int | None:
        return self._rows // self._ticks if self._ticks else None

    def _game_length(self) -> Arrays:
        """By which actors size their batches, in a game that is searched in copies."""
        if not isinstance(self._positions, TurnPositions):
            return {}
        return {"steps_per_game": np.array([self._steps_per_game])}

    def _train(self, numbers: Array, weights: Array, rng: np.random.Generator) -> dict[str, float]:
        """A tick's updates, on the rows [updates, batch] of the replay buffer."""
        positions, settings, fit = self._positions, self._settings, self._settings.fit
        views = len(positions.action_maps) if settings.replay.symmetries else 1
        symmetries = rng.integers(views, size=numbers.size).reshape(numbers.shape)
        group = self._optimizer.process_group
        own, share = group.shard(numbers.shape[1])

        def build(update: int) -> Targets:
            rows = numbers[update, own], symmetries[update, own]
            batch = unroll(self._replay, positions, settings, *rows)
            return targets_of(self._net, batch, weights[update, own], fit)

        logged, firsts = [], []
        for targets in tensors.prefetched(map(build, range(len(numbers))), self._device):
            losses, outputs = unrolled_losses(self._net, targets, self._device, fit.mixed_precision)
            self._optimizer.step(torch.stack(list(losses.values())).sum(), share)
            self._optimizer.update_average(self._net, self._averaged, fit.averaging)
            logged.append(losses)
            if settings.replay.priority:
                firsts.append((outputs, targets.first_values))
        for drawn, (outputs, wanted) in zip(numbers, firsts, strict=False):
            errors = (self._net.values(outputs.cpu().numpy()) - wanted).reshape(len(wanted), -1)
            errors = group.all_gather(errors[:, 0], len(drawn), self._device)
            self._replay.update_priorities(drawn, errors)
        return tensors.mean_losses(logged)

    def _reanalyse(self, count: int, rng: np.random.Generator) -> None:
        if not count:
            return
        replay, search = self._replay, self._settings.search
        by_search = self._settings.reanalyse.policies
        numbers = replay.sample_uniformly(count, rng)
        if not by_search:
            search = dataclasses.replace(search, simulations=0)
        explore = self._settings.explore
        noise = RootNoise(rng, explore.dirichlet, explore.noise)
        found = self._planner.plan(replay.frames(numbers), search, noise)
        replay.refresh(numbers, "value", found.values)
        if by_search:
            replay.refresh(numbers, "policy", found.policies)
