"""NFSP's settings. Sizes are totals over actors, and for each net where seats do not share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.settings import setting
from sparring.games.poker.rules import Rules
from sparring.learning.settings import GPU_SELF_PLAY, RATE, InverseTimeSchedule, OptimizerSettings

MAX_UNITS = 4096
MAX_BUFFER = 200_000_000


@dataclass(frozen=True)
class NetSettings:
    shared_seats: bool = setting(True, "Both seats use the same nets and buffers", fixed=True)
    betting_layers: tuple[int, ...] = setting(
        (), "Layers that read the betting", low=1, high=MAX_UNITS, grows=True
    )
    recurrent_units: int = setting(
        0, "An LSTM over the moves; 0 is feed-forward", low=0, high=MAX_UNITS, fixed=True
    )
    card_layers: tuple[int, ...] = setting(
        (), "Layers that read the cards", low=1, high=MAX_UNITS, grows=True
    )
    joint_layers: tuple[int, ...] = setting(
        (128, 128), "Layers after betting and cards are joined", low=1, high=MAX_UNITS, grows=True
    )
    translate: bool = setting(False, "A bet outside game.bets is mapped to them, not read as it is")


@dataclass(frozen=True)
class FitSettings(OptimizerSettings):
    beta2 = 0.999

    buffer: int = setting(100_000, "Rows kept", low=1, high=MAX_BUFFER, fixed=True)
    batch: int = setting(2048, "Rows in an update", low=1, high=1_000_000)
    updates_per_tick: int = setting(1, "Updates after each tick's games", low=1, high=10_000)
    optimizer: Literal["adam", "sgd"] = setting("adam", "adam or sgd", fixed=True)
    rate: float = setting(0.003, RATE, low=0)
    max_gradient_norm: float = setting(10.0, "Gradients are clipped to this; 0 is off", low=0)
    balance: float = setting(
        0.0, "Equal rows of a batch together weigh their count ^ (1 - this)", low=0, high=1
    )


@dataclass(frozen=True)
class QSettings(FitSettings):
    target_every: int = setting(10, "Updates between copies to the target net", low=1)
    double: bool = setting(True, "The online net picks the next action")
    dueling: bool = setting(True, "A state value plus centred advantages", fixed=True)
    scale: Literal["stack", "pot"] = setting(
        "stack", "Values count in fifths of the stack, or relative to the pot", fixed=True
    )
    all_in_samples: int = setting(
        0, "Run-outs that score an early all-in; 0 takes the dealt board", low=0, high=10_000
    )


@dataclass(frozen=True)
class AverageSettings(FitSettings):
    buffer: int = setting(2_000_000, "Rows kept", low=1, high=MAX_BUFFER, fixed=True)
    min_insert: float = setting(
        0.0, "Least chance that a new row is kept; above 0, old play fades", low=0, high=1
    )
    recency: float = setting(0.0, "The nth row weighs n ^ this; 0 is uniform", low=0, high=100)
    learn_exploration: bool = setting(True, "Exploring moves enter the reservoir too")


@dataclass(frozen=True)
class Epsilon(InverseTimeSchedule):
    start: float = setting(0.06, "Chance of a random move in the best response", low=0, high=1)


@dataclass(frozen=True)
class Temperature(InverseTimeSchedule):
    start: float = setting(
        0.0, "Softens the best response, in units of the first pot; 0 is greedy", low=0, high=100
    )
    end: float = setting(0.0, "The value that it tends to", low=0, high=100)
    pot_power: float = setting(1.0, "It grows with the pot to this power", low=0, high=2)
    prior: tuple[float, ...] = setting(
        (1.0, 1.0, 1.0, 1.0), "Weights of fold, call, raising and all-in, before values", low=1e-9
    )

    def check(self, path: str) -> None:
        if len(self.prior) != 4:
            raise InputError(f"{path}.prior needs 4 weights: fold, call, the raises, and all-in.")

    def weights(self, rules: Rules) -> Array:
        """The prior [actions]. The sized raises share one weight, and the smaller get more."""
        fold, call, raising, all_in = self.prior
        if rules["max_raises"]:
            return np.array([fold, call, raising], np.float32)
        shares = rules["sizes"][: rules["actions"] - 3] ** -0.5
        return np.array([fold, call, *(raising * shares / shares.sum()), all_in], np.float32)


@dataclass(frozen=True)
class NfspSettings:
    anticipatory: float = setting(
        0.1, "Chance that a seat plays a hand by its best response", low=0.001, high=1
    )
    gpu_self_play: bool = setting(False, GPU_SELF_PLAY)
    net: NetSettings = NetSettings()
    q: QSettings = QSettings()
    average: AverageSettings = AverageSettings()
    epsilon: Epsilon = Epsilon()
    temperature: Temperature = Temperature()
