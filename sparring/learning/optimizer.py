"""AdamW or SGD on one flat vector of weights, with Muon for the matrices that a net names.

It calls torch's functional Adam, since the optimizer classes import the compiler, which takes
seconds. Torch's Muon works in bfloat16, which most CPUs only emulate.
"""

import itertools
import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from sparring.learning.distributed import ProcessGroup
from sparring.learning.settings import OptimizerSettings
from sparring.learning.tensors import flatten_parameters

_BETA1 = 0.9
# Each Newton-Schulz step with these coefficients moves the singular values nearer to 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


class Optimizer(nn.Module):
    """A module only so that its state is saved like one."""

    updates: Tensor
    # Adam's first and second moments.
    mean: Tensor
    square: Tensor

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        muon_parameters: Iterable[nn.Parameter] = (),
    ) -> None:
        """`muon_parameters` are those among `parameters` that Muon takes, if it is chosen."""
        super().__init__()
        self._settings = settings
        self.process_group = ProcessGroup()
        # Updates that count for the learning rate, but that the moments never saw.
        self.schedule_offset = 0
        self._pending: tuple[Tensor, Callable[[], None]] | None = None
        # Parameters and buffers. Walking a small net for them would take a tenth of an update.
        self._listed: dict[nn.Module, tuple[list[Tensor], list[Tensor]]] = {}

        # Muon's lie first, by shape, so that those of one shape are a batch of matrices.
        matrices = sorted(muon_parameters, key=lambda matrix: matrix.shape)
        self._learned = [
            each for each in dict.fromkeys([*matrices, *parameters]) if each.requires_grad
        ]
        shapes = [each.flatten(1).shape for each in matrices if settings.optimizer == "muon"]
        self._muon_batches = [
            (len(list(same)), *shape) for shape, same in itertools.groupby(shapes)
        ]
        self._muon_size = sum(map(math.prod, self._muon_batches))

        # For small nets an optimizer's cost is by the tensor, so it works on just one.
        self.weights = flatten_parameters(self._learned)
        self._adam_step = self.weights.new_zeros(())
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros_like(self.weights))
        self.register_buffer("square", torch.zeros_like(self.weights))

    def absorb_offset(self) -> None:
        """Once the moments have settled, those updates count like any others."""
        self.updates += self.schedule_offset
        self.schedule_offset = 0

    def step(self, loss: Tensor, share: float = 1.0) -> None:
        """In a process group, `loss` is the mean over this learner's `share` of the batch."""
        self.start_step(loss, share)
        self.finish_step()

    def start_step(self, loss: Tensor, share: float) -> None:
        """Another net can be trained while the gradient is exchanged. Call `finish_step` before
        this one is used again."""
        gradient = self._gradient(loss)
        self._pending = gradient, self.process_group.start_all_reduce(gradient, share)

    def finish_step(self) -> None:
        if self._pending is None:
            return
        gradient, wait = self._pending
        self._pending = None
        wait()
        self._update_weights(gradient)

    def apply_gradients(self, gradients: Iterable[Tensor]) -> None:
        """One for each parameter, in their order. It takes no `muon_parameters`."""
        self._update_weights(_flat(gradients))

    def accumulate_and_step(self, losses: Iterable[Tensor]) -> Tensor:
        """One step on their sum, which it returns, with one loss's graph in memory at a time."""
        gradient = torch.zeros_like(self.weights)
        total = gradient.new_zeros(())
        for loss in losses:
            gradient += self._gradient(loss)
            total += loss.detach()
        self._update_weights(gradient)
        return total

    @torch.no_grad()
    def update_average(self, net: nn.Module, average: nn.Module, share: float) -> None:
        """Keeps a running mean of `net`, over about the last `share` of all updates."""
        step = 1 / max(1.0, share * int(self.updates))
        for module in {net, average} - self._listed.keys():
            self._listed[module] = list(module.parameters()), list(module.buffers())
        (means, held), (weights, buffers) = self._listed[average], self._listed[net]
        torch._foreach_lerp_(means, weights, step)
        for ours, theirs in zip(held, buffers, strict=True):
            ours.copy_(theirs)

    def _gradient(self, loss: Tensor) -> Tensor:
        return _flat(torch.autograd.grad(loss, self._learned, materialize_grads=True))

    def _update_weights(self, gradient: Tensor) -> None:
        settings = self._settings
        updates = int(self.updates)
        rate = settings.learning_rate(self.schedule_offset + updates)
        rate *= min(1.0, (updates + 1) / (settings.warm_up + 1))
        if settings.max_gradient_norm:
            gradient *= (settings.max_gradient_norm / gradient.norm()).clamp_(max=1)
        if settings.optimizer == "sgd":
            self.weights.add_(gradient, alpha=-rate)
        else:
            self._adamw(gradient, rate, updates)
        if self._muon_size:
            self._muon(gradient, rate)
        self.updates.fill_(updates + 1)
        self.process_group.synchronise(self.weights, updates + 1)

    def _adamw(self, gradient: Tensor, rate: float, updates: int) -> None:
        own = slice(self._muon_size, None)
        adam(
            params=[self.weights[own]],
            grads=[gradient[own]],
            exp_avgs=[self.mean[own]],
            exp_avg_sqs=[self.square[own]],
            max_exp_avg_sqs=[],
            state_steps=[self._adam_step.fill_(updates)],
            fused=True,
            lr=rate,
            beta1=_BETA1,
            beta2=self._settings.beta2,
            eps=1e-8,
            weight_decay=self._settings.weight_decay,
            decoupled_weight_decay=True,
            amsgrad=False,
            maximize=False,
        )

    def _muon(self, gradient: Tensor, rate: float) -> None:
        own = slice(self._muon_size)
        weights, gradient, momentum = self.weights[own], gradient[own], self.mean[own]
        weights *= 1 - rate * self._settings.weight_decay
        momentum.lerp_(gradient, 1 - _BETA1)
        # Muon does not read it, but a later run may go on with Adam.
        self.square[own].lerp_(gradient.square(), 1 - self._settings.beta2)
        nesterov = gradient.lerp_(momentum, _BETA1)
        start = 0
        for shape in self._muon_batches:
            stop = start + math.prod(shape)
            direction = orthogonalised(nesterov[start:stop].view(shape))
            # So scaled, its steps are as large as Adam's usually are.
            scale = 0.2 * math.sqrt(max(shape[1:]))
            weights[start:stop].add_(direction.ravel(), alpha=-rate * scale)
            start = stop


def orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz on [n, rows, columns]."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        terms = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, terms, matrices, beta=linear)
    return matrices


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])
