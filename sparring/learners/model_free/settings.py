"""Settings of the net and its optimiser."""

from dataclasses import dataclass
from typing import Literal

from sparring.core.settings import setting
from sparring.learning.settings import (
    GPU_SELF_PLAY,
    OWN_MODULE,
    SEES_SEAT,
    WEIGHT_DECAY,
    OptimizerSettings,
)

MAX_UNITS = 4096


@dataclass(frozen=True)
class NetSettings:
    layers: tuple[int, ...] = setting((64, 64), "Dense layers", low=1, high=MAX_UNITS, grows=True)
    activation: Literal["tanh", "relu"] = setting("tanh", "tanh or relu", fixed=True)
    channels: tuple[int, ...] = setting(
        (16, 32), "Convolutions, where observations are pictures", low=1, high=512, grows=True
    )
    unit_width: int = setting(
        16, "Each unit is read into this, where a game has units", low=1, high=512, grows=True
    )
    recurrent_units: int = setting(
        0, "An LSTM after the layers; 0 is feed-forward", low=0, high=MAX_UNITS, grows=True
    )
    shared: bool = setting(False, "The value is read from the policy's own layers", fixed=True)
    normalise: bool = setting(False, "Observations by their running mean and variance", fixed=True)
    sees_seat: bool = setting(True, SEES_SEAT)
    module: str = setting("", OWN_MODULE, fixed=True)


@dataclass(frozen=True)
class FitSettings(OptimizerSettings):
    batch: int = setting(256, "Decisions in an update", low=1, high=1_000_000)
    weight_decay: float = setting(0.0, WEIGHT_DECAY, low=0, high=1)
    max_gradient_norm: float = setting(0.5, "Gradients are clipped to this", low=1e-6)


@dataclass(frozen=True)
class ReplaySettings:
    capacity: int = setting(100_000, "Transitions kept", low=1, high=100_000_000, fixed=True)
    warm_up: int = setting(1000, "Transitions kept before the first update", low=1)
    updates_per_step: float = setting(
        1.0, "Gradient steps for each decision played", low=1e-6, high=100
    )
    priority: float = setting(
        0.0, "The power of the error; 0 is uniform", low=0, high=1, fixed=True
    )
    correction: float = setting(0.4, "The power of the importance weights", low=0, high=1)


@dataclass(frozen=True)
class ReplayingSettings:
    discount: float = setting(0.99, "For each decision", low=0.01, high=1, fixed=True)
    reward_scale: float = setting(1.0, "Rewards are learned times this", low=1e-9, fixed=True)
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    net: NetSettings = NetSettings(activation="relu", shared=True)
    replay: ReplaySettings = ReplaySettings()
    fit: FitSettings = FitSettings(max_gradient_norm=10.0)
