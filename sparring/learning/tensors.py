"""Between NumPy and torch. State is stored as plain named arrays, and never pickled."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import SparringError

Net = TypeVar("Net", bound=torch.nn.Module)
T = TypeVar("T")


def to_device(array: Array, device: str | torch.device) -> torch.Tensor:
    # Torch warns of arrays that are read-only, as those from Arrow and Ray are.
    found = torch.from_numpy(array if array.flags.writeable else array.copy())
    if (device if isinstance(device, str) else device.type) == "cpu":
        return found
    # From pinned memory, the copy need not wait for the work that the GPU has queued.
    return found.contiguous().pin_memory().to(device, non_blocking=True)


def prefetched(batches: Iterable[T], device: str) -> Iterator[T]:
    """Builds each batch while the one before is trained on, where there is a core for that."""
    if device == "cpu" and torch.get_num_threads() == 1:
        yield from batches
        return
    remaining = iter(batches)
    with ThreadPoolExecutor(1) as builder:
        coming = builder.submit(next, remaining, None)
        while (batch := coming.result()) is not None:
            coming = builder.submit(next, remaining, None)
            yield batch


def mean_losses(updates: Sequence[Mapping[str, torch.Tensor]]) -> dict[str, float]:
    """Over a tick's updates. They are read all at once, since each read waits for the device."""
    if not updates:
        return {}
    table = torch.stack([loss.detach() for losses in updates for loss in losses.values()])
    return dict(zip(updates[0], table.view(len(updates), -1).mean(dim=0).tolist(), strict=True))


@contextlib.contextmanager
def torch_seed(seed: int) -> Iterator[None]:
    """Seeds torch's CPU generator, and afterwards gives the caller's random state back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def seeded(make: Callable[[], Net], seed: int, device: str) -> Net:
    """A new net, the same on every device."""
    with torch_seed(seed):
        return make().to(device)


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def module_arrays(module: torch.nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_module(module: torch.nn.Module, arrays: Arrays) -> None:
    try:
        module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise SparringError(f"The weights do not fit the recipe's network. {error}") from error


@torch.no_grad()
def inherit(larger: torch.nn.Module, smaller: torch.nn.Module) -> None:
    """Copies each weight into a corner of its namesake. The old units read nothing from the new
    ones, so where layers have only been widened the net computes about what it did."""
    old = smaller.state_dict()
    for name, ours in larger.state_dict().items():
        if (theirs := old.get(name)) is not None and theirs.ndim == ours.ndim:
            corner = tuple(
                slice(min(sizes)) for sizes in zip(ours.shape, theirs.shape, strict=True)
            )
            ours[corner[:1]] = 0
            ours[corner] = theirs[corner]


def modules_arrays(modules: Mapping[str, torch.nn.Module]) -> Arrays:
    parts = (nest(name, module_arrays(module)) for name, module in modules.items())
    return {name: array for part in parts for name, array in part.items()}


def load_modules(modules: Mapping[str, torch.nn.Module], arrays: Arrays) -> None:
    for name, module in modules.items():
        load_module(module, unnest(name, arrays))


def flatten_parameters(parameters: Sequence[torch.nn.Parameter]) -> torch.Tensor:
    """One flat tensor that all the parameters become views of. Writing to it sets them."""
    flat = torch.cat([parameter.detach().ravel() for parameter in parameters])
    torch.nn.utils.vector_to_parameters(flat, parameters)
    return flat


def gather_parameters(modules: Sequence[torch.nn.Module]) -> torch.Tensor:
    return flatten_parameters([each for module in modules for each in module.parameters()])
