"""The net as a routing policy, and self-play: for each fresh instance, a sampled solution and then
the baseline's greedy one."""

import numpy as np
import torch

from sparring.core.arrays import Array
from sparring.core.learner import Actor, Weights
from sparring.core.policy import finite_outputs
from sparring.core.records import Batch
from sparring.games.routing.fleet import Fleet, Rollouts, Scorer, roll_out
from sparring.games.routing.game import Routing
from sparring.games.routing.instances import Frame, Instances, frame_of
from sparring.games.routing.policy import RoutePolicy
from sparring.learners.dan.nets import DanNet, View, make_net, view_of
from sparring.learners.dan.settings import DanSettings
from sparring.learning import tensors

# In one pass through the net, over all its decisions. It bounds the memory.
POINTS_AT_ONCE = 2048


class DanPolicy(RoutePolicy):
    # Time grows with the cube of the size.
    most_points = 500

    def __init__(self, net: DanNet) -> None:
        self.net = net

    def scorer(self, frame: Frame) -> Scorer:
        points = np.arange(frame.points.shape[1])

        @torch.inference_mode()
        def score(fleet: Fleet) -> tuple[Array, Array]:
            view, rows = view_of(frame, fleet), max(1, POINTS_AT_ONCE // len(points))
            parts = (
                View(*(each[first : first + rows] for each in view))
                for first in range(0, len(view.legal), rows)
            )
            logits = torch.cat([self.net(part) for part in parts]).cpu().numpy()
            finite_outputs(logits, used=view.legal)
            shape = fleet.unclaimed.shape
            return np.where(view.legal, points, -1).reshape(shape), logits.reshape(shape)

        return score


class DanActor(Actor):
    def __init__(self, game: Routing, settings: DanSettings, device: str) -> None:
        self._game = game
        self._settings = settings
        self._nets = {name: make_net(settings.net, 0, device) for name in ("net", "baseline")}

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        tensors.load_modules(self._nets, weights.arrays)
        rng = np.random.default_rng([seed, 1])

        def solve(instances: Instances) -> Rollouts:
            frame = frame_of(instances)
            noise = rng.random((len(frame.points), 1, instances.moves))
            both = [
                roll_out(frame, DanPolicy(net).scorer(frame), np.array([temperature]), noise)
                for net, temperature in zip(self._nets.values(), (1.0, 0.0), strict=True)
            ]
            return Rollouts(*(np.concatenate(pair, axis=1) for pair in zip(*both, strict=True)))

        return Batch(self._game.play(solve, self._settings.instances, steps, seed), weights.tick)
