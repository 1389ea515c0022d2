"""The router's part of a recipe."""

from dataclasses import dataclass

from sparring.core.settings import setting
from sparring.learning.settings import GPU_SELF_PLAY, RATE, MuonSettings


@dataclass(frozen=True)
class NetSettings:
    width: int = setting(64, "Of the encoder; a multiple of 4", low=4, high=1024, grows=True)
    layers: int = setting(3, "Of the encoder", low=0, high=24, grows=True)
    context: int = setting(96, "Units that read a decision", low=4, high=1024, grows=True)
    units: int = setting(32, "Units that read each option", low=4, high=1024, grows=True)
    options: int = setting(12, "The depot and the nearest cities", low=3, high=128, fixed=True)


@dataclass(frozen=True)
class FitSettings(MuonSettings):
    rate: float = setting(0.004, RATE, low=0, high=1)
    averaging: float = setting(
        0.1, "Versions are a mean over about this last share of all updates", low=0, high=1
    )
    decisions: int = setting(128, "Trained on, for each instance", low=1, high=100_000)
    clip: float = setting(0.3, "A probability's ratio is clipped to a factor of 1 + this", low=0)
    entropy: float = setting(0.02, "The weight of the entropy bonus", low=0, high=10)
    kinship: float = setting(15.0, "Of the auxiliary loss: which cities share a tour", low=0)
    forecast: float = setting(5.0, "Of the auxiliary loss: the longest tour's length", low=0)
    best_weight: float = setting(6.0, "Of each instance's best rollout; others have 1", low=1)
    mean_weight: float = setting(0.05, "Of the mean tour in the cost, beside the longest", low=0)


@dataclass(frozen=True)
class RouterSettings:
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    net: NetSettings = NetSettings()
    fit: FitSettings = FitSettings()
    instances: int = setting(16, "Of one size, in an update", low=1, high=4096)
    rollouts: int = setting(14, "Of each instance; their mean is the baseline", low=2, high=1024)
    temperature: float = setting(1.3, "For best-of-K, not for training", low=0.01, high=100)
