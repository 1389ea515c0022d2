"""One net for every game: dense or convolutional, with attention over units, and with memory."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.arrays import Array
from sparring.core.spec import Spec
from sparring.games.wrappers import merged_moments, standardised
from sparring.learners.model_free.settings import NetSettings
from sparring.learning.own_net import OwnNet
from sparring.learning.tensors import seeded, to_device


class Encoding(NamedTuple):
    features: Tensor  # [n, width]
    units: Tensor | None  # [n, units, unit width]
    memory: Tensor | None


def dense(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def team_input(spec: Spec, teams: Tensor) -> Tensor:
    """[n, sides - 1]: for each team after the first, 1 if it is the seat's and else -1."""
    others = torch.arange(1, spec.sides, device=teams.device)
    return (teams[:, None] == others).float().mul_(2).sub_(1)


class Torso(nn.Module):
    def __init__(self, spec: Spec, settings: NetSettings) -> None:
        super().__init__()
        self._spec = spec
        self._sees_seat = settings.sees_seat
        self.pictures = self.units = self.lstm = None
        width = spec.size
        self.own = OwnNet(settings.module, spec.shape) if settings.module else None
        if self.own:
            width = self.own.width
        elif len(spec.shape) == 3 and settings.channels:
            self.pictures, width = _convolutions(spec.shape, settings.channels)
        if spec.units:
            self.units = dense(spec.units.width, settings.unit_width)
            width += settings.unit_width
        widths = [width + spec.sides - 1, *settings.layers]
        self.layers = nn.ModuleList(dense(*pair) for pair in pairwise(widths))
        # Looking parameters up by name would cost as much as a small batch's arithmetic.
        self._layers: list[Any] = [(layer.weight, layer.bias) for layer in self.layers]
        self._activation = torch.tanh_ if settings.activation == "tanh" else torch.relu_
        self.width = widths[-1] + settings.recurrent_units
        if settings.recurrent_units:
            self.lstm = nn.LSTM(widths[-1], settings.recurrent_units)

    def forward(self, inputs: Tensor, teams: Tensor, past: Tensor | Array | None) -> Encoding:
        """`past` is each row's memory [n, ...], or the lengths of the rows' trajectories."""
        if self.pictures is not None:
            inputs = self.pictures(inputs.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        parts = [inputs.flatten(1) if self.own is None else self.own(inputs)]
        units = None
        layout = self._spec.units
        if self.units is not None and layout:
            listed = inputs.flatten(1)[:, -layout.number * layout.width :].unflatten(
                1, tuple(layout)
            )
            units = self.units(listed).relu_()
            parts.append(torch.bmm(listed[:, None, :, 0], units)[:, 0] / math.sqrt(layout.number))
        if self._spec.sides > 1:
            parts.append(team_input(self._spec, teams if self._sees_seat else 0 * teams))
        rows = torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
        for layer in self._layers:
            rows = self._activation(functional.linear(rows, *layer))
        if self.lstm is None:
            return Encoding(rows, units, None)
        if isinstance(past, Tensor):
            hidden, cell = torch.lstm_cell(rows, past.chunk(2, dim=1), *self.lstm.all_weights[0])
            memory = torch.cat([hidden, cell], dim=1)
            return Encoding(torch.cat([rows, hidden], dim=1), units, memory)
        hidden = _unroll(self.lstm, rows, np.asarray(past))
        return Encoding(torch.cat([rows, hidden], dim=1), units, None)


class Net(nn.Module):
    """Its outputs are one for each choice, or else `per_number` for each number of an action."""

    mean: Tensor
    variance: Tensor
    seen: Tensor  # the observations that the mean and variance are of

    def __init__(self, spec: Spec, settings: NetSettings, per_number: int = 1) -> None:
        super().__init__()
        self.spec = spec
        self._normalise = settings.normalise
        self.memory_size = 2 * settings.recurrent_units
        self.body = Torso(spec, settings)
        # A head that picks a unit gives a query, which is matched against each unit.
        self._sizes = [settings.unit_width if h.picks_unit else h.size for h in spec.heads]
        self.head = dense(self.body.width, sum(self._sizes) or per_number * spec.continuous, 0.01)
        if settings.normalise:
            self.register_buffer("mean", torch.zeros(spec.shape))
            self.register_buffer("variance", torch.ones(spec.shape))
            self.register_buffer("seen", torch.zeros((), dtype=torch.int64))

    def tensor(self, array: Array) -> Tensor:
        return to_device(array, self.head.weight.device)

    def prepare(self, observations: Array) -> Tensor:
        inputs = self.tensor(observations).float()
        inputs = inputs if self.spec.scale == 1 else inputs * self.spec.scale
        return standardised(inputs, self.mean, self.variance) if self._normalise else inputs

    def update_normaliser(self, observations: Array) -> None:
        """Moves the running mean and variance, which are served with the weights."""
        if self._normalise:
            held = self.mean.cpu().numpy(), self.variance.cpu().numpy(), int(self.seen)
            mean, variance = merged_moments(*held, observations * np.float32(self.spec.scale))
            self.mean.copy_(torch.from_numpy(mean))
            self.variance.copy_(torch.from_numpy(variance))
            self.seen += len(observations)

    def outputs(self, encoding: Encoding) -> Tensor:
        found = self.head.forward(encoding.features)
        if encoding.units is None:
            return found
        parts = list(found.split(self._sizes, dim=1))
        for index, head in enumerate(self.spec.heads):
            if head.picks_unit:
                parts[index] = (encoding.units[:, : head.size] * parts[index][:, None]).sum(dim=2)
        return torch.cat(parts, dim=1)


class ActorCritic(Net):
    """With a value for each state, and for continuous actions a log standard deviation each."""

    value_mean: Tensor
    value_spread: Tensor  # a standard deviation

    def __init__(self, spec: Spec, settings: NetSettings) -> None:
        super().__init__(spec, settings)
        self.critic = None if settings.shared else Torso(spec, settings)
        self.value = dense(self.body.width, 1, 1.0)
        self.log_spread = nn.Parameter(torch.zeros(spec.continuous)) if spec.continuous else None
        self.register_buffer("value_mean", torch.zeros(()))
        self.register_buffer("value_spread", torch.ones(()))

    def forward(
        self, inputs: Tensor, teams: Tensor, lengths: Array | None
    ) -> tuple[Tensor, Tensor]:
        """Outputs, and values [n] in units of `value_spread` from `value_mean`."""
        encoding = self.body.forward(inputs, teams, lengths)
        critic = encoding if self.critic is None else self.critic.forward(inputs, teams, lengths)
        return self.outputs(encoding), self.value.forward(critic.features)[:, 0]

    @torch.no_grad()
    def rescale_values(self, mean: float, std: float) -> None:
        """PopArt: changes the normalisation of the values, and preserves the values."""
        self.value.weight *= self.value_spread / std
        self.value.bias.mul_(self.value_spread).add_(self.value_mean - mean).div_(std)
        self.value_mean.fill_(mean)
        self.value_spread.fill_(std)


def _unroll(lstm: nn.LSTM, rows: Tensor, lengths: Array) -> Tensor:
    """Each trajectory is read from its start. Padding follows the real steps and is dropped."""
    count, longest = len(lengths), int(lengths.max())
    times = np.arange(len(rows)) - (np.cumsum(lengths) - lengths).repeat(lengths)
    places = to_device(times * count + np.arange(count).repeat(lengths), rows.device)
    padded = rows.new_zeros((longest * count, rows.shape[1])).index_copy(0, places, rows)
    hidden, _ = lstm(padded.unflatten(0, (longest, count)))
    return hidden.flatten(0, 1).index_select(0, places)


def _convolutions(shape: tuple[int, ...], channels: tuple[int, ...]) -> tuple[nn.Module, int]:
    """Large pictures shrink quickly, and boards keep their size."""
    sides = np.array(shape[:2])
    layers: list[nn.Module] = []
    for before, after in pairwise((shape[2], *channels)):
        stride = 4 if sides.min() >= 48 else 2 if sides.min() >= 12 else 1
        padding = 3 if stride == 4 else 1
        layers.append(nn.Conv2d(before, after, 2 * padding + 1, stride, padding))
        layers.append(nn.ReLU(inplace=True))
        sides = -(-sides // stride)
    return nn.Sequential(*layers), int(sides.prod()) * channels[-1]


def make_net(spec: Spec, settings: NetSettings, seed: int, device: str) -> ActorCritic:
    return seeded(lambda: ActorCritic(spec, settings), seed, device)
