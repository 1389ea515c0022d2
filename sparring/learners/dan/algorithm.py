"""DAN's three parts. Torch is imported only when one is made."""

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.games.routing.game import require_routing
from sparring.games.routing.policy import RoutePolicy
from sparring.games.routing.records import TourRecords
from sparring.learners.dan.settings import DanSettings


class Dan(Algorithm):
    Settings = DanSettings
    settings: DanSettings

    def __init__(self, game: Game, settings: DanSettings) -> None:
        super().__init__(game, settings)
        self._routing = require_routing(game, "DAN")
        self.records = TourRecords()
        if settings.net.width % settings.net.heads:
            raise InputError("learner.net.width must be a multiple of learner.net.heads.")

    def actor(self, device: str = "cpu") -> Actor:
        from sparring.learners.dan.policy import DanActor

        return DanActor(self._routing, self.settings, device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.dan.learner import DanLearner

        return DanLearner(self._routing, self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> RoutePolicy:
        from sparring.learners.dan.nets import make_net
        from sparring.learners.dan.policy import DanPolicy
        from sparring.learning.tensors import load_module

        net = make_net(self.settings.net, 0, device)
        load_module(net, exported)
        return DanPolicy(net)
