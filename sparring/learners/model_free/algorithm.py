"""The parts of a model-free learner. Torch is imported only when one is made."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.learner import Actor, Algorithm
from sparring.core.notation import Notation
from sparring.core.policy import Policy
from sparring.core.trajectory_records import TrajectoryRecords
from sparring.games.opponents import find_opponent
from sparring.learners.model_free.settings import ReplayingSettings

if TYPE_CHECKING:
    from sparring.learners.model_free.policy import NetPolicy

MAX_REPLAY_BYTES = 64 << 30


class ModelFree(Algorithm):
    cannot_learn: tuple[str, ...] = ("instances of many sizes",)
    records: TrajectoryRecords
    plays_league = True
    exploring_starts = 0

    def __init__(self, game: Game, settings: Any) -> None:
        super().__init__(game, settings)
        self.spec = spec = game.spec
        if settings.net.recurrent_units and isinstance(game, Notation):
            raise InputError(
                f"An agent of {game.name} is asked about single positions, and so has no memory: "
                "set learner.net.recurrent_units to 0."
            )
        if not isinstance(settings, ReplayingSettings):
            return
        if settings.net.recurrent_units:
            raise InputError(
                f"{self.title} replays single steps, and so has no memory: set "
                "learner.net.recurrent_units to 0, and stack frames or use ppo."
            )
        size = 2 * settings.replay.capacity * spec.size * np.dtype(spec.dtype).itemsize
        if size > MAX_REPLAY_BYTES:
            raise InputError(
                f"The replay buffer would take {size >> 30} GB, and the limit is "
                f"{MAX_REPLAY_BYTES >> 30}. Lower learner.replay.capacity."
            )

    @abstractmethod
    def new_policy(self, device: str, exploring: bool) -> "NetPolicy":
        """With weights that are yet to be loaded."""

    def actor(self, device: str = "cpu") -> Actor:
        from sparring.learners.model_free.actor import SelfPlayActor

        new_policy = partial(self.new_policy, device, exploring=True)
        find_bot = partial(find_opponent, self.game)
        return SelfPlayActor(self.records, new_policy, find_bot, self.exploring_starts)

    def policy(self, exported: Arrays, device: str) -> Policy:
        policy = self.new_policy(device, exploring=False)
        policy.load(exported)
        return self.game.adapt(policy)
