"""A net's initial and recurrent inference for search, in float32 or in bfloat16."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from sparring.learners.muzero.net import Net
from sparring.learning.tensors import to_device
from sparring.search.tensor_trees import TensorPrediction

# Of one layer. With less, converting and calling cost more than bfloat16 saves.
_LEAST_MULTIPLICATIONS = 1 << 24
# oneDNN builds a kernel for each new shape, so batches are padded to a multiple of this.
_ROWS = 64


def has_bfloat16(device: torch.device) -> bool:
    """Whether it multiplies in bfloat16 itself. Emulated, that is ten times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Inference:
    """Both kinds give hidden states and outputs, in float32."""

    def __init__(self, net: Net, bfloat16: bool) -> None:
        self._net = net
        self.read = net.read
        self._device = device = next(net.parameters()).device
        self._bins = to_device(net.value_bins, device), to_device(net.reward_bins, device)
        self._least_rows = _LEAST_MULTIPLICATIONS / net.layer_cost if bfloat16 else torch.inf

    def initial(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(self._net.represent, observations)

    def recurrent(self, hidden: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(self._net.dynamics_step, hidden, actions)

    def read_on_device(self, outputs: Tensor) -> TensorPrediction:
        logits, *others = outputs.split(self._net.output_sizes, dim=1)
        values, rewards, ending = (each.softmax(dim=1) for each in others)
        return TensorPrediction(
            logits, values @ self._bins[0], rewards @ self._bins[1], ending[:, 1]
        )

    def _run(self, step: Callable[..., Tensor], *inputs: Tensor) -> tuple[Tensor, Tensor]:
        count = len(inputs[0])
        if count < self._least_rows:
            hidden = step(*inputs)
            return hidden, self._net.predict(hidden)
        padded = [functional.pad(x, [0] * (2 * x.ndim - 1) + [-count % _ROWS]) for x in inputs]
        with torch.autocast(self._device.type, torch.bfloat16):
            hidden = step(*padded)
            outputs = self._net.predict(hidden)
        return hidden[:count].float(), outputs[:count].float()
