"""What a search on a GPU plans with: the learned model, or the true rules."""

import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.games.boards.tensor_rules import TensorRules
from sparring.learners.muzero.inference import Inference
from sparring.search.tensor_trees import TensorModel, TensorPrediction


class TensorLearnedModel(TensorModel):
    def __init__(self, net: Inference, roots: Tensor, simulations: int, discount: float) -> None:
        super().__init__(roots.device, discount)
        self._net = net
        self._trees = torch.arange(len(roots), device=roots.device)
        self._states = roots.new_empty((simulations + 1, *roots.shape))
        self._states[0] = roots

    def expand(self, parents: Tensor, actions: Tensor, node: int) -> TensorPrediction:
        self._states[node], outputs = self._net.recurrent(
            self._states[parents, self._trees], actions
        )
        return self._net.read_on_device(outputs)


class TensorRulesModel(TensorModel):
    def __init__(
        self, net: Inference, rules: TensorRules, roots: Array, simulations: int, discount: float
    ) -> None:
        first = rules.positions(roots)
        super().__init__(first.device, discount)
        self._net = net
        self._rules = rules
        self._trees = torch.arange(len(first), device=first.device)
        self._positions = first.repeat(simulations + 1, 1, 1)

    def expand(self, parents: Tensor, actions: Tensor, node: int) -> TensorPrediction:
        rules = self._rules
        after, rewards, ended = rules.advance(self._positions[parents, self._trees], actions)
        self._positions[node] = after
        logits, values, _, _ = self._net.read_on_device(self._net.initial(rules.features(after))[1])
        logits = logits.masked_fill(~rules.legal(after), -torch.inf)
        return TensorPrediction(logits, values, rewards, (~ended).float())
