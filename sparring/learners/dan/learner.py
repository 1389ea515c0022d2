"""REINFORCE against a frozen greedy rollout, which is replaced on a paired t-test."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from sparring.core.arrays import Array, Arrays
from sparring.core.learner import Learner
from sparring.core.records import Batch
from sparring.games.routing.fleet import before_moves
from sparring.games.routing.game import Routing
from sparring.games.routing.instances import frame_of, tour_lengths
from sparring.games.routing.records import Group, read_groups
from sparring.judges.scores import standard_error, t_quantile
from sparring.learners.dan.nets import View, make_net, view_of
from sparring.learners.dan.policy import POINTS_AT_ONCE, DanPolicy
from sparring.learners.dan.settings import DanSettings
from sparring.learning import tensors
from sparring.learning.optimizer import Optimizer
from sparring.learning.tensors import to_device


def is_shorter(ours: Array, theirs: Array, error_rate: float) -> bool:
    """A one-sided t-test on the costs of the same instances."""
    savings = theirs - ours
    return bool(savings.mean() > t_quantile(len(savings) - 1, error_rate) * standard_error(savings))


class DanLearner(Learner):
    def __init__(self, game: Routing, settings: DanSettings, seed: int, device: str) -> None:
        self._game = game
        self._settings = settings
        self._net, self._baseline = (make_net(settings.net, seed, device) for _ in range(2))
        self._optimizer = Optimizer(
            self._net.parameters(), settings.fit, self._net.muon_parameters()
        )
        self._nets = {"net": self._net, "baseline": self._baseline}
        self._modules = {**self._nets, "optimiser": self._optimizer}
        self._untested = self._replacements = 0

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        settings, losses = self._settings, []
        for batch in batches:
            for group in read_groups(batch.records, settings.instances):
                losses.append({"policy": self._optimizer.accumulate_and_step(self._losses(group))})
                self._untested += len(group.instances.points)
        if self._untested >= settings.baseline.every:
            self._untested = 0
            self._test_baseline(seed)
        return tensors.mean_losses(losses) | {"baselines-replaced": self._replacements}

    def weights(self) -> Arrays:
        return tensors.modules_arrays(self._nets)

    def export(self) -> Arrays:
        return tensors.module_arrays(self._net)

    def adopt(self, exported: Arrays, tick: int) -> None:
        for net in self._nets.values():
            tensors.load_module(net, exported)

    def state_dict(self) -> Arrays:
        counts = np.array([self._untested, self._replacements])
        return tensors.modules_arrays(self._modules) | {"counts": counts}

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_modules(self._modules, state)
        self._untested, self._replacements = state["counts"].tolist()

    def _losses(self, group: Group) -> Iterator[Tensor]:
        """The first solution of each instance is the sampled one, and the last the baseline's."""
        instances, tours = group.instances, group.rollouts.tours
        count, size, _ = instances.points.shape
        longest = tour_lengths(instances, tours).max(axis=2)
        excess = longest[:, 0] - longest[:, -1]
        # An early baseline is far from the policy, and the gap would drown the signal in noise.
        if count > 1:
            excess = excess - excess.mean()
        excess = np.repeat(excess / count, instances.moves)
        frame = frame_of(instances)
        picks = np.tile(np.arange(instances.moves), (count, 1))
        view = view_of(frame, before_moves(frame, tours, picks))
        actions = tours[:, 0].ravel()
        chosen = np.flatnonzero(view.legal.sum(axis=1) > 1)
        for rows in np.array_split(chosen, 1 + len(chosen) * size // POINTS_AT_ONCE):
            if len(rows):
                logits = self._net(View(*(each[rows] for each in view)))
                legal, moves, weights = (
                    to_device(each[rows], logits.device)
                    for each in (view.legal, actions.astype(np.int64), excess.astype(np.float32))
                )
                log_probs = logits.masked_fill(~legal, -1e4).log_softmax(1)
                yield log_probs.gather(1, moves[:, None])[:, 0] @ weights

    def _test_baseline(self, seed: int) -> None:
        test = self._settings.baseline
        instances = self._game.fresh_instances(test.instances, seed)
        ours, theirs = (DanPolicy(net).longest(instances) for net in self._nets.values())
        if is_shorter(ours, theirs, test.error_rate):
            self._baseline.load_state_dict(self._net.state_dict())
            self._replacements += 1
