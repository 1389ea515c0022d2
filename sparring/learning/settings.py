"""Settings that learners share: those of the optimizer, and annealing schedules."""

import math
from dataclasses import dataclass
from typing import Literal

from sparring.core.settings import setting

RATE = "The learning rate at the start"
RATE_DECAY = "The learning rate is divided by sqrt(1 + this * updates)"
WEIGHT_DECAY = "Decoupled from the gradient, as in AdamW"
GPU_SELF_PLAY = "Actors play on a GPU; for large nets and large ticks"
SEES_SEAT = "Besides the observation, the net is told whose turn it is"
OWN_MODULE = "Your own torch.nn.Module, as file.py:Class, which reads the observation first"


@dataclass(frozen=True)
class OptimizerSettings:
    rate: float = setting(0.001, RATE, low=0, high=1)
    rate_decay: float = setting(0.0, RATE_DECAY, low=0)
    warm_up: int = setting(0, "A new net's updates in which the rate rises from 0", low=0)

    # Constants, unless a subclass makes them recipe keys.
    optimizer = "adam"
    weight_decay = 0.0
    max_gradient_norm = 5.0
    beta2 = 0.99

    def learning_rate(self, updates: int) -> float:
        return self.rate / math.sqrt(1 + self.rate_decay * updates)


@dataclass(frozen=True)
class MuonSettings(OptimizerSettings):
    optimizer: Literal["muon", "adamw"] = setting("muon", "For hidden layers", fixed=True)
    rate: float = setting(0.0005, RATE, low=0, high=1)
    rate_decay: float = setting(0.002, RATE_DECAY, low=0, high=1)
    weight_decay: float = setting(0.01, WEIGHT_DECAY, low=0, high=1)


@dataclass(frozen=True)
class ExponentialSchedule:
    start: float = setting(1.0, "The value at tick 0", low=0, high=1)
    end: float = setting(0.02, "The value that it tends to", low=0, high=1)
    half_life: int = setting(10, "Ticks in which it goes half the way there", low=1)

    def at(self, tick: int) -> float:
        return float(self.end + (self.start - self.end) * 0.5 ** (tick / self.half_life))


@dataclass(frozen=True)
class InverseTimeSchedule:
    start: float = setting(0.0, "The value at tick 0", low=0, high=1)
    end: float = setting(0.0, "The value that it tends to", low=0, high=1)
    decay: float = setting(0.01, "end + (start - end) / (1 + decay * tick ^ exponent)", low=0)
    exponent: float = setting(0.5, "See decay", low=0, high=10)

    def at(self, tick: int) -> float:
        return float(self.end + (self.start - self.end) / (1 + self.decay * tick**self.exponent))
