"""Each kind of net as a module from observations and legal moves to what a player needs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.bundles.player import Player
from sparring.core.copyable import Copyable
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.spec import Spec
from sparring.core.weakened import softening
from sparring.games.adapters.game import OutsideGame
from sparring.games.poker.game import Poker
from sparring.games.wrappers import standardised
from sparring.learners.dqn.algorithm import Dqn
from sparring.learners.model_free.algorithm import ModelFree
from sparring.learners.model_free.net import ActorCritic
from sparring.learners.muzero.algorithm import MuZero
from sparring.learners.muzero.observed import TurnPositions
from sparring.learning.tensors import load_module

_ILLEGAL = -1e30


class Graph(nn.Module):
    """`forward` takes `inputs` and gives `outputs`, in their order."""

    def __init__(
        self, spec: Spec, sees_seat: bool, memory: int, greedy: bool, noise: float
    ) -> None:
        super().__init__()
        self.spec = spec
        self.memory_size = memory
        self.greedy = greedy and not noise
        self._softening = softening(noise, greedy) if noise else (1.0, 0.0)
        if noise and (memory or spec.width > 1):
            self._softening = 1.0, noise
        self._teams = torch.tensor(spec.teams)
        self.inputs = ["observation", *["legal"] * bool(spec.heads), *["memory"] * bool(memory)]
        self.inputs += ["seat"] * (sees_seat and spec.sides > 1)
        self.outputs = ["probabilities" if spec.heads else "action", "value"]
        self.outputs += ["next_memory"] * bool(memory)

    def evaluate(self, observation: Tensor, teams: Tensor, given: Any) -> tuple[Tensor, ...]:
        """Logits or an action, and then the other outputs."""
        raise NotImplementedError

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.inputs, inputs, strict=True))
        observation = given["observation"]
        seats = given.get("seat", observation.new_zeros(observation.shape[0], dtype=torch.int64))
        first, *others = self.evaluate(observation, self._teams[seats], given)
        if not self.spec.heads:
            return first, *others
        (power, share), sizes, heads = self._softening, [h.size for h in self.spec.heads], []
        for logits, legal in zip(
            first.split(sizes, 1), given["legal"].split(sizes, 1), strict=True
        ):
            even = legal.float() / legal.float().sum(dim=1, keepdim=True)
            tempered = torch.where(legal, logits * power, _ILLEGAL).softmax(dim=1)
            heads.append((1 - share) * tempered + share * even if share else tempered)
        return torch.cat(heads, dim=1), *others


class _SearchGraph(Graph):
    def __init__(self, algorithm: MuZero, player: Player) -> None:
        super().__init__(algorithm.game.spec, _sees_seat(algorithm), 0, True, player.noise)
        if algorithm.settings.net.history:
            raise InputError("its net reads earlier positions too (learner.net.history)")
        self.net = algorithm.policy(player.weights or {}, "cpu").planner.net  # type: ignore[attr-defined]
        self._bins = torch.from_numpy(self.net.value_bins)

    def evaluate(self, observation: Tensor, teams: Tensor, given: Any) -> tuple[Tensor, ...]:
        net, positions, spec = self.net, self.net.positions, self.spec
        features = (
            observation.reshape(-1, *net.feature_shape) if isinstance(positions, Copyable) else None
        )
        if features is None:
            seen, team = observation.flatten(1) * spec.scale, teams[:, None].float()
            cells = np.arange(spec.size)[None, None]
            if isinstance(positions, TurnPositions):
                team = torch.eye(spec.sides)[teams]
                cells = cells if positions.cells is None else positions.cells
            seen = seen[:, torch.from_numpy(cells).long()]
            features = torch.cat([seen, team[:, None, None].expand(-1, *cells.shape[:2], -1)], 3)
        outputs = net.predict(net.represent(features))
        # The first value is that of the side to move.
        value = outputs[:, spec.choices : spec.choices + len(self._bins)].softmax(dim=1)
        return outputs[:, : spec.choices], (value * self._bins).sum(dim=1)


class _ModelFreeGraph(Graph):
    def __init__(self, algorithm: ModelFree, player: Player) -> None:
        policy = algorithm.new_policy("cpu", exploring=False)
        sees_seat = algorithm.settings.net.sees_seat
        super().__init__(algorithm.spec, sees_seat, policy.memory_size, policy.greedy, player.noise)
        self.net = net = policy.net
        load_module(net, player.weights or {})
        self._settings = algorithm.settings
        self._is_dqn = isinstance(algorithm, Dqn)
        # The policy's memory is all that is carried, so a critic with its own can give no value.
        has_value = isinstance(net, ActorCritic) and not (net.critic and net.memory_size)
        if not has_value:
            self.outputs.remove("value")

    def evaluate(self, observation: Tensor, teams: Tensor, given: Any) -> tuple[Tensor, ...]:
        net, found = self.net, []
        inputs = observation * self.spec.scale
        if self._settings.net.normalise:
            inputs = standardised(inputs, net.mean, net.variance)
        encoding = net.body.forward(inputs, teams, given.get("memory"))
        first = net.outputs(encoding)
        if "value" in self.outputs and isinstance(net, ActorCritic):
            critic = encoding if net.critic is None else net.critic.forward(inputs, teams, None)
            found.append(
                net.value.forward(critic.features)[:, 0] * net.value_spread + net.value_mean
            )
        if self._is_dqn:
            best, chosen = torch.where(given["legal"], first, _ILLEGAL).max(dim=1)
            found[0] = (found[0] + best - first.mean(dim=1)) / self._settings.reward_scale
            first = (functional.one_hot(chosen, self.spec.choices) - 1) * 1e9
        elif not self.spec.heads:
            first = (
                first.clip(-1, 1)
                if isinstance(net, ActorCritic)
                else first[:, : self.spec.width].tanh()
            )
        return first, *found, *([] if encoding.memory is None else [encoding.memory])


def _sees_seat(algorithm: MuZero) -> bool:
    return algorithm.settings.net.sees_seat and not isinstance(algorithm.game, Copyable)


def graph_of(player: Player) -> Graph:
    """An `InputError` gives the reason why there is none, as the end of a sentence."""
    algorithm = player.recipe.make_algorithm()
    game: Game = algorithm.game
    if isinstance(game, Poker):
        raise InputError("a poker agent reads betting and cards through Sparring's own code")
    if game.spec.variable_size:
        raise InputError("a routing agent builds its tours through Sparring's own code")
    if isinstance(game, OutsideGame) and game.settings.frames > 1:
        raise InputError("its observations are stacked frames (game.frames)")
    if isinstance(algorithm, MuZero):
        return _SearchGraph(algorithm, player).eval()
    if isinstance(algorithm, ModelFree):
        return _ModelFreeGraph(algorithm, player).eval()
    raise InputError(f"the learner {player.recipe.learner.name} has no graph")
