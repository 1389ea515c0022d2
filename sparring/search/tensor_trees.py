"""The search of `trees.py` in tensors, for a GPU: no simulation waits for the device.

A walk down a tree, or back up it, takes a number of steps that only the device knows. So every node
chooses its move at once, and the leaf is found by pointer jumping. And each node keeps, for all its
ancestors, the move towards it and the affine map from its return to theirs, so that a backup is
one step. That is quadratic in the simulations, which a GPU can afford and a CPU cannot.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array
from sparring.core.policy import finite_outputs
from sparring.learning.tensors import to_device
from sparring.search.mcts import Roots, SearchSettings, Simulator
from sparring.search.trees import ILLEGAL, VISIT_OFFSET


class TensorPrediction(NamedTuple):
    """As a `Prediction` with one value."""

    logits: Tensor
    values: Tensor
    rewards: Tensor
    goes_on: Tensor


def bytes_of_tree(simulations: int, actions: int) -> int:
    """With what a simulation needs for the while."""
    nodes = simulations + 1
    return nodes * (40 * actions + 10 * nodes)


class TensorModel(Simulator):
    def __init__(self, device: torch.device, discount: float) -> None:
        self._device = device
        self._discount = discount

    @abstractmethod
    def expand(self, parents: Tensor, actions: Tensor, node: int) -> TensorPrediction: ...

    def simulate(
        self, logits: Array, values: Array, settings: SearchSettings, scores: Array, due: Array
    ) -> Roots:
        given = (to_device(each, self._device) for each in (logits, values, scores, due))
        root_logits, root_values, root_scores, visits_due = given
        trees = _Trees(root_logits, root_values, settings)
        for node in range(1, settings.simulations + 1):
            parents, actions = trees.descend(node, root_scores, visits_due[node - 1])
            trees.grow(node, parents, actions, self.expand(parents, actions, node), self._discount)
        return trees.read_roots()


class _Trees:
    def __init__(self, logits: Tensor, values: Tensor, settings: SearchSettings) -> None:
        self._settings = settings
        (count, actions), nodes, zeros = logits.shape, settings.simulations + 1, logits.new_zeros
        self._rows = torch.arange(count, device=logits.device)
        self._nodes = torch.arange(nodes, device=logits.device)
        self._priors, self._visits, self._q = (zeros((count, nodes, actions)) for _ in range(3))
        self._children = zeros((count, nodes, actions), dtype=torch.int64)
        self._means, self._counts = zeros((count, nodes)), zeros((count, nodes))
        # These are [trees, node, ancestor]. The action is -1 where that is no ancestor.
        self._taken = zeros((count, nodes, nodes), dtype=torch.int16) - 1
        self._offsets, self._factors = zeros((count, nodes, nodes)), zeros((count, nodes, nodes))
        self._lowest = self._highest = values
        self._open(0, logits, values)

    def descend(self, nodes: int, root_scores: Tensor, due: Tensor) -> tuple[Tensor, Tensor]:
        """The parent and the action [trees] of each tree's next leaf, among its first `nodes`."""
        settings = self._settings
        priors, visits, q = self._priors[:, :nodes], self._visits[:, :nodes], self._q[:, :nodes]
        span = ((self._highest - self._lowest) * settings.rescale).clamp_(min=settings.span)
        weight = (settings.exploration * span)[:, None] * self._counts[:, :nodes].sqrt()
        scores = torch.where(visits > 0, q, self._means[:, :nodes, None])
        scores += weight[..., None] * priors / (1 + visits)
        scores.masked_fill_(priors < 0, -torch.inf)
        if len(root_scores):
            weight = (VISIT_OFFSET + due) * settings.value_scale / span
            at_root = root_scores + weight[:, None] * q[:, 0]
            scores[:, 0] = at_root.masked_fill_(visits[:, 0] != due[:, None], -torch.inf)
        best = scores.argmax(dim=2)
        children = self._children[:, :nodes].gather(2, best[..., None])[..., 0]
        reached = torch.where(children > 0, children, self._nodes[:nodes])
        for _ in range((nodes - 1).bit_length()):
            reached = reached.gather(1, reached)
        return reached[:, 0], best.gather(1, reached[:, :1])[:, 0]

    def grow(
        self, node: int, parents: Tensor, actions: Tensor, new: TensorPrediction, discount: float
    ) -> None:
        rows, carry = self._rows, discount * new.goes_on
        taken = self._taken[rows, parents].scatter_(1, parents[:, None], actions[:, None].short())
        factors = self._factors[rows, parents]
        offsets = self._offsets[rows, parents].addcmul_(factors, new.rewards[:, None])
        factors *= carry[:, None]
        self._taken[:, node], self._offsets[:, node], self._factors[:, node] = (
            taken,
            offsets,
            factors,
        )
        # A certain end is never linked, so that later simulations stop at it too.
        self._children[rows, parents, actions] = (carry != 0) * node

        returns = offsets.addcmul_(factors, new.values[:, None])
        on_path, edges = taken >= 0, taken.clamp(min=0).long()[..., None]
        visits = self._visits.gather(2, edges)[..., 0] + on_path
        q = self._q.gather(2, edges)[..., 0]
        q += on_path * (returns - q) / visits.clamp(min=1)
        self._visits.scatter_(2, edges, visits[..., None])
        self._q.scatter_(2, edges, q[..., None])
        self._lowest = torch.where(on_path, q, self._lowest[:, None]).amin(1).minimum(self._lowest)
        self._highest = (
            torch.where(on_path, q, self._highest[:, None]).amax(1).maximum(self._highest)
        )
        self._counts += on_path
        self._means += on_path * (returns - self._means) / self._counts.clamp(min=1)
        self._open(node, new.logits / self._settings.policy_temperature, new.values)

    def read_roots(self) -> Roots:
        """Outputs that were not finite have left a NaN in a prior or in a mean."""
        health = (self._priors.sum(dim=(1, 2)) + self._means.sum(dim=1))[:, None]
        bounds = torch.stack([self._lowest, self._highest], dim=1)
        parts = [self._priors[:, 0], self._visits[:, 0], self._q[:, 0], bounds, health]
        found = finite_outputs(torch.cat(parts, dim=1).cpu().numpy())
        priors, visits, q = np.hsplit(found[:, :-3], 3)
        return Roots(priors, visits, q, found[:, -3:-1])

    def _open(self, node: int, logits: Tensor, values: Tensor) -> None:
        self._priors[:, node] = logits.softmax(dim=1).masked_fill_(logits == -torch.inf, ILLEGAL)
        self._means[:, node] = values
        self._counts[:, node].fill_(1)
        self._factors[:, node, node].fill_(1)
