"""An algorithm, and its parts: an actor that plays, a learner that trains, and a policy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.policy import Policy
from sparring.core.records import Batch, Records
from sparring.core.settings import NoSettings
from sparring.core.trajectory_records import TrajectoryRecords


@dataclass(frozen=True)
class Opponent:
    """An older version in the league, or a bot, and the share of self-play that is against it."""

    version: int
    exported: Arrays
    share: float
    # As `find_opponent` takes it. It has no weights, and `BOT` for a version.
    bot: str = ""


@dataclass(frozen=True)
class Weights:
    """What actors play with, after the learner has taken in `tick` ticks."""

    tick: int
    arrays: Arrays
    opponents: tuple[Opponent, ...] = ()
    # When the learner gave them out, in seconds since the epoch.
    time: float = 0.0
    # A bot that plays every seat in this tick, for the learner to imitate.
    teacher: str = ""
    # Of the recipe, in which the learner is.
    phase: int = 0


class Actor(ABC):
    @abstractmethod
    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        """Whole games of about `steps` decisions in all. Equal arguments give equal games, so
        that a call to an actor that died can be repeated."""


class Learner(ABC):
    @abstractmethod
    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        """Learns from one tick's batches, in actor order, and gives its losses by name.
        A figure that is no loss is named with its group, like play/entropy."""

    @abstractmethod
    def weights(self) -> Arrays:
        """A copy of what actors need."""

    @abstractmethod
    def export(self) -> Arrays:
        """What is served: the weights that `Algorithm.policy` takes."""

    @abstractmethod
    def adopt(self, exported: Arrays, tick: int) -> None:
        """Starts a new learner from a version whose checkpoint is gone."""

    @abstractmethod
    def state_dict(self) -> Arrays:
        """The whole state: weights, optimisers, buffers and counters."""

    @abstractmethod
    def load_state_dict(self, state: Arrays) -> None: ...

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """Takes over from a learner with a smaller net, in the work of at most so many `ticks`.
        `play` gives a tick's games by that one. Only for an `Algorithm` that `catches_up`."""
        raise NotImplementedError

    def rows_per_tick(self) -> int | None:
        """The rows that one `update` trains on, for the curve of sample reuse."""
        return None


class Algorithm(ABC):
    """Makes the three parts. Its constructor refuses a game that it cannot learn."""

    Settings: ClassVar[type] = NoSettings
    # As a refusal names it.
    title: ClassVar[str] = "This learner"
    # The `Spec.traits` of games that it refuses.
    cannot_learn: tuple[str, ...] = ()
    # Whether its actor plays against `Weights.opponents`, and lets a `Weights.teacher` play.
    plays_league = False
    # It learns only from games that its own recent weights played, so not from a dataset.
    on_policy = False
    # It keeps a buffer, and so can use games that outside agents played a round or two ago.
    replays = False
    # Whether its learners are `DataParallel`.
    splits_batches = False
    # Its learner has so little to do that by default its core has an actor too.
    light_learner = False
    # Of a tick's processor time, about what its learner takes. It gets that share of the cores.
    learning_share = 0.0
    # Whether its learner or its policy computes on the device that it is given.
    uses_gpu = True
    # Its learner can `catch_up`, so the settings that `grows` marks may rise in a trained model.
    catches_up: ClassVar[bool] = False
    # Settings, as `key=value`, under which a training run judges its versions.
    judged_with: tuple[str, ...] = ()
    # Above 0 where a game of its served policy takes about a second: the most that `evaluate` and
    # `compare` then play by default.
    slow_games = 0
    # Each tick must be played with the weights of the one before.
    needs_no_lag = False

    def __init__(self, game: Game, settings: Any) -> None:
        if misfits := [trait for trait in game.spec.traits if trait in self.cannot_learn]:
            advice = "Use router or dan." if game.spec.variable_size else "Use ppo."
            raise InputError(
                f"{self.title} cannot learn {game.name}, which has {', '.join(misfits)}. {advice}"
            )
        self.game = game
        self.settings = settings
        self.records: Records = TrajectoryRecords(game)

    def check_libraries(self) -> None:  # noqa: B027
        """Refuses to train without an optional library. Serving needs none."""

    def check_goal(self) -> None:  # noqa: B027
        """Refuses to train where it would learn another goal than the game's. It may still play."""

    def with_less_search(self, share: float) -> list[str]:
        """Settings, as `key=value`, for a policy that searches less: as it does at 1, and not at
        all at 0. Empty for one that never searches."""
        return []

    def actor(self, device: str = "cpu") -> Actor:
        """It need not take a `device` unless its settings have `gpu_self_play`."""
        raise InputError("This learner only learns from stored records: set self_play.dataset.")

    def actor_on(self, device: str) -> Actor:
        """For a worker that has this device."""
        may_use = getattr(self.settings, "gpu_self_play", False)
        return self.actor(device) if may_use else self.actor()

    @abstractmethod
    def learner(self, seed: int, device: str) -> Learner: ...

    @abstractmethod
    def policy(self, exported: Arrays, device: str) -> Policy: ...
