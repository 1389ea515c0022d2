"""MuZero's three parts. Torch is imported only when one is made, so a bad recipe fails fast."""

from sparring.errors import InputError
from sparring.games.stepwise.game import require_stepwise
from sparring.games.stepwise.policy import StepPolicy
from sparring.interfaces import Actor, Algorithm, Arrays, Game, Learner
from sparring.learners.muzero.settings import MuZeroSettings


class MuZero(Algorithm):
    Settings = MuZeroSettings
    settings: MuZeroSettings

    def __init__(self, game: Game, settings: MuZeroSettings) -> None:
        super().__init__(game, settings)
        self._rules = rules = require_stepwise(game, "MuZero").rules
        if settings.net.kind == "resnet" and rules.observation_shape[:2] == (1, 1):
            raise InputError(f"A ResNet needs a board, and {game.name} has none. Use an mlp.")
        if settings.targets.discount == 1 and not rules.rewards_at_end:
            raise InputError(f"{game.name} need never end: set learner.targets.discount below 1.")
        if settings.search.simulations < 2:
            raise InputError("learner.search.simulations must be at least 2 for self-play.")

    def actor(self) -> Actor:
        return self.actor_on("cpu")

    def actor_on(self, device: str) -> Actor:
        from sparring.learners.muzero.actor import MuZeroActor

        device = device if self.settings.gpu_self_play else "cpu"
        return MuZeroActor(self._rules, self.settings, device)

    def learner(self, seed: int, device: str) -> Learner:
        from sparring.learners.muzero.learner import MuZeroLearner

        return MuZeroLearner(self._rules, self.settings, seed, device)

    def policy(self, exported: Arrays, device: str) -> StepPolicy:
        from sparring.learners.muzero.policy import SearchPolicy

        return SearchPolicy(self._rules, self.settings, exported, device)
