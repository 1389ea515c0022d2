"""NFSP's three parts. Torch is imported only when one is made, so a bad recipe fails fast."""

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.games.poker.game import require_poker
from sparring.games.poker.policy import PokerPolicy
from sparring.games.poker.records import HandRecords
from sparring.games.poker.translation import Translated
from sparring.games.poker.tree import is_small
from sparring.learners.nfsp.settings import NfspSettings


class Nfsp(Algorithm):
    Settings = NfspSettings
    settings: NfspSettings
    replays = splits_batches = True
    catches_up = True
    learning_share = 0.5

    def __init__(self, game: Game, settings: NfspSettings) -> None:
        super().__init__(game, settings)
        self._poker = require_poker(game, "NFSP")
        self.records = HandRecords(self._poker)
        if not settings.net.joint_layers:
            raise InputError("learner.net.joint_layers needs at least one layer.")
        settings.temperature.check("learner.temperature")

    def actor(self, device: str = "cpu") -> Actor:
        from sparring.learners.nfsp.actor import NfspActor
        from sparring.learners.nfsp.small_actor import SmallGameActor

        kind = SmallGameActor if is_small(self._poker.rules) else NfspActor
        return kind(self._poker, self.settings, device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.nfsp.learner import NfspLearner

        return NfspLearner(self._poker, self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> PokerPolicy:
        from sparring.learners.nfsp.policy import AveragePolicy

        policy = AveragePolicy(self._poker, self.settings.net, exported, device)
        return Translated(policy) if self.settings.net.translate else policy
