"""Torch state as plain named arrays, which are stored as safetensors and never pickled."""

from collections.abc import Sequence

import numpy as np
import torch

from sparring.errors import SparringError
from sparring.interfaces import Array, Arrays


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


def optimizer_arrays(optimizer: torch.optim.Optimizer) -> Arrays:
    return {
        f"{index}/{name}": np.array(tensor.cpu().numpy())
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def load_optimizer(optimizer: torch.optim.Optimizer, arrays: Arrays) -> None:
    """Restores the moments. Rates and the like stay those of the recipe in use."""
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in arrays.items():
        index, name = key.split("/")
        state.setdefault(int(index), {})[name] = torch.tensor(array)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def flat_parameters(modules: Sequence[torch.nn.Module]) -> Array:
    """A copy of all parameters as one array, which is far cheaper to send than many."""
    every = [parameter.detach().ravel() for module in modules for parameter in module.parameters()]
    return torch.cat(every).cpu().numpy()


def share_storage(modules: Sequence[torch.nn.Module]) -> Array:
    """An array laid out like `flat_parameters`. Writing to it sets the modules' weights."""
    storage = flat_parameters(modules)
    every = [parameter for module in modules for parameter in module.parameters()]
    torch.nn.utils.vector_to_parameters(torch.from_numpy(storage), every)
    return storage
