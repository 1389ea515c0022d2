"""The learner: one update for each group of instances, which it sees once."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch

from sparring.core.arrays import Arrays
from sparring.core.learner import Learner
from sparring.core.records import Batch
from sparring.games.routing.records import read_groups
from sparring.learners.router.losses import losses_of, targets_of
from sparring.learners.router.nets import RouterNet, make_net
from sparring.learners.router.settings import RouterSettings
from sparring.learning import tensors
from sparring.learning.losses import CAUGHT_UP
from sparring.learning.optimizer import Optimizer


class RouterLearner(Learner):
    def __init__(self, settings: RouterSettings, seed: int, device: str) -> None:
        self._settings = settings
        self._device = device
        # The second is a running mean of the first. The first plays, and the second is served.
        self._net, self._averaged = (make_net(settings.net, seed, device) for _ in range(2))
        self._optimizer = Optimizer(
            self._net.parameters(), settings.fit, self._net.muon_parameters()
        )
        self._modules = {"net": self._net, "averaged": self._averaged, "optimiser": self._optimizer}

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        return self._train(batches, np.random.default_rng(seed))

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """Distillation, on the earlier net's solutions."""
        rng = np.random.default_rng(seed)
        for net in (self._net, self._averaged):
            tensors.inherit(net, earlier._averaged)
        self._optimizer.schedule_offset = int(earlier._optimizer.updates)
        for _ in range(ticks):
            if self._train([play()], rng, earlier._averaged)["policy"] < CAUGHT_UP:
                break
        self._optimizer.absorb_offset()

    def _train(
        self, batches: Sequence[Batch], rng: np.random.Generator, teacher: RouterNet | None = None
    ) -> dict[str, float]:
        settings, fit = self._settings, self._settings.fit
        built = (
            targets_of(group, settings.net.options, fit, rng)
            for batch in batches
            for group in read_groups(batch.records, settings.instances)
        )
        logged = []
        for targets in tensors.prefetched(built, self._device):
            logged.append(losses := losses_of(self._net, targets, fit, teacher))
            self._optimizer.step(torch.stack(list(losses.values())).sum())
            self._optimizer.update_average(self._net, self._averaged, fit.averaging)
        return tensors.mean_losses(logged)

    def weights(self) -> Arrays:
        return tensors.module_arrays(self._net)

    def export(self) -> Arrays:
        return tensors.module_arrays(self._averaged)

    def adopt(self, exported: Arrays, tick: int) -> None:
        for net in (self._net, self._averaged):
            tensors.load_module(net, exported)

    def state_dict(self) -> Arrays:
        return tensors.modules_arrays(self._modules)

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_modules(self._modules, state)
