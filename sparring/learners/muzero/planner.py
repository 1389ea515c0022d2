"""A net as a search's planner: in its learned model, or in the true rules."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.core.copyable import Copyable, Frames
from sparring.core.policy import View, finite_outputs
from sparring.games.adapters.copying import Chance
from sparring.learners.muzero.nets import Net
from sparring.learners.muzero.observed import TurnPositions
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learning.tensors import to_device
from sparring.search.copies import CopiesModel, LeafEvaluator
from sparring.search.mcts import Model, Prediction, SearchSettings
from sparring.search.policy import Planner, RulesModel

# A larger batch is searched in parts. On a CPU, larger parts fall out of the caches.
_BYTES_AT_ONCE = {"cpu": 64 << 20, "cuda": 2 << 30}
# A guess at what a copy of a game takes, besides as much as its observation.
_COPY_BYTES = 512
_NEVER = np.float32(-np.inf)


class LearnedModel:
    """Knows nothing of the rules below the root, not even which moves are legal."""

    def __init__(self, net: Net, roots: Tensor, simulations: int, discount: float) -> None:
        self.discount = discount
        self._net = net
        self._trees = np.arange(len(roots))
        self._states = roots.new_empty((simulations + 1, *roots.shape))
        self._states[0] = roots
        self._rows = self._states.flatten(0, 1)

    def expand(self, parents: Array, actions: Array, node: int) -> Prediction:
        device = self._states.device
        rows = to_device(parents * len(self._trees) + self._trees, device)
        before = self._rows.index_select(0, rows)
        self._states[node] = hidden = self._net.dynamics_step(before, to_device(actions, device))
        return self._net.read(self._net.predict(hidden))


class NetPlanner(Planner):
    def __init__(self, net: Net, settings: MuZeroSettings) -> None:
        self.net = net
        self.history = settings.net.history
        self.value_bound = net.value_bins[-1]
        self.discount = settings.signed_discount(net.positions)
        self._learned = settings.model == "learned"
        self._device = next(net.parameters()).device

    plan = torch.inference_mode()(Planner.plan)

    def initial_inference(self, frames: Frames) -> tuple[Tensor, Array, Array]:
        """Hidden states, logits that rule illegal moves out, and values."""
        net = self.net
        hidden = net.represent(to_device(net.stack(frames), self._device))
        outputs = finite_outputs(net.predict(hidden).cpu().numpy())
        legal = net.positions.legal(frames.positions[:, 0])
        values = net.values(outputs)
        if isinstance(net.positions, TurnPositions):
            values = net.positions.rotate(values, frames.positions[:, 0], -1)
        return hidden, np.where(legal, outputs[:, : legal.shape[1]], _NEVER), values

    def roots(
        self, frames: Frames, settings: SearchSettings, seed: int
    ) -> tuple[Model, Array, Array]:
        hidden, logits, values = self.initial_inference(frames)
        positions, simulations, discount = self.net.positions, settings.simulations, self.discount
        model: Model
        if self._learned or not simulations:
            model = LearnedModel(self.net, hidden, simulations, discount)
        elif isinstance(positions, Copyable):
            model = RulesModel(positions, self._evaluate, frames, simulations, discount)
        else:
            assert isinstance(positions, TurnPositions) and frames.tables
            leaves = LeafEvaluator(lambda game, seat: game.observe(seat), self._evaluate_observed)
            model = CopiesModel(
                positions.game, leaves, frames.tables, settings, discount, Chance(seed)
            )
        return model, logits, values

    def trees_at_once(self, settings: SearchSettings) -> int:
        simulations, node_bytes = settings.simulations, 16 * self.net.positions.spec.choices
        if self._learned:
            node_bytes += 4 * self.net.state_size
        elif isinstance(positions := self.net.positions, TurnPositions):
            copies = settings.outcomes if positions.game.copies.has_chance else 1
            node_bytes += copies * (_COPY_BYTES + positions.blank.nbytes)
        fitting = max(1, _BYTES_AT_ONCE[self._device.type] // (node_bytes * (simulations + 1)))
        return min(fitting, 1024) if self._device.type == "cpu" else fitting

    def _evaluate(self, frames: Frames) -> tuple[Array, Array]:
        return self.initial_inference(frames)[1:]

    def _evaluate_observed(
        self, seen: list[Any], teams: Array, legal: Array
    ) -> tuple[Array, Array]:
        view = View.of(np.array(seen, np.float32), legal, teams)
        return self._evaluate(self.net.positions.frames(view, 0))
