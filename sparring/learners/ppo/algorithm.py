"""The parts of PPO, A2C and REINFORCE, and of PPO with poker's own net."""

from typing import TYPE_CHECKING, ClassVar

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.core.policy import Policy
from sparring.games.poker.game import require_poker
from sparring.games.poker.records import HandRecords
from sparring.learners.model_free.algorithm import ModelFree
from sparring.learners.nfsp.algorithm import Nfsp
from sparring.learners.ppo.settings import (
    A2cSettings,
    PokerPpoSettings,
    PpoSettings,
    ReinforceSettings,
)

if TYPE_CHECKING:
    from sparring.learners.model_free.policy import NetPolicy


class Reinforce(ModelFree):
    Settings: ClassVar[type] = ReinforceSettings
    title = "REINFORCE"
    on_policy = True
    splits_batches = True
    catches_up = True

    def __init__(self, game: Game, settings: ReinforceSettings) -> None:
        super().__init__(game, settings)
        self.exploring_starts = settings.exploring_starts
        if settings.exploring_starts >= game.spec.longest:
            raise InputError(
                f"learner.exploring_starts must be under {game.spec.longest}, the most steps in a "
                f"game of {game.name}, or some games would be random to their end."
            )
        # A game that is replayed is compiled, and the others step in Python.
        self.learning_share = 0.5 if game.replays else 0.15
        if settings.magnet.weight and not (game.spec.heads and settings.averaging):
            raise InputError(
                "learner.magnet needs discrete actions, and learner.averaging above 0."
            )

    def new_policy(self, device: str, exploring: bool) -> "NetPolicy":
        from sparring.learners.model_free.net import make_net
        from sparring.learners.ppo.policy import SamplingPolicy

        serve = self.settings.serve
        likeliest = serve == "likeliest" or (serve == "auto" and self.spec.sides == 1)
        net = make_net(self.spec, self.settings.net, 0, device)
        return SamplingPolicy(net, greedy=likeliest and not exploring)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.ppo.learner import PpoLearner

        return PpoLearner(self.spec, self.settings, seed, device)


class A2c(Reinforce):
    Settings = A2cSettings
    title = "A2C"


class Ppo(Reinforce):
    Settings = PpoSettings
    title = "PPO"


class PokerPpo(Algorithm):
    Settings = PokerPpoSettings
    on_policy = True

    def __init__(self, game: Game, settings: PokerPpoSettings) -> None:
        super().__init__(game, settings)
        self._poker = require_poker(game, "poker-ppo")
        self.records = HandRecords(self._poker)
        settings.magnet.check("learner.magnet")
        if not settings.net.shared_seats:
            raise InputError("poker-ppo has one net for both seats: keep learner.net.shared_seats.")
        self._playing = Nfsp(game, settings.as_nfsp())

    def actor(self, device: str = "cpu") -> Actor:
        return self._playing.actor(device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.ppo.poker_learner import PokerPpoLearner

        return PokerPpoLearner(self._poker, self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> Policy:
        return self._playing.policy(exported, device)
