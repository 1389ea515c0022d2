"""The router's three parts. Torch is imported only when one is made."""

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.games.routing.game import require_routing
from sparring.games.routing.policy import RoutePolicy
from sparring.games.routing.records import TourRecords
from sparring.learners.router.settings import RouterSettings


class Router(Algorithm):
    Settings = RouterSettings
    settings: RouterSettings
    catches_up = True
    learning_share = 0.5

    def __init__(self, game: Game, settings: RouterSettings) -> None:
        super().__init__(game, settings)
        self._routing = require_routing(game, "The learner router")
        self.records = TourRecords()
        if settings.net.width % 4:
            raise InputError("learner.net.width must be a multiple of 4, the number of heads.")

    def actor(self, device: str = "cpu") -> Actor:
        from sparring.learners.router.policy import RouterActor

        return RouterActor(self._routing, self.settings, device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.router.learner import RouterLearner

        return RouterLearner(self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> RoutePolicy:
        from sparring.learners.router.nets import make_net
        from sparring.learners.router.policy import RouterPolicy
        from sparring.learning.tensors import load_module

        net = make_net(self.settings.net, 0, device)
        load_module(net, exported)
        return RouterPolicy(net, self.settings.temperature)
