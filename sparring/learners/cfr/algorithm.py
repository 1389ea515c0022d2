"""The parts of CFR. None of them needs torch."""

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm, Learner
from sparring.core.policy import Policy
from sparring.games.poker.game import require_poker
from sparring.games.poker.records import HandRecords
from sparring.games.poker.tree import is_small
from sparring.learners.cfr.actor import CfrActor
from sparring.learners.cfr.exact import ExactLearner
from sparring.learners.cfr.layout import make_layout
from sparring.learners.cfr.learner import CfrLearner
from sparring.learners.cfr.policy import TablePolicy, checked_table
from sparring.learners.cfr.resolving import ResolvingPolicy
from sparring.learners.cfr.settings import CfrSettings


class Cfr(Algorithm):
    Settings = CfrSettings
    settings: CfrSettings
    on_policy = light_learner = needs_no_lag = True
    uses_gpu = False
    catches_up = True
    # Telling two versions apart takes tens of thousands of hands.
    judged_with = ("learner.search.iterations=0",)

    def __init__(self, game: Game, settings: CfrSettings) -> None:
        super().__init__(game, settings)
        self._poker = require_poker(game, "CFR")
        self.records = HandRecords(self._poker)
        settings.temperature.check("learner.temperature")
        rules = self._poker.rules
        if settings.exact_iterations and not is_small(rules):
            raise InputError(f"{game.name} is far too large for learner.exact_iterations.")
        if not (settings.search.first_street or is_small(rules)):
            raise InputError(f"In {game.name}, learner.search.first_street must be at least 1.")
        if settings.search.iterations and not is_small(rules):
            self.slow_games = 400
        self._layout = make_layout(self._poker.rules, settings.abstraction)

    def actor(self, device: str = "cpu") -> Actor:
        return CfrActor(self._poker, self.settings)

    def learner(self, seed: int, device: str) -> Learner:
        kind = ExactLearner if self.settings.exact_iterations else CfrLearner
        return kind(self._poker, self.settings)

    def policy(self, exported: Arrays, device: str) -> Policy:
        table = checked_table(self._layout, exported)
        blueprint = TablePolicy(self._poker.rules, self.settings.abstraction, table)
        search = self.settings.search
        return ResolvingPolicy(blueprint, search) if search.iterations else blueprint
