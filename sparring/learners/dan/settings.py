"""DAN's part of a recipe."""

from dataclasses import dataclass

from sparring.core.settings import setting
from sparring.learning.settings import GPU_SELF_PLAY, MuonSettings


@dataclass(frozen=True)
class NetSettings:
    width: int = setting(128, "A multiple of the heads", low=1, high=1024, fixed=True)
    heads: int = setting(8, "Of attention", low=1, high=64, fixed=True)
    feed_forward: int = setting(512, "Units after each attention", low=1, high=8192, fixed=True)
    layers: int = setting(3, "Of the city encoder", low=1, high=24, fixed=True)


@dataclass(frozen=True)
class BaselineSettings:
    every: int = setting(1024, "Training instances between tests", low=1)
    instances: int = setting(128, "In a test", low=2, high=100_000)
    error_rate: float = setting(0.05, "Of the one-sided paired t-test", low=1e-6, high=0.25)


@dataclass(frozen=True)
class DanSettings:
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    net: NetSettings = NetSettings()
    fit: MuonSettings = MuonSettings()
    baseline: BaselineSettings = BaselineSettings()
    instances: int = setting(16, "Of one size, in an update", low=1, high=4096)
