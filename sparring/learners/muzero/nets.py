"""The representation, dynamics and prediction nets, as an MLP or a ResNet."""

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
from sparring.games.boards.game import Board
from sparring.learners.muzero.patterns import PatternTables
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learners.muzero.two_hot import bin_centres, expectation
from sparring.learning.own_net import OwnNet
from sparring.learning.tensors import seeded
from sparring.search.mcts import Prediction

_ENDED_OR_NOT = np.array([0, 1], np.float32)
_POOLED_UNITS, _DENSE_PLANES = 64, 8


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
        towers = [module for module in self.modules() if isinstance(module, _Tower)]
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


class _Tower(nn.Module):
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


def _normalised(state: Tensor) -> Tensor:
    return functional.layer_norm(state, state.shape[1:])


class Mlp(Net):
    def __init__(self, positions: Positions, settings: MuZeroSettings) -> None:
        super().__init__(positions, settings)
        net, (rows, columns, planes) = settings.net, self.feature_shape
        self.state_size = width = net.width
        self.layer_cost = width * width
        inputs, spec = rows * columns * self.input_planes, positions.spec
        self.own = OwnNet(net.module, spec.shape) if net.module else None
        self.patterns = None
        if net.patterns and isinstance(positions, Board):
            self.patterns = PatternTables(positions, net.patterns)
            inputs += self.patterns.width
        self.stem = nn.Linear(inputs + (self.own.width - spec.size if self.own else 0), width)
        self.representation = _Tower(width, net.representation_blocks)
        self.prediction = _Tower(width, net.prediction_blocks)
        self.heads = _small(nn.Linear(width, sum(self.output_sizes)))
        if settings.model == "learned":
            self.moves = nn.Parameter(torch.randn(positions.spec.choices, width) * 0.5)
            self.dynamics = _Tower(width, net.dynamics_blocks)
            self.decoder = _small(nn.Linear(width, rows * columns * planes))

    def represent(self, observations: Tensor) -> Tensor:
        inputs = self._inputs(observations).flatten(1)
        if self.own is not None:
            # The team to move follows the observation.
            seen, team = inputs.tensor_split([self.positions.spec.size], dim=1)
            inputs = torch.cat([self.own(seen), team], dim=1)
        if self.patterns is not None:
            inputs = torch.cat([inputs, self.patterns.forward(observations)], dim=1)
        return _normalised(self.representation.forward(self.stem(inputs)))

    def dynamics_step(self, hidden: Tensor, actions: Tensor) -> Tensor:
        return _normalised(self.dynamics.forward(self.moves.index_select(0, actions).add_(hidden)))

    def predict(self, hidden: Tensor) -> Tensor:
        return self.heads.forward(self.prediction.forward(hidden))

    def decode(self, hidden: Tensor) -> Tensor:
        return self.decoder(hidden)


class ResNet(Net):
    """States lie in memory by row, column and channel, the order that convolves fastest."""

    marks: Tensor

    def __init__(self, positions: Positions, settings: MuZeroSettings) -> None:
        super().__init__(positions, settings)
        net, (rows, columns, planes) = settings.net, self.feature_shape
        width = net.width
        self._shape = (rows, columns, net.width)
        self.state_size = math.prod(self._shape)
        self.layer_cost = 9 * width * self.state_size
        marks = torch.tensor(positions.action_planes).sum(dim=3).flatten(1)
        # Where the game does not say which cell an action is for, a dense layer reads all cells.
        self.dense = None
        if not positions.action_planes.size:
            marks = torch.eye(len(marks), rows * columns) * (0 <= len(marks) - rows * columns <= 1)
            self.dense = nn.Sequential(
                nn.Linear(width, _DENSE_PLANES),
                nn.ReLU(),
                nn.Flatten(),
                _small(nn.Linear(rows * columns * _DENSE_PLANES, sum(self.output_sizes))),
            )
        self.register_buffer("marks", marks, persistent=False)
        self.stem = nn.Conv2d(self.input_planes, width, 3, padding=1)
        self.representation = _Tower(width, net.representation_blocks, (3, 3))
        self.prediction = _Tower(width, net.prediction_blocks, (3, 3))
        self.policy = _small(nn.Linear(width, 1))
        self.pooled = nn.Linear(2 * width, _POOLED_UNITS)
        self.heads = _small(nn.Linear(_POOLED_UNITS, sum(self.output_sizes)))
        if settings.model == "learned":
            self.move = nn.Parameter(torch.randn(width) * 2)
            self.dynamics = _Tower(width, net.dynamics_blocks, (3, 3))
            self.decoder = _small(nn.Linear(width, planes))

    def represent(self, observations: Tensor) -> Tensor:
        planes = self._inputs(observations).permute(0, 3, 1, 2)
        return self._flat(self.representation(self.stem(planes)))

    def dynamics_step(self, hidden: Tensor, actions: Tensor) -> Tensor:
        marked = torch.addcmul(self._cells(hidden), self.marks[actions, :, None], self.move)
        return self._flat(self.dynamics(self._board(marked)))

    def predict(self, hidden: Tensor) -> Tensor:
        board = self.prediction(self._board(hidden))
        cells = board.permute(0, 2, 3, 1).flatten(1, 2)
        pooled = torch.cat([cells.relu().mean(dim=1), _largest(board)], dim=1)
        logits = self.policy(cells).flatten(1) @ self.marks.T
        outputs = self.heads(self.pooled(pooled).relu_())
        if self.dense is not None:
            outputs = outputs + self.dense(cells)
        return outputs + functional.pad(logits, (0, sum(self.output_sizes[1:])))

    def decode(self, hidden: Tensor) -> Tensor:
        return self.decoder(self._cells(hidden)).flatten(1)

    def _cells(self, hidden: Tensor) -> Tensor:
        return hidden.unflatten(1, (-1, self._shape[2]))

    def _board(self, hidden: Tensor) -> Tensor:
        return hidden.view(-1, *self._shape).permute(0, 3, 1, 2)

    def _flat(self, board: Tensor) -> Tensor:
        return _normalised(board.permute(0, 2, 3, 1).flatten(1))


def _largest(board: Tensor) -> Tensor:
    return functional.max_pool2d(board, board.shape[2:]).flatten(1)


def _small(layer: nn.Linear) -> nn.Linear:
    """A small initialisation, so that a new net's outputs are nearly uniform."""
    with torch.no_grad():
        layer.weight.mul_(0.1)
        layer.bias.zero_()
    return layer


def make_net(positions: Positions, settings: MuZeroSettings, seed: int, device: str) -> Net:
    kind = Mlp if settings.net.kind == "mlp" else ResNet
    return seeded(lambda: kind(positions, settings), seed, device)
