"""A stand-in for CUDA that computes on the CPU, and refuses what CUDA would: tensors of both
devices in one operation, and NumPy's view of a tensor on the GPU. It says nothing of kernels."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
# These take tensors of both devices.
MIXING = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "__deepcopy__", "backward"}
# With a tensor on the GPU, these wait for all the work that it has queued.
WAITING = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "numpy", "nonzero"}
WAITING |= {"unique", "masked_select", "repeat_interleave", "bincount", "equal"}
INDEXING = {"__getitem__", "__setitem__"}


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_gpu", False)


def tensors(*things):
    return [each for each in tree_leaves(things) if isinstance(each, Tensor)]


def placed(found):
    with torch._C.DisableTorchFunction():
        for tensor in tensors(found):
            tensor.untyped_storage().on_gpu = True
    return found


def is_cuda(device):
    return device is not None and torch.device(device).type == "cuda"


class PretendGpu(TorchFunctionMode):
    synchronisations = 0

    def __torch_function__(self, function, types, arguments=(), named=None):
        named, name = dict(named or {}), function.__name__
        if name == "__get__":
            wanted = getattr(function.__self__, "__name__", "")
            if wanted in ("device", "is_cpu") and on_gpu(arguments[0]):
                return CUDA if wanted == "device" else False
            return function(*arguments)
        if name == "_parse_to":
            return function(*arguments, **named)
        if name == "pin_memory":
            assert not on_gpu(arguments[0]), "only the CPU's tensors can be pinned"
            return arguments[0]
        if name in ("to", "cpu"):
            return self._move(arguments[0], arguments[1:] if name == "to" else ["cpu"], named)
        given = tensors(arguments, named)
        there = [on_gpu(each) for each in given]
        masks = [t for t in tensors(arguments[1:2]) if t.dtype == torch.bool and on_gpu(t)]
        self.synchronisations += bool(
            (name in WAITING and there[0])
            or (name in INDEXING and masks)
            or (name == "copy_" and there[:2] == [False, True])
        )
        if name in ("numpy", "__array__") and there[0]:
            assert named.get("force"), "a tensor on the GPU was given to NumPy"
            return function(arguments[0].detach().clone())
        if name in INDEXING:
            assert there[0] or not any(there), "a tensor on the CPU has an index on the GPU"
        elif any(there) and name not in MIXING:
            strays = [t.shape for t, gpu in zip(given, there, strict=True) if t.ndim and not gpu]
            assert not strays, f"{name} was given tensors on the CPU and the GPU: {strays}"
        gives_gpu = any(there[:1] if name in MIXING else there)
        if named.get("device") is not None:
            gives_gpu, named["device"] = is_cuda(named["device"]), "cpu"
        found = function(*arguments, **named)
        # What is made from an array would otherwise share its memory.
        found = found.clone() if gives_gpu and name == "as_tensor" else found
        return placed(found) if gives_gpu else found

    def _move(self, tensor, arguments, named):
        device, kind, *_ = torch._C._nn._parse_to(*arguments, **named)
        to_gpu = on_gpu(tensor) if device is None else is_cuda(device)
        self.synchronisations += on_gpu(tensor) and not to_gpu
        moved = tensor.to(kind or tensor.dtype, copy=to_gpu != on_gpu(tensor))
        return placed(moved) if to_gpu else moved
