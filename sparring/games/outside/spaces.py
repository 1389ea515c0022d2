"""Gymnasium's spaces, which PettingZoo uses too, as a `Spec`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.errors import InputError
from sparring.games.envs.episode import Translator
from sparring.games.envs.spec import Head, Spec
from sparring.games.outside.settings import SpaceSettings
from sparring.interfaces import Array

_MASK = "action_mask"
_SMALLEST_PICTURE = 16


class SpaceTranslator(Translator):
    """Seats' flat observations are padded to one size, and their lists of actions to one length."""

    def __init__(
        self,
        names: Sequence[Any],
        observations: Sequence[Any],
        actions: Sequence[Any],
        settings: SpaceSettings,
        grey: bool = False,
        **more: Any,
    ) -> None:
        self._names, self._actions, self._grey = list(names), list(actions), grey
        self._masked = isinstance(observations[0], spaces.Dict) and _MASK in observations[0].spaces
        self._spaces = [_without_mask(each) if self._masked else each for each in observations]
        self._side = settings.picture_size
        first = self._spaces[0]
        self._is_grid = _is_grid(first) and all(s.shape == first.shape for s in self._spaces)
        self._is_picture = self._is_grid and first.dtype == np.uint8 and first.high.max() == 255
        if self._is_grid:
            shape = self._grid(np.zeros(first.shape, first.dtype)).shape
        else:
            shape = (max(map(_flat_size, self._spaces)),)
        kind, scale = ("uint8", 1 / 255) if self._is_picture else ("float32", 1.0)
        super().__init__(Spec(shape, kind, scale, **_action_layout(self._actions), **more))
        self.is_plain = all(
            isinstance(each, spaces.Box) and each.shape == shape for each in self._spaces
        ) and not (self._masked or grey)

    def observation(self, given: Any, seat: int) -> Array:
        space = self._spaces[seat]
        if self._masked and isinstance(given, Mapping) and _MASK in given:
            given = _without_mask(given)
        if self.is_plain:
            return np.asarray(given, self.spec.dtype).reshape(self.spec.shape)
        if self._is_grid:
            return self._grid(np.asarray(given, space.dtype).reshape(space.shape))
        if isinstance(space, spaces.Discrete) and not space.contains(given):
            raise ValueError(f"{given!r} is not in {space}")
        padded, size = np.zeros(self.spec.shape, np.float32), _flat_size(space)
        padded[:size] = np.asarray(spaces.flatten(space, given)).reshape(size)
        return padded

    def mask(self, given: Any) -> Any:
        if not (isinstance(given, Mapping) and _MASK in given and self.spec.heads):
            return None
        found = given[_MASK]
        found = np.concatenate(found) if isinstance(found, tuple) else np.asarray(found)
        return np.pad(found != 0, (0, self.spec.choices - len(found)))

    def allowed(self, seat: int) -> Array:
        space = self._actions[seat]
        size = space.n if isinstance(space, spaces.Discrete) else self.spec.choices
        return np.arange(self.spec.choices) < size

    def action(self, chosen: Array, seat: int) -> Any:
        space = self._actions[seat]
        if self.spec.continuous:
            share = (chosen.reshape(space.shape) + 1) / 2
            action = (space.low + share * (space.high - space.low)).astype(space.dtype)
            return np.minimum(np.maximum(action, space.low), space.high)
        if type(space) is spaces.Discrete:
            return int(chosen[0]) + int(space.start)
        return (chosen.reshape(space.shape) + getattr(space, "start", 0)).astype(space.dtype)

    def seat(self, given: Any) -> int:
        return self._names.index(given) if given in self._names else super().seat(given)

    def _grid(self, given: Array) -> Array:
        if given.ndim == 2:
            given = given[:, :, None]
        elif given.shape[0] <= 4 and min(given.shape[1:]) >= _SMALLEST_PICTURE:
            given = given.transpose(1, 2, 0)
        if not self._is_picture:
            return given.astype(np.float32)
        for axis in (0, 1):
            if (side := given.shape[axis]) > self._side:
                # The mean of two lines for each that is kept, so that thin things stay in sight.
                lines = np.arange(2 * self._side) * side // (2 * self._side)
                first, second = (given.take(lines[at::2], axis=axis) for at in (0, 1))
                given = (first >> 1) + (second >> 1)
        return given.mean(axis=2, keepdims=True).astype(np.uint8) if self._grey else given


def _without_mask(whole: Any) -> Any:
    rest = {key: value for key, value in whole.items() if key != _MASK}
    if len(rest) == 1:
        return next(iter(rest.values()))
    return spaces.Dict(rest) if isinstance(whole, spaces.Dict) else rest


def _is_grid(space: Any) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    return len(space.shape) == 3 or (
        len(space.shape) == 2 and min(space.shape) >= _SMALLEST_PICTURE
    )


def _flat_size(space: Any) -> int:
    if not space.is_np_flattenable:
        raise InputError(f"Observations must be of one size, and {space} is not.")
    return int(spaces.flatdim(space))


def _action_layout(actions: Sequence[Any]) -> dict[str, Any]:
    first = actions[0]
    if all(type(each) is spaces.Discrete for each in actions):
        return {"heads": (Head(int(max(each.n for each in actions))),)}
    if any(each != first for each in actions):
        raise InputError("The agents' actions are of different kinds, and one net plays them all.")
    if isinstance(first, spaces.MultiDiscrete):
        return {"heads": tuple(Head(int(size)) for size in first.nvec.ravel())}
    if isinstance(first, spaces.MultiBinary):
        return {"heads": (Head(2),) * int(np.prod(first.shape))}
    if isinstance(first, spaces.Box) and first.is_bounded() and first.dtype.kind == "f":
        return {"continuous": int(np.prod(first.shape))}
    raise InputError(
        f"Actions of {first} cannot be learned. They must be Discrete, MultiDiscrete, "
        "MultiBinary, or a Box of real numbers with bounds."
    )
