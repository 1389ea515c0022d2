"""A net with its optimiser and its buffer."""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.interfaces import Arrays
from sparring.learners import state
from sparring.learners.buffers import CircularBuffer, Reservoir
from sparring.learners.nfsp.nets import Net
from sparring.learners.nfsp.settings import FitSettings


class Fit:
    def __init__(self, net: Net, settings: FitSettings, buffer: CircularBuffer | Reservoir) -> None:
        self.net, self.settings, self.buffer = net, settings, buffer
        self._parameters = list(net.parameters())
        # For nets this small, an optimiser's cost is by the tensor, so it is given just one.
        self.weights = state.gather_parameters([net])
        kind = torch.optim.Adam if settings.optimizer == "adam" else torch.optim.SGD
        self._optimizer = kind([self.weights], lr=settings.rate, fused=True)
        self.updates = 0

    def descend(self, loss: Tensor) -> float:
        slowing = math.sqrt(1 + self.settings.rate_decay * self.updates)
        self._optimizer.param_groups[0]["lr"] = self.settings.rate / slowing
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        self.weights.grad = gradient = torch.cat([part.ravel() for part in parts])
        limit = self.settings.max_gradient_norm
        if limit and (norm := gradient.norm().item()) > limit:
            gradient *= limit / norm
        self._optimizer.step()
        self.updates += 1
        return loss.item()

    def save(self) -> Arrays:
        return (
            state.nest("net", state.module_arrays(self.net))
            | state.nest("optimizer", state.optimizer_arrays(self._optimizer))
            | state.nest("buffer", self.buffer.save())
            | {"updates": np.array([self.updates])}
        )

    def restore(self, saved: Arrays) -> None:
        state.load_module(self.net, state.unnest("net", saved))
        state.load_optimizer(self._optimizer, state.unnest("optimizer", saved))
        self.buffer.restore(state.unnest("buffer", saved))
        self.updates = int(saved["updates"][0])
