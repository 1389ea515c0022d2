"""AdamW, with Muon for the inner layers.

Torch's own optimisers import its compiler, which takes seconds, and its Muon works in bfloat16,
which most CPUs only imitate.
"""

import math

import torch
from torch import Tensor, nn

from sparring.learners.muzero.settings import FitSettings
from sparring.learners.state import gather_parameters

_MOMENTUM, _SECOND_MOMENTUM = 0.9, 0.99
# Each pass of this quintic moves singular values nearer to 1.
_QUINTIC, _PASSES = (3.4445, -4.7750, 2.0315), 5
_LARGEST_NORM = 5.0


class Optimiser(nn.Module):
    """A module only so that its state is saved like one."""

    updates: Tensor
    mean: Tensor
    square: Tensor

    def __init__(self, net: nn.Module, settings: FitSettings) -> None:
        super().__init__()
        self._settings = settings
        inner = [each for name, each in net.named_parameters() if ".inner." in name]
        others = [each for name, each in net.named_parameters() if ".inner." not in name]
        self._learned = inner + others
        # Inner layers are all of one shape, and lie first, so that they are one batch of matrices.
        self._matrices = (len(inner), len(inner[0]), -1) if inner else None
        self._inner_size = sum(each.numel() for each in inner) * (settings.optimizer == "muon")
        self._weights = gather_parameters([nn.ParameterList(self._learned)])
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros_like(self._weights))
        self.register_buffer("square", torch.zeros_like(self._weights))

    def descend(self, loss: Tensor) -> None:
        parts = torch.autograd.grad(loss, self._learned, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        gradient *= (_LARGEST_NORM / gradient.norm()).clamp(max=1)
        self.updates += 1
        settings, updates, inner = self._settings, int(self.updates), self._inner_size
        rate = settings.rate / math.sqrt(1 + settings.rate_decay * updates)
        self._weights *= 1 - rate * settings.weight_decay
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.square.lerp_(gradient.square(), 1 - _SECOND_MOMENTUM)
        spread = (self.square[inner:] / (1 - _SECOND_MOMENTUM**updates)).sqrt_().add_(1e-8)
        step = -rate / (1 - _MOMENTUM**updates)
        self._weights[inner:].addcdiv_(self.mean[inner:], spread, value=step)
        if inner and self._matrices:
            ahead = gradient[:inner].lerp_(self.mean[:inner], _MOMENTUM).view(self._matrices)
            # So scaled, its steps are as large as Adam's usually are.
            scale = 0.2 * math.sqrt(ahead.shape[2])
            self._weights[:inner].add_(_orthogonalised(ahead).ravel(), alpha=-rate * scale)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz on [n, rows, columns], with no more rows than columns."""
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_PASSES):
        gram = matrices @ matrices.mT
        terms = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, terms, matrices, beta=linear)
    return matrices
