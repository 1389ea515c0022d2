"""What every kind of representation, dynamics and prediction net has in common."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.copyable import Frames, Positions
from sparring.core.policy import finite_outputs
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learners.muzero.two_hot import bin_centres, expectation
from sparring.search.mcts import Prediction

_ENDED_OR_NOT = np.array([0, 1], np.float32)


class Net(nn.Module, ABC):
    """A hidden state is flat: [n, state_size]. Outputs are the logits of the policy, the value,
    the reward and whether the game goes on, side by side."""

    state_size: int
    # The multiplications that a hidden layer takes for one position.
    layer_cost: int
    shift: Tensor
    scale: Tensor

    def __init__(self, positions: Positions, settings: MuZeroSettings) -> None:
        super().__init__()
        self.positions = positions
        self.history = settings.net.history
        self.value_bins = bin_centres(settings.value_bound(positions), settings.net.bins)
        self.reward_bins = bin_centres(positions.reward_bound, settings.net.bins)
        values = math.prod(positions.value_shape)
        self.output_sizes = [
            positions.spec.choices,
            values * settings.net.bins,
            settings.net.bins,
            2,
        ]
        self.feature_shape = positions.features(positions.blank[None]).shape[1:]
        planes, marks = self.feature_shape[2], positions.action_planes.shape[3]
        self.input_planes = planes + self.history * (planes + marks)
        self._normalises = settings.net.normalise
        if self._normalises:
            self.register_buffer("shift", torch.zeros(self.input_planes))
            self.register_buffer("scale", torch.ones(self.input_planes))

    @abstractmethod
    def represent(self, observations: Tensor) -> Tensor: ...

    @abstractmethod
    def dynamics_step(self, hidden: Tensor, actions: Tensor) -> Tensor: ...

    @abstractmethod
    def predict(self, hidden: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, hidden: Tensor) -> Tensor:
        """The observation [n, its size] that the model reconstructs from the state."""

    def stack(self, frames: Frames) -> Array:
        """Observations [n, rows, columns, planes], each earlier one with the move made from it."""
        parts = [self.positions.features(frames.positions[:, 0])]
        for age, actions in enumerate(frames.actions.T, 1):
            happened = (actions >= 0)[:, None, None, None]
            parts.append(self.positions.features(frames.positions[:, age]) * happened)
            parts.append(self.positions.action_planes[actions] * happened)
        return np.concatenate(parts, axis=3) if self.history else parts[0]

    def needs_calibration(self) -> bool:
        return self._normalises and not self.shift.any()

    def calibrate(self, inputs: Array) -> None:
        """Fixes the normalisation for good."""
        planes = inputs.reshape(-1, self.input_planes)
        # By the range too, or what is seldom on would become huge.
        spread = np.maximum(planes.std(axis=0), np.ptp(planes, axis=0) / 4)
        self.shift.copy_(torch.from_numpy(planes.mean(axis=0)))
        self.scale.copy_(torch.from_numpy(1 / np.where(spread > 0, spread, 1)))

    def _inputs(self, observations: Tensor) -> Tensor:
        return (observations - self.shift).mul_(self.scale) if self._normalises else observations

    def read(self, outputs: Tensor) -> Prediction:
        found, actions = outputs.cpu().numpy(), self.output_sizes[0]
        read = _read(found, actions, self.value_bins, self.reward_bins)
        if not read[0]:
            finite_outputs(found)
        return Prediction(*read[1:])

    def values(self, outputs: Array) -> Array:
        first, bins = self.positions.spec.choices, self.value_bins
        if not self.positions.value_shape:
            return expectation(outputs, first, bins)
        logits = outputs[:, first : first + self.output_sizes[1]].reshape(-1, len(bins))
        return expectation(np.ascontiguousarray(logits), 0, bins).reshape(len(outputs), -1)

    def muon_parameters(self) -> list[nn.Parameter]:
        towers = [module for module in self.modules() if isinstance(module, Tower)]
        return [matrix for tower in towers for matrix in tower.inner]


@compiled
def _read(
    outputs: Array, actions: int, value_bins: Array, reward_bins: Array
) -> tuple[bool, Array, Array, Array, Array]:
    """In one call, since a small batch's simulation is mostly the cost of its calls."""
    rewards_at = actions + len(value_bins)
    return (
        bool(np.isfinite(outputs).all()),
        outputs[:, :actions].copy(),
        expectation(outputs, actions, value_bins),
        expectation(outputs, rewards_at, reward_bins),
        expectation(outputs, rewards_at + len(reward_bins), _ENDED_OR_NOT),
    )


class Tower(nn.Module):
    """Residual blocks of dense layers on [n, width], or of convolutions on [n, width, y, x]."""

    def __init__(self, width: int, blocks: int, kernel: tuple[int, ...] = ()) -> None:
        super().__init__()
        weights = torch.randn(2 * blocks, width, *kernel, width) / math.sqrt(
            width * math.prod(kernel)
        )
        weights[1::2] *= 0.3
        self.inner = nn.ParameterList(nn.Parameter(each.clone()) for each in weights)
        self.biases = nn.ParameterList(nn.Parameter(torch.zeros(width)) for _ in weights)
        # Looking parameters up by name would cost as much as a small batch's arithmetic.
        layers = list(zip(self.inner, self.biases, strict=True))
        self._blocks = list(zip(layers[::2], layers[1::2], strict=True))
        self._layer = _convolve if kernel else functional.linear

    def forward(self, state: Tensor) -> Tensor:
        for first, second in self._blocks:
            state = self._layer(self._layer(state, *first).relu_(), *second).add_(state)
        return state


def _convolve(state: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.conv2d(state, weight.permute(0, 3, 1, 2), bias, padding=1)


def normalised(state: Tensor) -> Tensor:
    return functional.layer_norm(state, state.shape[1:])


def small(layer: nn.Linear) -> nn.Linear:
    """A small initialisation, so that a new net's outputs are nearly uniform."""
    with torch.no_grad():
        layer.weight.mul_(0.1)
        layer.bias.zero_()
    return layer
