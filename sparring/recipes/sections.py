"""The parts of a recipe that belong to the pipeline, whatever the game and the learner."""

from dataclasses import dataclass
from typing import Literal

from sparring.core.limits import MAX_ACTORS, MAX_GAMES
from sparring.core.settings import setting

_MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class SelfPlay:
    actors: int = setting(0, "0 chooses by the cores", low=0, high=MAX_ACTORS)
    steps_per_tick: int = setting(4096, "Decisions, over all actors", low=1, high=_MOST_STEPS)
    sized_for: int = setting(8, "With more actors than this, a tick grows in proportion", low=1)
    ticks_per_round: int = setting(100, "Ticks between versions", low=1, high=1_000_000)
    lag: int = setting(2, "Ticks by which actors' weights trail the learner's", low=0, high=64)
    dataset: str = setting("", "Learn from these stored records, and play no games")

    def steps_for(self, actors: int) -> int:
        """A tick's steps. Split any finer, they would make batches too small to play fast."""
        grown = self.steps_per_tick * max(actors, self.sized_for) // self.sized_for
        return min(grown, _MOST_STEPS)


@dataclass(frozen=True)
class Compute:
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto is cuda if there is a GPU")
    learners: int = setting(1, "They split each batch, and average gradients", low=1, high=64)
    threads: int = setting(0, "Of each learner; 0 chooses by the cores", low=0, high=256)


@dataclass(frozen=True)
class Agents:
    share: float = setting(0.5, "Of ticks, the most that outside agents play", low=0, high=1)
    rounds: int = setting(
        2, "How old their games may be, for a learner with a buffer", low=1, high=100
    )


@dataclass(frozen=True)
class League:
    size: int = setting(0, "Older versions that are played against; 0 is none", low=0, high=64)
    share: float = setting(0.3, "Of self-play's games, those against them", low=0, high=1)
    power: float = setting(2.0, "Each is met by its rate of winning to this power", low=0, high=10)
    games: int = setting(256, "With each of them, to rate a version", low=2, high=MAX_GAMES)
    bots: tuple[str, ...] = setting(
        (), "Baselines or bots, as file.py:Class. They get half of its games, or all with size 0"
    )


@dataclass(frozen=True)
class Teacher:
    bot: str = setting("", "A baseline or a bot, as file.py:Class, that a new model first imitates")
    ticks: int = setting(3, "Those at the start in which it plays, before self-play", low=1)


@dataclass(frozen=True)
class Limit:
    rounds: int = setting(0, "Rounds in one call; 0 is no limit", low=0)
    budget: str = setting("", "Time for one call, like 15m; empty is no limit")


@dataclass(frozen=True)
class Judging:
    kind: str = setting("", "The judge; by default the name of this table")
    games: int = setting(
        10_000, "Games in a score, and in the gate's first look", low=1, high=MAX_GAMES
    )
    every: int = setting(1, "Judges no more often than every this many rounds", low=1)
    share: float = setting(0.2, "Rests while it has had more of the time than this", low=0, high=1)
    gate: bool = setting(True, "Decides promotion; of several, the worst score counts")
    bar: float | None = setting(None, "A score that a version must clear to be promoted")

    @property
    def affects_promotion(self) -> bool:
        return self.gate or self.bar is not None


@dataclass(frozen=True)
class Gate:
    error_rate: float = setting(
        0.05, "The most that a run promotes a version no better", low=1e-6, high=0.25
    )
    looks: int = setting(3, "Looks in an early test; each doubles the games", low=1, high=10)


@dataclass(frozen=True)
class PlateauRule:
    tests: int = setting(
        8, "A model is stuck after so many of the gate's tests with no gain", low=1
    )
    growth: float = setting(1.0, "And once its steps have grown by this share meanwhile", low=0)
    go_on: bool = setting(False, "Scheduled runs train on when it is stuck in its last phase")


@dataclass(frozen=True)
class Keep:
    checkpoints: int = setting(2, "Newest checkpoints kept, besides champions'", low=1)
    records: int = setting(2, "Newest rounds whose records are kept", low=0)
    set_aside: int = setting(5, "Newest bad rounds kept, and rollbacks that can be undone", low=1)
