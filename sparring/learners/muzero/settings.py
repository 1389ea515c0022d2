"""MuZero's settings."""

import math
from dataclasses import dataclass
from typing import Literal

from sparring.core.copyable import Positions
from sparring.core.settings import setting
from sparring.learning.settings import (
    GPU_SELF_PLAY,
    OWN_MODULE,
    RATE,
    RATE_DECAY,
    SEES_SEAT,
    WEIGHT_DECAY,
    ExponentialSchedule,
    OptimizerSettings,
)
from sparring.search.mcts import SearchSettings


@dataclass(frozen=True)
class NetSettings:
    kind: Literal["mlp", "resnet", "graph"] = setting(
        "mlp", "mlp, resnet for a board, or graph for one that is won by a line", fixed=True
    )
    width: int = setting(128, "Units, or a ResNet's channels", low=4, high=2048, grows=True)
    representation_blocks: int = setting(2, "Of two layers each", low=0, high=40, grows=True)
    dynamics_blocks: int = setting(2, "Of two layers each", low=1, high=40, grows=True)
    prediction_blocks: int = setting(0, "Of two layers each", low=0, high=40, grows=True)
    bins: int = setting(21, "Categories of a value or a reward", low=2, high=1001, fixed=True)
    history: int = setting(0, "Earlier observations and moves stacked", low=0, high=32, fixed=True)
    normalise: bool = setting(False, "Inputs, by their spread in the first games", fixed=True)
    patterns: int = setting(
        0, "Numbers that an mlp looks up for each of Othello's patterns", low=0, high=64, grows=True
    )
    sees_seat: bool = setting(True, SEES_SEAT)
    module: str = setting("", OWN_MODULE, fixed=True)


@dataclass(frozen=True)
class Explore:
    opening: int = setting(0, "A game begins with 0 to this many random moves", low=0, high=360)
    random_moves: float = setting(0.05, "The share of later moves that are random", low=0, high=1)
    dirichlet: float = setting(0.3, "The alpha of a pUCT root's noise", low=1e-3, high=100)
    noise: float = setting(0.25, "The share of that noise in its prior", low=0, high=1)


@dataclass(frozen=True)
class Temperature(ExponentialSchedule):
    start: float = setting(1.0, "Of the choice of move in self-play; 0 is greedy", low=0, high=10)
    end: float = setting(1.0, "What it tends to", low=0, high=10)
    half_life: int = setting(1000, "Ticks in which it goes half the way there", low=1)
    moves: int = setting(0, "Later moves of a game are greedy; 0 is no limit", low=0)


@dataclass(frozen=True)
class Targets:
    discount: float = setting(1.0, "For each step", low=0.01, high=1, fixed=True)
    value_bound: float = setting(
        0.0, "No value is larger; 0 takes it from the game", low=0, high=1e12, fixed=True
    )
    unroll: int = setting(4, "Steps for which the model is unrolled", low=1, high=64)
    td_steps: int = setting(10, "Steps of real rewards before a search value", low=1, high=1000)
    td_lambda: float = setting(1.0, "Below 1, shorter returns are mixed in", low=0, high=1)


@dataclass(frozen=True)
class ReplaySettings:
    positions: int = setting(500_000, "The most that are held", low=2048, high=50_000_000)
    recent: float = setting(1.0, "Only this share of all play so far is used", low=0.01, high=1)
    ratio: float = setting(2.0, "Positions trained on for each one played", low=0.01, high=1000)
    priority: float = setting(0.0, "The power of the value error; 0 is uniform", low=0, high=2)
    correction: float = setting(1.0, "The power of the importance weights", low=0, high=1)
    symmetries: bool = setting(True, "Boards are mirrored and turned at random")


@dataclass(frozen=True)
class Reanalyse:
    ratio: float = setting(0.0, "Old positions refreshed for each one played", low=0, high=100)
    policies: bool = setting(True, "By search. Otherwise only values are, by the net alone")


@dataclass(frozen=True)
class FitSettings(OptimizerSettings):
    batch: int = setting(512, "Positions in an update", low=1, high=65_536)
    optimizer: Literal["muon", "adam"] = setting("muon", "muon, for inner layers, or adam")
    rate: float = setting(0.003, RATE, low=0, high=1)
    rate_decay: float = setting(0.0005, RATE_DECAY, low=0)
    weight_decay: float = setting(0.05, WEIGHT_DECAY, low=0, high=1)
    averaging: float = setting(
        0.03, "Play uses the mean weights of about this share of the updates", low=0, high=1
    )
    value_weight: float = setting(1.0, "Of the value's loss", low=0, high=100)
    observation_weight: float = setting(
        0.0, "Of a loss for the model's guess at the next observation", low=0, high=100
    )
    mixed_precision: bool = setting(False, "Updates compute in bfloat16; for large nets on a GPU")


@dataclass(frozen=True)
class MuZeroSettings:
    model: Literal["learned", "rules"] = setting(
        "learned", "What search plans with: learned (MuZero) or rules (AlphaZero)", fixed=True
    )
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    bfloat16_self_play: bool = setting(True, "For large batches, where the processor has it")
    net: NetSettings = NetSettings()
    search: SearchSettings = SearchSettings()
    test_search: SearchSettings = SearchSettings(simulations=200, root="puct")
    explore: Explore = Explore()
    temperature: Temperature = Temperature()
    targets: Targets = Targets()
    replay: ReplaySettings = ReplaySettings()
    reanalyse: Reanalyse = Reanalyse()
    fit: FitSettings = FitSettings()

    def signed_discount(self, positions: Positions) -> float:
        """Negative where two players alternate, and a value is to the player to move."""
        return -self.targets.discount if positions.alternate else self.targets.discount

    def value_bound(self, positions: Positions) -> float:
        """A cut at the step limit is bootstrapped, so it sets no bound."""
        if known := self.targets.value_bound or positions.value_bound:
            return known
        if positions.alternate:
            return positions.reward_bound
        discount = self.targets.discount
        return positions.reward_bound / (1 - discount) if discount < 1 else math.inf

    @property
    def unroll(self) -> int:
        return self.targets.unroll if self.model == "learned" else 0
