"""The three nets as residual MLPs, for any game."""

import torch
from torch import Tensor, nn

from sparring.core.copyable import Positions
from sparring.games.boards.game import Board
from sparring.learners.muzero.net import Net, Tower, normalised, small
from sparring.learners.muzero.patterns import PatternTables
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learning.own_net import OwnNet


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
        self.representation = Tower(width, net.representation_blocks)
        self.prediction = Tower(width, net.prediction_blocks)
        self.heads = small(nn.Linear(width, sum(self.output_sizes)))
        if settings.model == "learned":
            self.moves = nn.Parameter(torch.randn(positions.spec.choices, width) * 0.5)
            self.dynamics = Tower(width, net.dynamics_blocks)
            self.decoder = small(nn.Linear(width, rows * columns * planes))

    def represent(self, observations: Tensor) -> Tensor:
        inputs = self._inputs(observations).flatten(1)
        if self.own is not None:
            # The team to move follows the observation.
            seen, team = inputs.tensor_split([self.positions.spec.size], dim=1)
            inputs = torch.cat([self.own(seen), team], dim=1)
        if self.patterns is not None:
            inputs = torch.cat([inputs, self.patterns.forward(observations)], dim=1)
        return normalised(self.representation.forward(self.stem(inputs)))

    def dynamics_step(self, hidden: Tensor, actions: Tensor) -> Tensor:
        return normalised(self.dynamics.forward(self.moves.index_select(0, actions).add_(hidden)))

    def predict(self, hidden: Tensor) -> Tensor:
        return self.heads.forward(self.prediction.forward(hidden))

    def decode(self, hidden: Tensor) -> Tensor:
        return self.decoder(hidden)
