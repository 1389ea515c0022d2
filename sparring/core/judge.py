"""A judge scores a policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sparring.core.arrays import Array
from sparring.core.game import Game
from sparring.core.settings import NoSettings


class Judge(ABC):
    """Scores a policy. Two policies sampled with one seed meet the same luck."""

    Settings: ClassVar[type] = NoSettings
    higher_is_better: ClassVar[bool] = True
    # An exact judge gives one sample, with no error.
    exact: ClassVar[bool] = False
    games_per_sample: int = 1
    # A judge whose samples are not single scores gives `estimate`, and cannot decide promotion.
    sample_shape: ClassVar[tuple[int, ...]] = ()
    # Samples in one call. It is fixed so that results do not depend on the number of actors.
    chunk: int = 1024
    # Its samples are numbered cases, and `sample` gets the first one's number in place of a seed.
    fixed_set: bool = False
    # For scores that are not in the game's unit, nor bounded by its stake.
    own_unit: ClassVar[str] = ""
    # Whether it decides promotion where its table in a recipe does not say.
    gates_by_default: ClassVar[bool] = True
    # Shown beside the score.
    caveat: ClassVar[str] = ""

    def __init__(self, game: Game, settings: Any) -> None:
        self.game = game
        self.settings = settings

    @abstractmethod
    def sample(self, policy: Any, count: int, seed: int) -> Array:
        """Independent scores [count], in the game's unit. The policy is one of its game."""

    def estimate(self, samples: Array) -> tuple[float, float, float] | None:
        """The score and its 95% interval, where it is not the mean of the samples."""
        return None
