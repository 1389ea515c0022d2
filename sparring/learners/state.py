"""Torch state as plain named arrays, which are stored as safetensors and never pickled."""

from collections.abc import Sequence

import torch

from sparring.errors import SparringError
from sparring.interfaces import Arrays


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


def gather_parameters(modules: Sequence[torch.nn.Module]) -> torch.Tensor:
    """One flat tensor that all the parameters become views of. Writing to it sets them."""
    every = [parameter for module in modules for parameter in module.parameters()]
    flat = torch.cat([parameter.detach().ravel() for parameter in every])
    torch.nn.utils.vector_to_parameters(flat, every)
    return flat
