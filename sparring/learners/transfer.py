"""From NumPy to wherever a net is."""

import torch
from torch import Tensor

from sparring.interfaces import Array


def to_device(array: Array, device: str | torch.device) -> Tensor:
    # Torch warns of arrays that are read-only, as those from Arrow and Ray are.
    found = torch.from_numpy(array if array.flags.writeable else array.copy())
    if (device if isinstance(device, str) else device.type) == "cpu":
        return found
    # From pinned memory, the copy need not wait for the work that the GPU has queued.
    return found.contiguous().pin_memory().to(device, non_blocking=True)
