"""Torch state as plain named arrays, which are stored as safetensors and never pickled."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import torch

from sparring.errors import SparringError
from sparring.interfaces import Arrays

Net = TypeVar("Net", bound=torch.nn.Module)


def seeded(make: Callable[[], Net], seed: int, device: str) -> Net:
    """A new net, the same on every device, that leaves torch's own random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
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


def modules_arrays(modules: Mapping[str, torch.nn.Module]) -> Arrays:
    parts = (nest(name, module_arrays(module)) for name, module in modules.items())
    return {name: array for part in parts for name, array in part.items()}


def load_modules(modules: Mapping[str, torch.nn.Module], arrays: Arrays) -> None:
    for name, module in modules.items():
        load_module(module, unnest(name, arrays))


def gather_parameters(modules: Sequence[torch.nn.Module]) -> torch.Tensor:
    """One flat tensor that all the parameters become views of. Writing to it sets them."""
    every = [parameter for module in modules for parameter in module.parameters()]
    flat = torch.cat([parameter.detach().ravel() for parameter in every])
    torch.nn.utils.vector_to_parameters(flat, every)
    return flat
