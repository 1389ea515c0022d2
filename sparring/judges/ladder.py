"""A judge that rates a policy in Elo, against a ladder of fixed opponents."""

import itertools
from dataclasses import dataclass

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.matches import duel
from sparring.core.policy import Policy
from sparring.core.seeds import derive_seed
from sparring.core.settings import setting
from sparring.games.opponents import find_opponent
from sparring.judges.elo import lead_of, rating_interval

ELO = "Elo"
# The parts of a chunk after which the opponent is chosen again.
_STAGES = (0, 1 / 8, 1 / 4, 1 / 2, 1)
_CALIBRATION_DUELS = 128
_calibrated: dict[str, Array] = {}


@dataclass(frozen=True)
class LadderSettings:
    opponents: tuple[str, ...] = setting(
        ("random", "mcts(10)", "mcts(100)"), "Weakest first: baselines, mcts, bots or gtp:COMMAND"
    )
    ratings: tuple[float, ...] = setting(
        (), "Theirs. Left out, the first has 0 and each is rated against the one before"
    )


class Ladder(Judge):
    """A sample is an opponent's rating, and the mean result of a pair of games against it."""

    Settings = LadderSettings
    own_unit = ELO
    games_per_sample = 2
    sample_shape = (2,)
    gates_by_default = False

    def __init__(self, game: Game, settings: LadderSettings) -> None:
        super().__init__(game, settings)
        if not game.has_winners or game.spec.sides != 2:
            raise InputError(f"Elo is for two sides that win or lose, which {game.name} has not.")
        if not settings.opponents or len(settings.ratings) not in (0, len(settings.opponents)):
            raise InputError("A ladder needs opponents, and either no ratings or one for each.")
        self.chunk = 2 * game.duels_per_chunk
        self._opponents = [find_opponent(game, name) for name in settings.opponents]

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        """A game tells most when it is even, so each stage meets the nearest opponent."""
        ratings, samples = self._ratings(), np.zeros((0, 2))
        rung = len(ratings) // 2
        for first, end in itertools.pairwise(np.unique(np.ceil(count * np.array(_STAGES)))):
            opponent = self._opponents[rung]
            results = duel(
                self.game, policy, opponent, int(end - first), derive_seed(seed, int(end))
            )
            samples = np.vstack([samples, np.stack(np.broadcast_arrays(ratings[rung], results), 1)])
            rung = int(np.abs(ratings - self.estimate(samples)[0]).argmin())
        return samples

    def estimate(self, samples: Array) -> tuple[float, float, float]:
        ratings, duels = np.unique(samples[:, 0], return_counts=True)
        return rating_interval(float((1 + samples[:, 1]).sum()), 2 * duels, ratings)

    def _ratings(self) -> Array:
        if self.settings.ratings:
            return np.array(self.settings.ratings)
        if (key := repr((self.game.name, self.game.settings, self.settings))) not in _calibrated:
            # One seed for ever, so that the scale is the same in every run.
            leads = [
                lead_of(duel(self.game, upper, lower, _CALIBRATION_DUELS, 0), 2)[0]
                for lower, upper in itertools.pairwise(self._opponents)
            ]
            _calibrated[key] = np.cumsum([0.0, *leads])
        return _calibrated[key]
