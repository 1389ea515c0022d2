"""The net as a routing policy, and self-play: many sampled solutions of each fresh instance."""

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
from sparring.learners.router.cpu_decoder import CpuDecoder
from sparring.learners.router.features import DecisionFeatures, empty_features, write_features
from sparring.learners.router.geometry import instance_features
from sparring.learners.router.nets import RouterNet, make_net
from sparring.learners.router.settings import RouterSettings
from sparring.learning.tensors import load_module


class RouterPolicy(RoutePolicy):
    def __init__(self, net: RouterNet, temperature: float) -> None:
        self.net = net
        self.temperature = temperature

    def scorer(self, frame: Frame) -> Scorer:
        geometry = instance_features(frame)
        features = None
        with torch.inference_mode():
            encoded = self.net.encode(geometry)
        cpu_decoder = CpuDecoder(self.net, encoded) if encoded.keys.is_cpu else None

        def score(fleet: Fleet) -> tuple[Array, Array]:
            nonlocal features
            if (
                not isinstance(features, DecisionFeatures)
                or features.here.shape != fleet.mover.shape
            ):
                features = empty_features(fleet, self.net.options)
            write_features(geometry, fleet, features)
            with torch.inference_mode():
                if cpu_decoder:
                    logits = cpu_decoder.logits(features)
                else:
                    logits = self.net.decode(encoded, features)[0].cpu().numpy()
            return features.options, finite_outputs(logits, used=features.options >= 0)

        return score


class RouterActor(Actor):
    def __init__(self, game: Routing, settings: RouterSettings, device: str) -> None:
        self._game = game
        self._settings = settings
        self._policy = RouterPolicy(make_net(settings.net, 0, device), 1)

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        load_module(self._policy.net, weights.arrays)
        rng = np.random.default_rng([seed, 1])
        temperature = np.ones(self._settings.rollouts)

        def solve(instances: Instances) -> Rollouts:
            frame = frame_of(instances)
            noise = rng.random((len(frame.points), len(temperature), instances.moves))
            return roll_out(frame, self._policy.scorer(frame), temperature, noise)

        return Batch(self._game.play(solve, self._settings.instances, steps, seed), weights.tick)
