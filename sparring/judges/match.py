"""Head to head against a scripted baseline."""

from dataclasses import dataclass

from sparring.interfaces import Array, Game, Judge, Policy
from sparring.settings import setting


@dataclass(frozen=True)
class MatchSettings:
    opponent: str = setting("uniform", "One of the game's scripted baselines")


class Match(Judge):
    Settings = MatchSettings
    games_per_sample = 2
    chunk = 4096

    def __init__(self, game: Game, settings: MatchSettings) -> None:
        super().__init__(game, settings)
        self._opponent = game.baseline(settings.opponent)

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        return self.game.duel(policy, self._opponent, count, seed)
