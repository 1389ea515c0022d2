"""A net whose dynamics pass messages between a board's cells and the lines that win.

All cells share their weights, as all lines do, so it learns what a move does in a few hundred
updates. An MLP has to learn that for each line apart. The prediction net is an MLP over all cells.

In here, cells are [channels, n * cells], which makes each layer one product of matrices.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.copyable import Positions
from sparring.games.boards.in_a_row import InARow
from sparring.learners.muzero.net import Net, Tower, normalised, small
from sparring.learners.muzero.settings import MuZeroSettings

# A cell has this many channels more than the observation has planes.
_SPARE_CHANNELS = 2
_MOVE_UNITS, _LINE_UNITS, _CELL_UNITS = 8, 12, 16
_TO_LINES, _FROM_LINES = 4, 6
# So few weights must grow large, and so scaled they learn three times as fast.
_GAIN = 3.0
# A search goes far deeper than training unrolls, and nothing else keeps a state finite there.
_BOUND = 4.0


class _Pointwise(nn.Module):
    def __init__(self, inputs: int, outputs: int, scale: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * scale / _GAIN / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.zeros(outputs, 1))

    def forward(self, cells: Tensor) -> Tensor:
        return torch.addmm(self.bias * _GAIN, self.weight * _GAIN, cells)


class _Messages(nn.Module):
    """One round. Each cell hears from its lines, and from the cell below it."""

    incidence: Tensor

    def __init__(self, board: InARow, inputs: int, outputs: int) -> None:
        super().__init__()
        self._columns = board.columns
        lines = torch.tensor(board.lines, dtype=torch.int64)
        incidence = functional.one_hot(lines, board.rows * board.columns).sum(dim=1).float()
        self.register_buffer("incidence", incidence, persistent=False)
        self.send = _Pointwise(inputs, _TO_LINES + 1)
        self.line = _Pointwise(_TO_LINES, _LINE_UNITS)
        self.reply = _Pointwise(_LINE_UNITS, _FROM_LINES, 0.25)
        self.cell = _Pointwise(inputs + _FROM_LINES + 1, _CELL_UNITS)
        self.update = _Pointwise(_CELL_UNITS, outputs, 0.3)

    def forward(self, cells: Tensor) -> Tensor:
        lines, size = self.incidence.shape
        sent, upwards = self.send(cells).split([_TO_LINES, 1])
        sums = (sent.view(-1, size) @ self.incidence.T).view(_TO_LINES, -1)
        replies = self.reply(self.line(sums).relu_())
        heard = (replies.view(-1, lines) @ self.incidence).view(_FROM_LINES, -1)
        below = functional.pad(upwards.view(-1, size)[:, self._columns :], (0, self._columns))
        return self.update(self.cell(torch.cat([cells, heard, below.view(1, -1)])).relu_())


class GraphNet(Net):
    marks: Tensor

    def __init__(self, positions: Positions, settings: MuZeroSettings) -> None:
        super().__init__(positions, settings)
        assert isinstance(positions, InARow)
        net, (rows, columns, planes) = settings.net, self.feature_shape
        channels = planes + _SPARE_CHANNELS
        self._shape = channels, rows * columns
        self.state_size = math.prod(self._shape)
        self.layer_cost = net.width * net.width

        def rounds(count: int) -> nn.ModuleList:
            return nn.ModuleList(_Messages(positions, channels, channels) for _ in range(count))

        self.embed = nn.Parameter(torch.eye(channels, self.input_planes))
        self.representation = rounds(net.representation_blocks)
        self.stem = nn.Linear(self.state_size, net.width)
        self.prediction = Tower(net.width, net.prediction_blocks)
        self.heads = small(nn.Linear(net.width, sum(self.output_sizes)))
        if settings.model == "learned":
            marks = torch.tensor(positions.action_planes).flatten(1)
            self.register_buffer("marks", marks, persistent=False)
            self.move = _Pointwise(channels + 1, _MOVE_UNITS)
            self.carry = _Pointwise(channels + 1 + _MOVE_UNITS, channels, 0.1)
            self.first_round = _Messages(positions, channels + 1 + _MOVE_UNITS, channels)
            self.dynamics = rounds(net.dynamics_blocks - 1)
            self.decoder = nn.Parameter(torch.eye(planes, channels))

    def represent(self, observations: Tensor) -> Tensor:
        cells = self.embed @ self._inputs(observations).flatten(0, 2).T
        return self._state_after(self.representation, cells)

    def dynamics_step(self, hidden: Tensor, actions: Tensor) -> Tensor:
        before = hidden.unflatten(1, self._shape).transpose(0, 1)
        marked = torch.cat([before, self.marks[actions][None]]).flatten(1)
        moved = torch.cat([marked, self.move(marked).relu_()])
        return self._state_after(self.dynamics, self.first_round(moved).add_(self.carry(moved)))

    def predict(self, hidden: Tensor) -> Tensor:
        return self.heads(normalised(self.prediction(self.stem(hidden))))

    def decode(self, hidden: Tensor) -> Tensor:
        return (hidden.unflatten(1, self._shape).mT @ self.decoder.T).flatten(1)

    def _state_after(self, rounds: nn.ModuleList, cells: Tensor) -> Tensor:
        for messages in rounds:
            cells = cells + messages(cells)
        by_position = cells.unflatten(1, (-1, self._shape[1])).transpose(0, 1)
        return functional.hardtanh(by_position.flatten(1), -_BOUND, _BOUND)
