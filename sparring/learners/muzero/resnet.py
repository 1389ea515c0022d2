"""The three nets as ResNets, for a board."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.copyable import Positions
from sparring.learners.muzero.net import Net, Tower, normalised, small
from sparring.learners.muzero.settings import MuZeroSettings

_POOLED_UNITS, _DENSE_PLANES = 64, 8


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
                small(nn.Linear(rows * columns * _DENSE_PLANES, sum(self.output_sizes))),
            )
        self.register_buffer("marks", marks, persistent=False)
        self.stem = nn.Conv2d(self.input_planes, width, 3, padding=1)
        self.representation = Tower(width, net.representation_blocks, (3, 3))
        self.prediction = Tower(width, net.prediction_blocks, (3, 3))
        self.policy = small(nn.Linear(width, 1))
        self.pooled = nn.Linear(2 * width, _POOLED_UNITS)
        self.heads = small(nn.Linear(_POOLED_UNITS, sum(self.output_sizes)))
        if settings.model == "learned":
            self.move = nn.Parameter(torch.randn(width) * 2)
            self.dynamics = Tower(width, net.dynamics_blocks, (3, 3))
            self.decoder = small(nn.Linear(width, planes))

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
        return normalised(board.permute(0, 2, 3, 1).flatten(1))


def _largest(board: Tensor) -> Tensor:
    return functional.max_pool2d(board, board.shape[2:]).flatten(1)
