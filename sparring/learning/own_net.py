"""A user's own `torch.nn.Module`, as the first part of a net."""

import torch
from torch import Tensor, nn

from sparring.core.errors import InputError
from sparring.core.own_files import describe, short_name, split_arguments
from sparring.core.plugins import find_class


class OwnNet(nn.Module):
    """From observations to `width` features, on which the learner puts its heads."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        super().__init__()
        class_name, arguments, named = split_arguments(name)
        kind, label = find_class("network", class_name), short_name(name)
        if not issubclass(kind, nn.Module):
            raise InputError(f"{label} is not a subclass of torch.nn.Module.")
        self._shape = shape
        try:
            self.module = kind(shape, *arguments, **named).eval()
            # It also gives lazy layers their weights.
            with torch.no_grad():
                features = self.module(torch.zeros(2, *shape))
        except Exception as error:
            raise InputError(
                f"{label} must take the shape of an observation, {shape}, and then map a batch of "
                f"observations to features. {describe(error)}"
            ) from error
        if not isinstance(features, Tensor) or features.ndim < 2 or len(features) != 2:
            raise InputError(f"{label} must give one tensor of features, with the batch first.")
        self.width = features[0].numel()

    def forward(self, observations: Tensor) -> Tensor:
        # Dropout and batch normalisation are in training mode only where there are gradients.
        if self.module.training != torch.is_grad_enabled():
            self.module.train(torch.is_grad_enabled())
        features: Tensor = self.module(observations.reshape(-1, *self._shape))
        return features.flatten(1)
