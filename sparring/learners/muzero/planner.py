"""A net as a search's planner: in its learned model, or in the true rules."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.core.copyable import Copyable, Frames, SolvesEndgames
from sparring.core.policy import View, finite_outputs
from sparring.games.adapters.copying import Chance
from sparring.games.boards.tensor_rules import tensor_rules
from sparring.learners.muzero.inference import Inference
from sparring.learners.muzero.net import Net
from sparring.learners.muzero.observed import TurnPositions
from sparring.learners.muzero.settings import MuZeroSettings
from sparring.learners.muzero.tensor_models import TensorLearnedModel, TensorRulesModel
from sparring.learning.tensors import to_device
from sparring.search.cache import EvaluationCache
from sparring.search.copies import CopiesModel, LeafEvaluator
from sparring.search.mcts import Model, Prediction, SearchResult, SearchSettings, Simulator, solved
from sparring.search.policy import Evaluator, Planner, RootNoise, RulesModel
from sparring.search.tensor_trees import bytes_of_tree

# A larger batch is searched in parts. On a CPU, larger parts fall out of the caches.
_BYTES_AT_ONCE = {"cpu": 64 << 20, "cuda": 2 << 30}
# A guess at what a copy of a game takes, besides as much as its observation.
_COPY_BYTES = 512
# Fewer trees are searched sooner by the CPU, though it waits for the GPU in each simulation.
LEAST_TREES_ON_GPU = 512
_NEVER = np.float32(-np.inf)


class LearnedModel:
    """Knows nothing of the rules below the root, not even which moves are legal."""

    def __init__(self, net: Inference, roots: Tensor, simulations: int, discount: float) -> None:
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
        self._states[node], outputs = self._net.recurrent(before, to_device(actions, device))
        return self._net.read(outputs)


class NetPlanner(Planner):
    def __init__(self, net: Net, settings: MuZeroSettings, bfloat16: bool = False) -> None:
        self.net = net
        self.inference = Inference(net, bfloat16)
        self.history = settings.net.history
        self.value_bound = net.value_bins[-1]
        self.discount = settings.signed_discount(net.positions)
        self._learned = settings.model == "learned"
        self.device = next(net.parameters()).device
        on_gpu = self.device.type == "cuda"
        self._rules = tensor_rules(net.positions, self.device) if on_gpu else None
        self._can_stay_on_gpu = on_gpu and bool(self._learned or (self._rules and not self.history))
        self._evaluate_leaves: Evaluator = self._evaluate

    @torch.inference_mode()
    def plan(
        self,
        frames: Frames,
        settings: SearchSettings,
        noise: RootNoise | None = None,
        seed: int = 0,
    ) -> SearchResult:
        game, now = self.net.positions, frames.positions[:, 0]
        solves = settings.endgame and settings.simulations
        if not (solves and isinstance(game, SolvesEndgames)):
            return super().plan(frames, settings, noise, seed)
        near = game.moves_left(now) <= settings.endgame
        parts = []
        if len(rows := np.flatnonzero(~near)):
            parts.append(
                super().plan(frames.take(rows), settings, noise and noise.take(rows), seed)
            )
        if len(rows := np.flatnonzero(near)):
            logits = self._evaluate_leaves(frames.take(rows))[0]
            outcomes = game.solve(now[rows], abs(self.discount))
            parts.append(solved(outcomes, logits, settings))
        order = np.argsort(np.argsort(near, kind="stable"))
        return SearchResult(*(np.concatenate(each)[order] for each in zip(*parts, strict=True)))

    def start_cache(self) -> None:
        """Call it again whenever the weights change. A net's last bit depends on its batch, so only
        work that is repeated as a whole may have a cache."""
        if isinstance(game := self.net.positions, Copyable) and not self._learned:
            sample = game.state_at(game.blank[None]).frames(np.arange(1), self.history)
            self._evaluate_leaves = EvaluationCache(self._evaluate, sample, game.spec.choices)

    def initial_inference(self, frames: Frames) -> tuple[Tensor, Array, Array]:
        """Hidden states, logits that rule illegal moves out, and values."""
        net = self.net
        hidden, found = self.inference.initial(to_device(net.stack(frames), self.device))
        outputs = finite_outputs(found.cpu().numpy())
        legal = net.positions.legal(frames.positions[:, 0])
        values = net.values(outputs)
        if isinstance(net.positions, TurnPositions):
            values = net.positions.rotate(values, frames.positions[:, 0], -1)
        return hidden, np.where(legal, outputs[:, : legal.shape[1]], _NEVER), values

    def roots(
        self, frames: Frames, settings: SearchSettings, seed: int
    ) -> tuple[Model | Simulator, Array, Array]:
        hidden, logits, values = self.initial_inference(frames)
        positions, simulations, discount = self.net.positions, settings.simulations, self.discount
        on_gpu = LEAST_TREES_ON_GPU <= len(hidden) <= self._trees_on_gpu(simulations)
        model: Model | Simulator
        if self._learned or not simulations:
            kind = TensorLearnedModel if on_gpu else LearnedModel
            model = kind(self.inference, hidden, simulations, discount)
        elif on_gpu and self._rules:
            now = frames.positions[:, 0]
            model = TensorRulesModel(self.inference, self._rules, now, simulations, discount)
        elif isinstance(positions, Copyable):
            model = RulesModel(positions, self._evaluate_leaves, frames, simulations, discount)
        else:
            assert isinstance(positions, TurnPositions) and frames.tables
            leaves = LeafEvaluator(lambda game, seat: game.observe(seat), self._evaluate_observed)
            model = CopiesModel(
                positions.game, leaves, frames.tables, settings, discount, Chance(seed)
            )
        return model, logits, values

    def trees_at_once(self, settings: SearchSettings) -> int:
        simulations, node_bytes = settings.simulations, 16 * self.net.positions.spec.choices
        if (on_gpu := self._trees_on_gpu(simulations)) >= LEAST_TREES_ON_GPU:
            return on_gpu
        if self._learned:
            node_bytes += 4 * self.net.state_size
        elif isinstance(positions := self.net.positions, TurnPositions):
            copies = settings.outcomes if positions.game.copies.has_chance else 1
            node_bytes += copies * (_COPY_BYTES + positions.blank.nbytes)
        fitting = max(1, _BYTES_AT_ONCE[self.device.type] // (node_bytes * (simulations + 1)))
        return min(fitting, 1024) if self.device.type == "cpu" else fitting

    def _trees_on_gpu(self, simulations: int) -> int:
        """The most that one search can keep there."""
        if not (self._can_stay_on_gpu and simulations):
            return 0
        states = 4 * self.net.state_size * (simulations + 1 if self._learned else 1)
        tree = bytes_of_tree(simulations, self.net.positions.spec.choices)
        return _BYTES_AT_ONCE["cuda"] // (states + tree)

    def _evaluate(self, frames: Frames) -> tuple[Array, Array]:
        return self.initial_inference(frames)[1:]

    def _evaluate_observed(
        self, seen: list[Any], teams: Array, legal: Array
    ) -> tuple[Array, Array]:
        view = View.of(np.array(seen, np.float32), legal, teams)
        return self._evaluate(self.net.positions.frames(view, 0))
