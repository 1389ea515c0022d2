"""Judges that play games: against a scripted baseline, against the champion, or alone."""

from dataclasses import dataclass
from typing import Any

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.matches import duel, games_per_duel, returns
from sparring.core.policy import Policy
from sparring.core.settings import setting
from sparring.games.opponents import find_opponent
from sparring.judges.sampling import duels_per_chunk


@dataclass(frozen=True)
class MatchSettings:
    opponent: str = setting("uniform", "A baseline of the game, mcts, or a bot as file.py:Class")


class Match(Judge):
    Settings = MatchSettings

    def __init__(self, game: Game, settings: MatchSettings) -> None:
        super().__init__(game, settings)
        self.games_per_sample = games_per_duel(game)
        self.chunk = game.duels_per_chunk
        self._opponent = find_opponent(game, settings.opponent)

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        return duel(self.game, policy, self._opponent, count, seed)


@dataclass(frozen=True)
class ChampionSettings:
    estimator: str = setting("", "In poker, aivat is slower by the hand and far more exact")


class AgainstChampion(Judge):
    """Goes on telling versions apart after all of them beat the baselines. It runs only with the
    gate, where its games are played as a `Duel`."""

    Settings = ChampionSettings

    def __init__(self, game: Game, settings: ChampionSettings) -> None:
        super().__init__(game, settings)
        self.games_per_sample = games_per_duel(game)
        self.chunk = duels_per_chunk(game, settings.estimator)

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        raise InputError("The judge champion runs only in the gate. Use compare instead.")


class EpisodeReturn(Judge):
    chunk = 128

    def __init__(self, game: Game, settings: Any) -> None:
        super().__init__(game, settings)
        if game.spec.has_rivals:
            raise InputError(
                f"The judge return is for games without rivals, and {game.name} is not one. Use "
                "champion or match."
            )

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        return returns(self.game, policy, count, seed)
