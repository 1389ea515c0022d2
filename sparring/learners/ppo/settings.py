"""Settings of PPO, A2C, REINFORCE and PPO for poker."""

import math
from dataclasses import dataclass
from typing import Literal

from sparring.core.settings import setting
from sparring.learners.model_free.settings import FitSettings, NetSettings
from sparring.learners.nfsp import settings as nfsp
from sparring.learning.settings import GPU_SELF_PLAY


@dataclass(frozen=True)
class UpdateSettings:
    """Plain REINFORCE's constants. A subclass makes recipe keys of those that it lets vary."""

    discount = 1.0
    trace = 1.0
    epochs = 1
    clip = 0.0  # not clipped

    @property
    def gae_lambda(self) -> float:
        return self.trace


@dataclass(frozen=True)
class Regulariser:
    """Magnetic mirror descent (Sokota et al., 2023), with a magnet that follows the average."""

    weight: float = setting(0.0, "Of the KL penalty towards the magnet; 0 is none", low=0, high=100)
    average: float = setting(
        0.95, "0: the magnet is uniform, as with entropy; 1: the served policy", low=0, high=1
    )
    decay: float = setting(0.002, "But it is 1 / sqrt(1 + this * updates) uniform at least", low=0)
    barrier: float = setting(
        0.1, "The share of forward KL in it, which keeps rare actions alive", low=0, high=1
    )

    def average_after(self, updates: int) -> float:
        """A young average moves as fast as the policy, and would follow it round its cycles."""
        return min(self.average, 1 - 1 / math.sqrt(1 + self.decay * updates))


@dataclass(frozen=True)
class ReinforceSettings(UpdateSettings):
    discount: float = setting(0.99, "For each decision", low=0.01, high=1)
    entropy: float = setting(0.01, "The weight of the entropy bonus", low=0, high=10)
    exploring_starts: int = setting(
        0, "In self-play, half of the teams move at random for 1 to this many steps", low=0
    )
    value_weight: float = setting(0.5, "The weight of the value loss", low=0, high=100)
    serve: Literal["auto", "likeliest", "drawn"] = setting(
        "auto", "The action served; auto draws it where there are several teams"
    )
    averaging: float = setting(
        0.0, "The mean weights of about this share of the updates are served", low=0, high=1
    )
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    magnet: Regulariser = Regulariser()
    net: NetSettings = NetSettings()
    fit: FitSettings = FitSettings()


@dataclass(frozen=True)
class A2cSettings(ReinforceSettings):
    trace: float = setting(0.95, "GAE's lambda", low=0, high=1)


@dataclass(frozen=True)
class PpoSettings(A2cSettings):
    epochs: int = setting(4, "Passes over each tick's games", low=1, high=100)
    clip: float = setting(0.2, "How far a probability's ratio may move from 1", low=1e-3, high=10)


@dataclass(frozen=True)
class Magnet(nfsp.Temperature):
    start: float = setting(
        0.1, "The KL penalty's weight, in units of the first pot", low=0, high=100
    )
    barrier: float = setting(
        0.0, "The share of forward KL in it, which keeps rare actions alive", low=0, high=1
    )
    average: float = setting(
        0.0, "0: the magnet is the prior, as with entropy; 1: the served policy", low=0, high=1
    )


@dataclass(frozen=True)
class PokerPpoSettings(UpdateSettings):
    epochs: int = setting(2, "Passes over each tick's hands", low=1, high=100)
    clip: float = setting(0.2, "How far a probability's ratio may move from 1", low=1e-3, high=10)
    trace: float = setting(0.8, "GAE's lambda", low=0, high=1)
    all_in_samples: int = setting(
        0, "Run-outs that score an early all-in; 0 takes the dealt board", low=0, high=10_000
    )
    averaging: float = setting(
        0.2, "The mean weights of about this share of the updates are served", low=0, high=1
    )
    balance: float = setting(
        0.0, "Equal decisions of a batch together weigh their count ^ (1 - this)", low=0, high=1
    )
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    magnet: Magnet = Magnet()
    net: nfsp.NetSettings = nfsp.NetSettings()
    fit: FitSettings = FitSettings(batch=8192, max_gradient_norm=5.0)

    def as_nfsp(self) -> nfsp.NfspSettings:
        """With no best response, NFSP's actor plays plain self-play."""
        values = nfsp.QSettings(all_in_samples=self.all_in_samples)
        return nfsp.NfspSettings(anticipatory=0, net=self.net, q=values, temperature=self.magnet)
